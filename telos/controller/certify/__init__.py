"""Work that is already there: `check`, `certify` and `merge`."""
