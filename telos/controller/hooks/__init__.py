"""Stop hooks, which send an agent back when it tries to finish with a blocked change."""
