"""Keeps walked OpenSpiel games on disk, and maps them into memory on the next load.

An entry is a checksum, a length, that much JSON, and the raw arrays. It is named by a digest of
all that went into it, so it is never stale, and processes can share the cache without a lock.
"""

import contextlib
import functools
import hashlib
import json
import math
import mmap
import re
import struct
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pyspiel

from lrl_agents._support.files import cache_directory, replacing
from lrl_agents.games import sequence_form
from lrl_agents.games.sparse import SparsePayoffs
from lrl_agents.interop.openspiel.names import identity, is_fixed_by_name
from lrl_agents.interop.openspiel.view import Infosets
from lrl_agents.sets.treeplex import Treeplex

Walked = tuple[SparsePayoffs, list[Infosets]]

_NUMBER = struct.Struct("<Q")
_ALIGNMENT = 8
_COLUMNS = ("parents", "widths", "actions", "histories", "history_lengths")


@functools.cache
def _toolchain() -> str:
    """A digest of the code that turns a name into arrays: OpenSpiel's, and ours."""
    here = Path(__file__)
    sources = [*Path(sequence_form.__file__).parent.glob("*.py"), *here.parent.glob("*.py")]
    binary = Path(pyspiel.__file__).stat()  # A build from source keeps its version number.
    facts = (pyspiel.__version__, binary.st_size, binary.st_mtime_ns, sys.byteorder)
    return hashlib.sha256(repr((facts, sorted(map(Path.read_bytes, sources)))).encode()).hexdigest()


def entry_path(game: Any, add_recall: bool) -> Path | None:
    """Where `game` belongs in the cache, or None if it could change under the same name."""
    if not is_fixed_by_name(game):
        return None
    name = re.sub(r"\W", "_", game.get_type().short_name)
    key = json.dumps([_toolchain(), name, identity(game), add_recall], sort_keys=True)
    digest = hashlib.sha256(key.encode()).hexdigest()[:32]
    return cache_directory() / "games" / f"{name}_{digest}.bin"


def write_entry(path: Path, name: str, max_nodes: int, walked: Walked) -> None:
    form, infosets = walked
    numbers, tables = form.pack()
    arrays = list(tables.values())
    arrays += [getattr(each, column) for each in infosets for column in _COLUMNS]
    facts = {
        "game": name,
        "max_nodes": max_nodes,
        "numbers": numbers,
        "tables": list(tables),
        "arrays": [(array.dtype.str, array.shape) for array in arrays],
        "keys": [each.keys for each in infosets],
    }
    header = json.dumps(facts).encode()
    chunks: list[Any] = [_NUMBER.pack(len(header)), header, bytes(-len(header) % _ALIGNMENT)]
    for array in arrays:
        chunks += [np.ravel(array).data, bytes(-array.nbytes % _ALIGNMENT)]
    checksum = functools.reduce(lambda so_far, chunk: zlib.crc32(chunk, so_far), chunks, 0)
    with contextlib.suppress(OSError):  # A read-only or full cache costs time and nothing else.
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.writelines([_NUMBER.pack(checksum), *chunks])


def _open(path: Path) -> tuple[dict[str, Any], memoryview] | None:
    """An entry's facts and the memory of its arrays, or None if it is missing or damaged."""
    try:
        with path.open("rb") as file:
            memory = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        checksum, length = (_NUMBER.unpack_from(memory, at)[0] for at in (0, _NUMBER.size))
        if zlib.crc32(memory[_NUMBER.size :]) != checksum:
            return None
        body = memory[2 * _NUMBER.size :]
        return json.loads(bytes(body[:length])), body[length + -length % _ALIGNMENT :]
    except (OSError, ValueError, struct.error):
        return None


def game_in(path: Path) -> str | None:
    """The game string of an entry, unless it is damaged."""
    entry = _open(path)
    return entry[0]["game"] if entry else None


def read_entry(path: Path, max_nodes: int) -> Walked | None:
    entry = _open(path)
    # Under a lower limit than it was walked with, the game may have to be refused.
    if entry is None or max_nodes < entry[0]["max_nodes"]:
        return None
    facts, memory = entry
    arrays, at = [], 0
    for dtype, shape in facts["arrays"]:
        arrays.append(np.frombuffer(memory, dtype, math.prod(shape), at).reshape(shape))
        at += arrays[-1].nbytes + -arrays[-1].nbytes % _ALIGNMENT
    rest = iter(arrays)
    tables = {name: next(rest) for name in facts["tables"]}
    infosets = [Infosets(keys, *(next(rest) for _ in _COLUMNS)) for keys in facts["keys"]]
    trees = [Treeplex(each.parents, each.widths) for each in infosets]
    return SparsePayoffs.unpack(trees, facts["numbers"], tables), infosets
