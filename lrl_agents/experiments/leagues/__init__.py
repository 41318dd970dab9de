"""`league`: fixed entrants against each other, with ratings."""
