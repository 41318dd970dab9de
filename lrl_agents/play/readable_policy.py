"""`policy.json`: a run's average and last strategies, in the game's own words."""

import json
from collections.abc import Iterator

from lrl_agents._support.files import PathLike, creating
from lrl_agents._support.progress import progress_bar
from lrl_agents._support.text import json_bytes
from lrl_agents.games.base import Game
from lrl_agents.games.finite import FiniteGame
from lrl_agents.play.results import Results

MOST_INFOSETS_UNASKED = 500_000


def _infosets(game: Game) -> int:
    return sum(tree.num_infosets for tree in game.treeplexes) if isinstance(game, FiniteGame) else 0


def is_listed_unasked(game: Game) -> bool:
    """Whether the game is small enough for each save to name all its infosets."""
    return _infosets(game) <= MOST_INFOSETS_UNASKED


def readable_policy(run: Results, outcome: object) -> Iterator[bytes]:
    """The file, in pieces."""
    head = {"game": run.game.name, "fingerprint": run.game.fingerprint, "rounds": run.rounds}
    if not isinstance(run.game, FiniteGame):
        strategies = {"average": run.average_strategies(), "current": run.current_strategies()}
        yield json_bytes(head | strategies | {"outcome": outcome}, indent=2)
        return
    # A line for each infoset, so that it can be read, searched and compared.
    encode = json.JSONEncoder(ensure_ascii=False).encode
    fields = ",\n".join(f"{encode(key)}: {encode(value)}" for key, value in head.items())
    yield f"{{\n{fields}".encode(errors="backslashreplace")
    for name, policy in (("average", run.average_policy), ("current", run.current_policy)):
        yield f',\n"{name}": [\n'.encode()
        for number, row in enumerate(policy().rows()):
            yield (",\n" * (number > 0) + encode(row)).encode(errors="backslashreplace")
        yield b"\n]"
    yield b"\n}\n"


def write_readable_policy(run: Results, path: PathLike, overwrite: bool) -> None:
    bar = progress_bar("Writing", 2 * _infosets(run.game), wanted=not is_listed_unasked(run.game))
    with creating(path, overwrite, "policy.json") as stream, bar as show:
        for number, piece in enumerate(readable_policy(run, run.outcome)):
            stream.write(piece)
            if not number % 10_000:
                show(number)
