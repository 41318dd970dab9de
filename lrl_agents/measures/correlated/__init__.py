"""Correlation devices: those of runs, and the best ones."""
