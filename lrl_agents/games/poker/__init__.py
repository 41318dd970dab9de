"""Kuhn poker, Leduc poker and hold'em endgames, on public trees."""
