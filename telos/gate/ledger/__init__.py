"""A run's ledger: its records, the state that they add up to, and the files that carry it."""
