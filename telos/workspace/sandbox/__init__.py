"""Runs commands on throwaway copies of a tree, confined and with their tools at hand."""
