"""People's signed words: `approve`, `reject` and `halt`."""
