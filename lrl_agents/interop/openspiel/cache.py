"""Keeps walked OpenSpiel games on disk, as NumPy archives.

An entry is named by a digest of all that went into it, so it is never stale, and processes can
share the cache without a lock. It is read whole, so nothing depends on the file afterwards.
"""

import contextlib
import functools
import hashlib
import io
import json
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyspiel

from lrl_agents._support.files import cache_directory, replacing
from lrl_agents.games import sequence_form
from lrl_agents.games.sparse import SparsePayoffs
from lrl_agents.interop.openspiel.infosets import ListedInfosets
from lrl_agents.interop.openspiel.names import identity, is_fixed_by_name
from lrl_agents.interop.openspiel.walk import Walked
from lrl_agents.sets.treeplex import Treeplex

_COLUMNS = ("parents", "widths", "actions", "histories", "history_lengths")


@functools.cache
def _toolchain() -> str:
    """A digest of the code that turns a name into arrays: OpenSpiel's, NumPy's and ours."""
    folders = Path(sequence_form.__file__).parent, Path(__file__).parent
    sources = sorted(path.read_bytes() for folder in folders for path in folder.glob("*.py"))
    binary = Path(pyspiel.__file__).stat()  # A build from source keeps its version number.
    facts = (pyspiel.__version__, binary.st_size, binary.st_mtime_ns, np.__version__)
    return hashlib.sha256(b"\0".join([repr(facts).encode(), *sources])).hexdigest()


def entry_path(game: Any, *variant: object) -> Path | None:
    """Where `game` belongs in the cache, or None if it could change under the same name.

    `variant` is whatever else the entry depends on.
    """
    if not is_fixed_by_name(game):
        return None
    name = re.sub(r"\W", "_", game.get_type().short_name)
    key = json.dumps([_toolchain(), name, identity(game), *variant], sort_keys=True)
    digest = hashlib.sha256(key.encode()).hexdigest()[:32]
    return cache_directory() / "games" / f"{name}_{digest}.npz"


def _write(path: Path, facts: dict[str, Any], arrays: dict[str, Any]) -> None:
    with contextlib.suppress(OSError):  # A read-only or full cache costs time and nothing else.
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            np.savez(file, **arrays, facts=np.frombuffer(json.dumps(facts).encode(), np.uint8))


def write_tables(path: Path, name: str, tables: dict[str, Any]) -> None:
    """An entry of arrays alone."""
    _write(path, {"game": name, "tables": list(tables), "keys": []}, tables)


def read_tables(path: Path) -> dict[str, Any] | None:
    entry = _open(path)
    return entry[1] if entry else None


def write_entry(path: Path, name: str, walked: Walked) -> None:
    form, infosets, nodes = walked
    numbers, tables = form.pack()
    facts = {
        "game": name,
        "nodes": nodes,
        "tables": list(tables),
        "numbers": numbers,
        "keys": [each.keys for each in infosets],
    }
    arrays: dict[str, Any] = dict(tables)
    for player, each in enumerate(infosets):
        arrays |= {f"{column}.{player}": getattr(each, column) for column in _COLUMNS}
    _write(path, facts, arrays)


def _open(path: Path) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """An entry's facts and its arrays, or None if it is missing or damaged."""
    try:
        # `np.load` stops where an array's header says, which may be before the checksum is met.
        with zipfile.ZipFile(path) as archive:
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
            }
        facts = json.loads(arrays.pop("facts").tobytes())
    except Exception:  # Damage to an archive's index can raise nearly anything.
        return None
    whole = len(arrays) == len(facts["tables"]) + len(_COLUMNS) * len(facts["keys"])
    return (facts, arrays) if whole else None


def game_in(path: Path) -> str | None:
    """The game string of an entry, unless it is damaged."""
    entry = _open(path)
    return entry[0]["game"] if entry else None


def read_entry(path: Path, max_nodes: int) -> Walked | None:
    entry = _open(path)
    if entry is None or max_nodes < entry[0]["nodes"]:
        return None
    facts, arrays = entry
    infosets = [
        ListedInfosets(keys, *(arrays[f"{column}.{player}"] for column in _COLUMNS))
        for player, keys in enumerate(facts["keys"])
    ]
    trees = [Treeplex(each.parents, each.widths) for each in infosets]
    return Walked(SparsePayoffs.unpack(trees, facts["numbers"], arrays), infosets, facts["nodes"])
