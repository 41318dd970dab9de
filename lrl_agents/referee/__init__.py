"""An OpenSpiel game as a player meets it: episodes, observations, and functions of those."""
