"""Seats at work: teams, prompts, and asking several seats at once."""
