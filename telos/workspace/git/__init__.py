"""Reads and writes the user's repository. Nothing else starts git."""
