"""The sole writer of ledgers, with a package for each group of commands."""
