"""All that telos knows of each language."""
