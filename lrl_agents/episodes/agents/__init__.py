"""Agents that learn from their own episodes, with or without the game tree."""
