"""Runs the tests as often as the gate needs."""
