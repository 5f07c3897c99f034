"""From an idea to a decision: draft, workshop, cold review and evidence checks."""
