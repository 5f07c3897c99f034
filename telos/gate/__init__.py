"""Policy, packets, concerns, `decide()` and `done()`: facts in, verdict out. Pure."""
