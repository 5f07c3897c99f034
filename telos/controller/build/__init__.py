"""From an idea or a plan to a branch: `propose` and `build`."""
