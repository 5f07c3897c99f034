"""The seats' judgments, and what they demand of a plan or of finished work."""
