"""What the tests of the environments share."""

import numpy as np

EARLY_EXIT = """EFG 2 R "" { "A" "B" }
p "" 1 1 "" { "out" "in" } 0
t "" 1 "" { 1 5 }
p "" 2 1 "" { "left" "right" } 0
t "" 2 "" { 0 1 }
t "" 3 "" { 2 1 }
"""


def network(seen):
    """A softmax that depends on every entry of the observation."""
    vectors, mask = seen["observation"], seen["action_mask"]
    weights = np.random.default_rng(0).normal(size=(vectors.shape[1], mask.shape[1]))
    odds = np.exp(np.sin(vectors @ weights)) * mask
    return odds / odds.sum(axis=1, keepdims=True)


def uniform(seen):
    return seen["action_mask"] / seen["action_mask"].sum(axis=1, keepdims=True)
