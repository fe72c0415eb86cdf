"""Patches: their size and placement, pasting them, and the one optimiser that crafts them."""
