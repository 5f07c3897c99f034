"""Getting started: `init`, `signer` and `doctor`."""
