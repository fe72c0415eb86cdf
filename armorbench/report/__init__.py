"""Showing results: in the terminal, and as a folder of files."""
