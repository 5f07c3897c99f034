"""What the runs of the tests say of a change."""
