"""Says what a player has forgotten, in a game with imperfect recall."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate

ADD_RECALL = (
    "To split such infosets by the player's own past, pass --add-recall "
    "(add_recall=True in Python)."
)


def what_was_forgotten(
    parents: Sequence[int],
    widths: Sequence[int],
    sequences: tuple[int, int],
    name: Callable[[int], str],
) -> str:
    """Where the pasts of two sequences, in declared order, first part. `name` names an infoset."""
    last_sequences = list(accumulate(widths))

    def past(sequence: int) -> list[tuple[int, int]]:
        steps = []
        while sequence:
            steps.append((infoset := bisect_left(last_sequences, sequence), sequence))
            sequence = parents[infoset]
        return steps[::-1]

    for one, other in zip(*map(past, sequences), strict=False):
        if one[0] != other[0]:
            return (
                "it has forgotten something that it observed: "
                f"at an earlier turn it could tell {name(one[0])} from {name(other[0])}"
            )
        if one != other:
            return f"its own earlier decisions differ: it has forgotten its move at {name(one[0])}"
    return "its own earlier decisions differ: it has forgotten how many moves it has made"
