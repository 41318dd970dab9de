"""Games and policies in other forms: OpenSpiel's, and Gambit files."""
