"""Helpers that many tests share."""

import functools
import json
from pathlib import Path

import numpy as np

import lrl_agents as lrl

ROOT = Path(__file__).parent.parent
SHERIFF = (
    "sheriff(item_penalty=1.0,item_value=5.0,max_bribe=2,max_items=10,"
    "num_rounds=2,sheriff_penalty=1.0)"
)
GOOFSPIEL = "goofspiel(num_cards=3,imp_info=True,returns_type=total_points)"
PAPER_GAMES = ["kuhn_poker", "kuhn_poker(players=3)", GOOFSPIEL, SHERIFF]

game = functools.cache(lrl.load_game)


class FictitiousPlay:
    def __init__(self, strategy_set):
        self.set, self.total = strategy_set, np.zeros(strategy_set.dimension)

    def next_strategy(self):
        return self.set.best_response(self.total)

    def observe_utility(self, utility):
        self.total += utility


def reference(name):
    return json.loads((ROOT / "tests" / "data" / f"{name}.json").read_text())


def random_treeplex(rng, infosets=8, widest=4):
    widths = rng.integers(1, widest + 1, infosets)
    declared = np.cumsum(widths) - widths + 1
    return lrl.Treeplex([rng.integers(count) for count in declared], widths)


def public_treeplex(rng, nodes, hands, widest=4):
    """Each infoset of a random tree, once for each hand."""
    public = random_treeplex(rng, nodes, widest)
    widths = np.repeat(public.widths, hands)
    starts = (np.cumsum(widths) - widths + 1).reshape(nodes, hands)
    by_sequence = [
        starts[node] + action for node in range(nodes) for action in range(public.widths[node])
    ]
    return lrl.Treeplex(np.array([0 * starts[0], *by_sequence])[public.parents].ravel(), widths)


def pure_strategies(tree):
    """Every vertex of a treeplex, by brute force."""
    vertices = [np.eye(1, tree.dimension)[0]]
    for infoset in range(tree.num_infosets):
        choices = np.eye(tree.dimension)[tree.sequences(infoset)]
        reached = [v for v in vertices if v[tree.parent(infoset)]]
        missed = [v for v in vertices if not v[tree.parent(infoset)]]
        vertices = missed + [v + choice for v in reached for choice in choices]
    return np.array(vertices)


def below(tree, sequences):
    """A mask of these sequences and all that follow them."""
    mask = np.isin(np.arange(tree.dimension), sequences)
    for infoset in range(tree.num_infosets):
        mask[tree.sequences(infoset)] |= mask[tree.parent(infoset)]
    return mask


def rescaled(compiled, factor):
    """The same game with every payoff multiplied by `factor`."""
    from dataclasses import replace

    from lrl_agents.games.sequence_form import SequenceFormGame

    if compiled.is_matrix:
        table = compiled.payoffs
        arrays = np.zeros((compiled.num_players, *(t.dimension - 1 for t in compiled.treeplexes)))
        arrays[:, *(table.sequences.T - 1)] = table.payoffs.T
        return lrl.normal_form_game(arrays * factor)
    table = compiled.operator
    table = replace(
        table,
        payoffs=table.payoffs * factor,
        payoff_range=tuple(bound * factor for bound in table.payoff_range),
        constant_sum=table.constant_sum and table.constant_sum * factor,
    )
    return SequenceFormGame(compiled.name, table, compiled.labels)


def fake_control_groups(root, groups, files):
    """Under `root`, a process's list of control groups, and their files."""
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{k}": v for k, v in files.items()}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
