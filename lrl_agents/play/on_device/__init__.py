"""Plays a run's rounds and takes its measures on a GPU. The rules and operators are the run's own.

Only the sums are kept by other code than on the processor, whose kernels a GPU cannot run.
"""
