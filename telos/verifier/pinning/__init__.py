"""Finds out which changed statements the tests pin, and whether a test was weakened or code was written to one."""
