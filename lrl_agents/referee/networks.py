"""A function of batches of observations, such as a network, as a policy of the compiled game."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from lrl_agents._support.arrays import Floats, Ints, spans
from lrl_agents.errors import InputError, whole_number
from lrl_agents.interop.loading import GameLike
from lrl_agents.interop.openspiel.policy import TreeplexPolicy
from lrl_agents.referee.games import GameSource
from lrl_agents.referee.observations import Observation
from lrl_agents.referee.sampling import seat_number
from lrl_agents.referee.tree import CHOICE, EARLY, LATE, TENSOR, WIDTH, Tree
from lrl_agents.referee.tree_walk import tree_of

Network = Callable[[Observation], Any]
"""Takes `observation[N, size]` and `action_mask[N, A]`, and returns probabilities `[N, A]`."""

_SUM_ROUNDING, _ROUNDING = 1e-2, 1e-3
"""How far half precision may move a sum of probabilities, and another batch one of them."""
_NEGLIGIBLE = 1e-5
_ASKED_AGAIN = 512


def answer_of(function: Network, observations: Observation) -> Any:
    """What `function` returns, as an array of numbers."""
    try:
        answer = function(observations)
    except Exception as error:
        shapes = {name: each.shape for name, each in observations.items()}
        error.add_note(f"The function was given a batch: a dict of NumPy arrays, {shapes}.")
        raise
    if hasattr(answer, "detach"):  # NumPy cannot read a gradient, a GPU's memory, or bfloat16.
        answer = answer.detach().cpu()
        answer = answer.double() if answer.is_floating_point() else answer
    try:
        if (array := np.asarray(answer)).dtype.kind in "biuf":
            return array
    except (TypeError, ValueError, RuntimeError):
        pass
    raise InputError(
        "The function must return one array of probabilities, with a row for each observation, "
        f"not a {type(answer).__name__} like this one: {str(answer)[:80]!r}."
    )


def legal_probabilities(answer: Any, tree: Tree, nodes: Ints) -> Floats:
    """The probabilities of the children of `nodes`, end to end, from a row for each node."""
    if answer.shape != (shape := (len(nodes), tree.masks.shape[1])):
        raise InputError(
            f"The function must return probabilities of shape {shape}, a row for each observation, "
            f"not {answer.shape}. For a network that always takes its best action, return "
            f"np.eye({shape[1]})[actions]."
        )
    answer, widths = answer.astype(np.float64), tree.nodes[nodes, WIDTH]
    rows = np.repeat(np.arange(len(nodes)), widths)
    legal = answer[rows, tree.action[tree.children(nodes)]]

    def refuse(faulty: Any, fault: str) -> None:
        if faulty.any():
            node = nodes[row := faulty.argmax()]
            raise InputError(
                f"The function's answer {fault} For player {tree.mover(node)} after "
                f"{tree.history(node)}, with the legal actions {tree.legal(node)}, it is "
                f"{np.array2string(answer[row], precision=4, threshold=20)}."
            )

    refuse(np.isnan(answer).any(axis=1), "holds NaN.")
    logits = "is not a probability distribution. If these are logits, apply a softmax."
    refuse((answer < 0).any(axis=1), logits)
    totals, legal_totals = answer.sum(axis=1), np.bincount(rows, legal)
    refuse(np.abs(totals - 1) > _SUM_ROUNDING, logits)
    refuse(
        totals - legal_totals > _NEGLIGIBLE,
        "gives weight to an illegal action. Apply action_mask as you do in play.",
    )
    return legal / legal_totals[rows]


def _batches(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def _behavior(function: Network, tree: Tree, player: int, behavior: Floats, size: int) -> None:
    """Write what `function` plays into `behavior`, in declared order."""

    def ask(nodes: Ints) -> tuple[Ints, Floats]:
        answer = answer_of(function, tree.observations(nodes, player))
        sequences = spans(tree.nodes[nodes, CHOICE], tree.nodes[nodes, WIDTH])
        return sequences, legal_probabilities(answer, tree, nodes)

    def dissenter(nodes: Ints, tolerance: float) -> int | None:
        """One of `nodes` at which the function departs from `behavior`."""
        for batch in _batches(len(nodes), size):
            sequences, probabilities = ask(asked := nodes[batch])
            if (differs := np.abs(behavior[sequences] - probabilities) > tolerance).any():
                return int(np.repeat(asked, tree.nodes[asked, WIDTH])[differs.argmax()])
        return None

    nodes = np.flatnonzero(tree.mover(slice(None)) == player)
    _, firsts, infosets = np.unique(
        tree.nodes[nodes, CHOICE], return_index=True, return_inverse=True
    )
    samples = nodes[firsts]
    for batch in _batches(len(samples), size):
        sequences, probabilities = ask(samples[batch])
        behavior[sequences] = probabilities

    # With repeats, so that sampling shows in a small game, and batch statistics in any.
    again = np.random.default_rng(0).choice(samples, _ASKED_AGAIN if len(samples) else 0)
    if (node := dissenter(again, _ROUNDING)) is not None:
        raise InputError(
            f"The function gave two answers to one observation, player {player}'s after "
            f"{tree.history(node)}. Return probabilities and not samples, and switch off dropout "
            "and batch statistics, as network.eval() does."
        )

    # Equal observations share their rows of the tables.
    sample_of, seen = samples[infosets], tree.nodes[:, [TENSOR, EARLY, LATE]]
    unlike = (seen[nodes] != seen[sample_of]).any(axis=1)
    if (node := dissenter(nodes[unlike], _NEGLIGIBLE)) is not None:
        raise InputError(
            f"The function is not a policy of this game. Player {player} has one infoset after "
            f"{tree.history(sample_of[nodes == node][0])} and {tree.history(node)}, but its "
            "observations differ there, and so do the function's answers. Show it only what the "
            "game's information state strings tell, or sample its return with play_episodes."
        )


def as_policy(
    game: GameLike,
    function: Network,
    *,
    player_id: int | Sequence[int] | None = None,
    recall: bool = True,
    batch_size: int = 4096,
    max_nodes: int | None = None,
) -> TreeplexPolicy:
    """A snapshot of what `function` plays on the environments' observations, under `recall`.

    It is asked only about the seats `player_id`, by default all, and the policy answers for no
    others. A batch holds at most `batch_size` observations, all of one seat.
    """
    if not callable(function) or isinstance(function, type):
        raise InputError(
            "as_policy takes a function from a batch of observations to probabilities, "
            f"not a {type(function).__name__}."
        )
    source, size = GameSource(game), whole_number("batch_size", batch_size, 1)
    players = source.openspiel.num_players()
    chosen: Any = range(players) if player_id is None else player_id
    seats = sorted(
        {seat_number(each, players) for each in (chosen if np.ndim(chosen) else [chosen])}
    )
    if not seats:
        raise InputError("player_id names no seat.")
    tree, behaviors = tree_of(source, recall, max_nodes), []
    for player, treeplex in enumerate(source.compiled.treeplexes):
        # An infoset that only impossible chance moves lead to stays uniform.
        declared = treeplex.uniform()[treeplex.declared_order]
        if player in seats:
            _behavior(function, tree, player, declared, size)
        behaviors.append(treeplex.from_declared(declared))
    policy = TreeplexPolicy(source.compiled, behaviors)
    policy.player_ids = seats
    return policy
