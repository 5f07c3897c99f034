"""Gathers the facts for `done()`. With the packages before it, this is all that `verify` needs."""
