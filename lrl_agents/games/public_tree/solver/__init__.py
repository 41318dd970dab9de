"""Finds an equilibrium of two players on a public tree, in far less time and memory than a run.

It is discounted CFR with alternating updates, changed in two ways that save rounds on hold'em.
Actions are played in proportion to the *squares* of their positive regrets, and those regrets
decay like `t^-0.25`. (Any faster, and the gap jumps.) It keeps two numbers a sequence, in single
precision for the first thousands of rounds. Gaps are always measured in double.
"""
