"""An agent as one file: a NumPy archive of plain arrays, with its facts as JSON beside them."""

import json
import random
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from lrl_agents._support.files import PathLike, make_directory, write_file
from lrl_agents._support.state import Arrays, from_npz, part_of, to_npz, under
from lrl_agents._support.text import json_bytes
from lrl_agents.episodes.agents.foreign import Foreign
from lrl_agents.errors import InputError
from lrl_agents.games.finite import finite
from lrl_agents.interop.loading import GameLike, load_game
from lrl_agents.interop.openspiel.names import build_game, identity, loads_again
from lrl_agents.interop.openspiel.strings import parameters_of, title
from lrl_agents.learners import paths
from lrl_agents.learners.episodes import EpisodeLearner
from lrl_agents.learners.paths import PathLearner
from lrl_agents.play.resuming import resumed_seat
from lrl_agents.play.seat_facts import facts_of
from lrl_agents.play.seats import Seat
from lrl_agents.referee.games import GameSource
from lrl_agents.referee.sampling import seat_number
from lrl_agents.storage.packing import PackedGame, pack_game, unpack_game
from lrl_agents.storage.run_files import versions
from lrl_agents.storage.saved_run import SavedRun

FORMAT = 1
_FACTS = "lrl_agent"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(AttributeError, LookupError, OverflowError, TypeError, ValueError),
)
Facts = Mapping[str, Any]


def _pack_stream(stream: Any) -> Any:
    return stream.getstate() if isinstance(stream, random.Random) else stream.bit_generator.state


def _unpack_stream(state: Any) -> Any:
    if isinstance(state, list):
        (stream := random.Random()).setstate((state[0], tuple(state[1]), state[2]))
        return stream
    kinds = {each.__name__: each for each in np.random.BitGenerator.__subclasses__()}
    generator = kinds[state["bit_generator"]]()
    generator.state = state
    return np.random.Generator(generator)


def _outline(game: Any) -> Any:
    """Enough to refuse another game, without compiling this one."""
    sizes = game.num_players(), game.num_distinct_actions(), game.max_game_length()
    return json.loads(json_bytes([*identity(game), *sizes]))


def _pack_source(source: GameSource) -> tuple[Facts, Arrays]:
    game, compiled = source.openspiel, vars(source).get("compiled")
    facts = {"name": title(game), "outline": _outline(game)}
    recipe = (compiled and compiled.recipe) or {}
    if (compiled is None or "openspiel" in recipe) and loads_again(game):
        options = {key: recipe[key] for key in ("add_recall", "max_nodes") if recipe.get(key)}
        return facts | {"parameters": parameters_of(game), "options": options}, {}
    if compiled is None:
        return facts, {}
    packed = pack_game(compiled)
    files = {name: np.frombuffer(data, np.uint8) for name, data in packed.files.items()}
    return facts | {"packed": packed.facts}, under("game", files)


def _unpack_source(facts: Facts, arrays: Arrays, given: GameLike | None) -> GameSource:
    options = facts.get("options")
    try:
        if given is None and "packed" in facts:
            files = {name: each.tobytes() for name, each in part_of(arrays, "game").items()}
            game = finite(unpack_game(PackedGame(facts["packed"], files)), "An agent")
            return GameSource(game)
        if given is None:
            given = build_game(facts["name"], facts["parameters"], None)
    except (InputError, KeyError):
        raise InputError(
            f"The agent's game, {facts['name']}, cannot be built from its name here. "
            "Pass it: load_agent(path, game=...)."
        ) from None
    source = GameSource(load_game(given, **options) if options else given)
    if _outline(source.openspiel) != facts["outline"]:
        raise InputError(f"The agent is for {facts['name']}, and not {title(source.openspiel)}.")
    return source


def _pack_seat(agent: Any, seat: Seat) -> tuple[Facts, Arrays]:
    learner, facts = agent.learner, facts_of(seat)
    if not facts["resumable"]:
        raise InputError(
            f"This agent cannot be saved: {seat.label} is Python code with no saved state. "
            "Write it as a Rule, and give it a name with lrl.register."
        )
    order = learner.treeplex.declared_order
    arrays = under(f"seat{agent.player_id}", seat.learner.state.snapshot())
    arrays["strategy"] = seat.learner.strategy[order]
    options = {"batch": learner.batch, "exploration": learner.exploration}
    if learner.start is not None:
        arrays["start"], options["handover"] = learner.start[order], learner.handover
    return {"seat": facts, "options": options, "fingerprint": agent.game.fingerprint}, arrays


def _unpack_seat(source: GameSource, facts: Facts, arrays: Arrays) -> tuple[Seat, EpisodeLearner]:
    game, player = source.compiled, facts["player"]
    if game.fingerprint != facts["fingerprint"]:
        raise InputError(f"The agent is for another game than this {game.name}.")
    tree = game.treeplexes[player]
    strategy = tree.from_declared(arrays["strategy"])
    seat = resumed_seat(game, player, facts["seat"], SavedRun({}, {}, arrays), strategy)
    start = tree.from_declared(arrays["start"]) if "start" in arrays else None
    return seat, EpisodeLearner(seat.learner, start=start, **facts["options"])


def _revision(agent: Any) -> Any:
    return agent._seat.learner.revision if agent._seat else paths.REVISION


def _is_replaceable(path: Path) -> bool:
    """An agent's file starts with its facts' name, even if it was cut short."""
    with path.open("rb") as file:
        start = file.read(64)
    return not start or (start.startswith(b"PK") and _FACTS.encode() in start)


def write_agent(agent: Any, given: PathLike) -> None:
    path = Path(given).expanduser().resolve()
    if path.is_dir() or (path.exists() and not _is_replaceable(path)):
        raise InputError(f"{path} exists, and is not a saved agent. Choose another file name.")
    learner, foreign = agent.learner, getattr(agent, "_foreign", None)
    game, arrays = _pack_source(agent.source) if agent.source else (None, {})
    if agent._seat:
        method, more = _pack_seat(agent, agent._seat)
        arrays |= more
    else:
        options = {"recall": learner.recall, "max_observations": learner.max_observations}
        method = {"options": options}
    facts = {
        "format": FORMAT,
        "versions": versions(),
        "interface": agent.interface,
        "player": agent.player_id,
        "spec": agent._spec,
        "revision": _revision(agent),
        "is_wrapped": agent._is_wrapped,
        "evaluation": agent._evaluation,
        "game": game,
        "foreign": foreign and asdict(foreign),
        "streams": [_pack_stream(agent.stream), _pack_stream(agent._evaluation_stream)],
        "open": agent._open.snapshot(),
        **method,
    }
    arrays = {_FACTS: np.frombuffer(json_bytes(facts), np.uint8)} | arrays
    make_directory(path.parent)
    write_file(path, to_npz(arrays | under("learner", learner.snapshot()), compress=True))


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"The saved agent {path} is damaged: it was cut short or changed ({error!r:.100})."
        ) from None


def _read(path: Path) -> tuple[Facts, Arrays]:
    if not path.is_file():
        problem = "it is a directory" if path.is_dir() else "there is no such file"
        raise InputError(f"{path} is not a saved agent: {problem}.")
    if not _is_replaceable(path):
        raise InputError(f"{path} is not a saved agent.")
    arrays = from_npz(path.read_bytes())
    facts = json.loads(arrays[_FACTS].tobytes())
    if facts["format"] > FORMAT:
        raise InputError(
            f"The agent in {path} has format {facts['format']}, and this version reads up to "
            f"format {FORMAT}. Upgrade lrl-agents to open it."
        )
    return facts, arrays


def _agent(facts: Facts, arrays: Arrays, game: GameLike | None, kind: Any) -> Any:
    if game is not None and not facts["game"]:
        raise InputError("This agent was made for an environment, so it takes no game.")
    source = facts["game"] and _unpack_source(facts["game"], arrays, game)
    player = seat_number(facts["player"], source.openspiel.num_players() if source else 2**31)
    learner: PathLearner | EpisodeLearner
    if "seat" in facts:
        seat, learner = _unpack_seat(source, facts, arrays)
    else:
        seat, learner = None, PathLearner(**facts["options"])
    agent = kind.__new__(kind)
    agent._set_up(source, player, learner, seat, None, facts["evaluation"])
    agent._spec, agent._is_wrapped = facts["spec"], facts["is_wrapped"]
    if not source:
        agent._foreign = Foreign(**facts["foreign"])
    agent.stream, agent._evaluation_stream = map(_unpack_stream, facts["streams"])
    learner.restore(part_of(arrays, "learner"), agent._open.restore(facts["open"]))
    return agent


def read_agent(given: PathLike, game: GameLike | None, classes: Mapping[str, Any]) -> Any:
    """`classes` has the agent's class for each interface."""
    with _naming_damage(path := Path(given).expanduser()):
        facts, arrays = _read(path)
        agent = _agent(facts, arrays, game, classes[facts["interface"]])
        old, new = facts["revision"], _revision(agent)
    if old != new:
        warnings.warn(
            f"The agent's rule has changed since {path} was saved, from revision {old} to {new}. "
            "It goes on under the new rule from what it had learned.",
            stacklevel=3,
        )
    return agent
