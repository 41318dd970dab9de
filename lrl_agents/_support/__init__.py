"""Plumbing with no knowledge of games: arrays, files, specs and text."""
