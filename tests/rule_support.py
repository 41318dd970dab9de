"""Small functions that use the rules' whole vocabulary between them, for any back end."""

import numpy as np

from lrl_agents._runtime.rules.vocabulary import at_root, when, while_loop


def two_sums(a, b, c):
    return (np.tanh(a).sum(axis=0), (b * c).max(axis=0)), (a - a[0], b.mean(axis=0) * c)


def assigned(a, b):
    a = a.copy()
    same = a
    a[a > b] = 0.5
    same += b
    same[0] = b[-1]
    return a


def operations(tree):
    order = np.random.default_rng(0).integers(tree.dimension, size=tree.dimension)
    return [
        lambda a, b, x: a,
        lambda a, b, x: a * b - x,
        lambda a, b, x: np.where((a > 0.01) & ~(b > x), a, np.minimum(b, x)),
        lambda a, b, x: a - (a @ b) / tree.dimension + b.max(),
        lambda a, b, x: a[order] + b[1],
        lambda a, b, x: tree.at_parent(a) - b,
        lambda a, b, x: at_root(x, tree.sum_actions(a)),
        lambda a, b, x: tree.advantages(tree.normalize(np.exp(np.tanh(a))), b),
        lambda a, b, x: tree.sequence_form(tree.softmax(a)) + b,
        lambda a, b, x: np.subtract(*tree.fold_up(two_sums, (a, b), b)),
        lambda a, b, x: tree.fold_down(lambda up, c: up / 2 + c * x - c.min(axis=0), x, a),
        lambda a, b, x: when(x > 0, lambda c: tree.normalize(abs(c + b) + 0.1), a),
        lambda a, b, x: while_loop(
            lambda s: s[0] < 2, lambda s: (s[0] + 1, s[2], s[1] * b), (0, a, b)
        )[1],
        lambda a, b, x: assigned(a, b),
        lambda a, b, x: (c := a - b) * c / (1 + (c * c).max()) + a * b * 1 - c / 1,
        lambda a, b, x: (c := abs(a) * x) + when(x < 0.5, lambda d: d * c, b),
        lambda a, b, x: when(a[1] > 0, lambda s: (s[1] + s[2], s[0], s[3], -x), (a, b, x, x))[1],
        lambda a, b, x: when(b[0] > 0, lambda c: when(c[1] > 0, tree.subtree_sums, c / 9), a + x),
    ]
