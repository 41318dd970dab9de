"""Plays an OpenSpiel game an episode at a time: the referee, what it shows, and the seats."""
