"""What is kept on disk: saved runs, their games, and the cache."""
