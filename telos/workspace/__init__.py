"""Git, scratch checkouts, the sandbox, test runners, keys and run storage."""
