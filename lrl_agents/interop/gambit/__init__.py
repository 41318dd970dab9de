"""Games from Gambit's .efg and .nfg files."""
