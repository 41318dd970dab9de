"""OpenSpiel games that are built from their rules, and come out just as a walk finds them."""
