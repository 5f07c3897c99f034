"""Patterns that turn a product spec into a plan."""
