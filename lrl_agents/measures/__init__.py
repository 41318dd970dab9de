"""What is measured of strategies and of play: gaps, exact solutions and histories."""
