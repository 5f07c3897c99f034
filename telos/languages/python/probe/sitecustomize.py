"""Comes first on the path, so that Python starts no file of this name from the tree under test."""
