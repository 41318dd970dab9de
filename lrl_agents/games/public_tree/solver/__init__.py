"""Finds an equilibrium of two players on a public tree, in far less time and memory than a run.

It is discounted CFR with alternating updates, changed in two ways that save about a third of the rounds
on hold'em. Actions are played in proportion to the *squares* of their positive regrets, and those
regrets decay like `t^-0.3`. It keeps two numbers a sequence, in single precision while that is
enough. Gaps are always measured in double.
"""
