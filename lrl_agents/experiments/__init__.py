"""Comparisons, matches, sweeps, plots, and checks of users' own parts."""
