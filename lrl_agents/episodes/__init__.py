"""Seats agents, bots and policies at a referee's game, and plays or learns from its episodes."""
