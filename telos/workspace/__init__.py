"""The disk and processes: git, the sandbox, and what telos stores."""
