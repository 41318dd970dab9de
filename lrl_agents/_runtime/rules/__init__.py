"""Runs pure functions on whole vectors, such as a learner's update, on NumPy or compiled.

`vocabulary` has what such a function may call beyond NumPy's arithmetic. To compile one, `tracing`
records it as a `graph`, `schedule` fuses the graph into a few sweeps over memory, `emit` writes
those as LLVM code, and `program` binds the code to arrays. A `walk` is the order in which a
sweep visits a tree.
"""
