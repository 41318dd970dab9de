"""Runs pure functions on a GPU, through JAX. Nothing here is imported until a run asks for one.

`backend` gives the rules' vocabulary on JAX's arrays, `bands` and `row_sums` lay out uneven work as
a few rectangles, and `function` compiles for a device and holds its constants there.
"""
