"""The sole writer: schedule, settle, resume, certify and verify."""
