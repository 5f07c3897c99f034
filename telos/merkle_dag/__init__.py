"""Canonical bytes, hashes, the plan compiler and the ledger chain. Pure."""
