"""Prints a hold'em strategy on the 13×13 grid, in colour on a terminal."""

from typing import Annotated, Any

import numpy as np
import typer

from lrl_agents.cli.output import print_table, say
from lrl_agents.games.poker.grid import SIDE, Grid

_CELL_WIDTH = 5

Node = Annotated[
    str | None,
    typer.Option(
        metavar="ACTIONS", help="In hold'em, the decision to show, such as 'check, bet 250'."
    ),
]


def _painted(grid: Grid, row: int, column: int, line: int) -> Any:
    from rich.text import Text

    name, action = grid.cell_text(row, column)
    text = Text((name, action)[line].ljust(_CELL_WIDTH))
    if action:
        middles = (np.arange(_CELL_WIDTH) + 0.5) / _CELL_WIDTH
        for at, index in enumerate(grid.probabilities[row, column].cumsum().searchsorted(middles)):
            text.stylize(f"#ffffff on {grid.colors[index]}", at, at + 1)
    return text


def print_grid(grid: Grid, every_hand: bool) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True, highlight=False)
    if console.color_system is None:
        print(grid)
    else:
        console.print(Text(grid.title), end="\n\n")
        for row, line in np.ndindex(SIDE, 2):
            console.print(Text(" ").join(_painted(grid, row, at, line) for at in range(SIDE)))
        say()
        styles = (f"#ffffff on {color}" for color in grid.colors)
        console.print(Text("   ").join(map(Text, grid.legend(), styles)))
    if every_hand:
        say()
        rows = zip(grid.hands, grid.hand_weights, *grid.hand_probabilities.round(3).T, strict=True)
        print_table(["Hand", "Weight", *grid.actions], list(rows)[::-1], most=None)


def grid_as_json(grid: Grid) -> dict[str, Any]:
    weights = dict(zip(grid.hands, grid.hand_weights, strict=True))
    named = {"node": grid.title, "player": grid.player, "frequencies": grid.frequencies}
    return named | {"weights": weights, "hands": grid.hands}
