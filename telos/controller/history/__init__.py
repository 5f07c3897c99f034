"""Past runs: `status`, `report`, `export`, `replay` and `prune`."""
