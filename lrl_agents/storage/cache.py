"""Lists, clears and moves the cache of compiled games and kernels, and touches nothing else."""

import contextlib
import hashlib
import os
import re
import shutil
import zlib
from pathlib import Path
from typing import NamedTuple

from lrl_agents._support.files import (
    CACHE_VARIABLE,
    PathLike,
    cache_directory,
    cache_pointer,
    finished_name,
    is_partial,
    make_directory,
    replacing,
    write_file,
)
from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.cache import game_in

_FOLDERS = {"game": "games", "kernel": "kernels"}
_ENTRY = re.compile(r"(\w+)_[0-9a-f]{32}\.(bin|npz)")


class CacheEntry(NamedTuple):
    kind: str
    """Either "game" or "kernel"."""
    name: str
    size: int
    """In bytes."""
    path: Path


def _candidates(root: Path) -> list[tuple[str, Path]]:
    """The directory may be shared with other things, so only names like ours count."""
    return [
        (kind, path)
        for kind, folder in _FOLDERS.items()
        for path in sorted((root / folder).glob("*"))
        if _ENTRY.fullmatch(finished_name(path.name)) and path.is_file()
    ]


def _is_ours(kind: str, path: Path) -> bool:
    """A name proves nothing. An entry is ours, and unchanged, if it passes its own checksum."""
    if is_partial(path.name):  # Beside an entry's digest, it has 32 random digits of ours.
        return True
    if path.suffix == ".npz":
        return kind == "game" and game_in(path) is not None
    with contextlib.suppress(OSError):
        data = path.read_bytes()
        if kind == "kernel":
            return data[:32] == hashlib.sha256(data[32:]).digest()
        return len(data) > 8 and data[:8] == zlib.crc32(data[8:]).to_bytes(8, "little")  # From 0.1.
    return False


def _remove(paths: list[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
    for folder in {path.parent for path in paths}:
        with contextlib.suppress(OSError):  # It stays if anything else is in it.
            folder.rmdir()


def list_cache() -> list[CacheEntry]:
    """Every compiled game and kernel in the cache."""
    entries = []
    for kind, path in _candidates(cache_directory()):
        name = finished_name(path.name).rpartition("_")[0]
        if kind == "game":
            name = game_in(path) or f"{name} ({'old' if path.suffix == '.bin' else 'damaged'})"
        with contextlib.suppress(FileNotFoundError):  # Another process just renamed it.
            entries.append(CacheEntry(kind, name, path.stat().st_size, path))
    return entries


def clear_cache(*, games_only: bool = False) -> list[CacheEntry]:
    """Delete the cache's entries, and return them. Runs in progress are not disturbed."""
    entries = [each for each in list_cache() if each.kind == "game" or not games_only]
    entries = [each for each in entries if _is_ours(each.kind, each.path)]
    _remove([each.path for each in entries])
    return entries


def move_cache(directory: PathLike) -> Path:
    """Move the cache's entries to `directory`, and use it from now on, in later processes too."""
    source, target = cache_directory(), Path(directory).expanduser().resolve()
    if os.environ.get(CACHE_VARIABLE):
        raise InputError(
            f"{CACHE_VARIABLE} keeps the cache in {source}. Change that variable, or unset it."
        )
    if target == source.resolve():
        return target
    make_directory(target)
    paths = [
        path
        for kind, path in _candidates(source)
        if not is_partial(path.name) and _is_ours(kind, path)
    ]
    for path in paths:
        copy = target / path.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        with path.open("rb") as original, replacing(copy) as file:
            shutil.copyfileobj(original, file)
    cache_pointer().parent.mkdir(parents=True, exist_ok=True)
    write_file(cache_pointer(), os.fsencode(target) + b"\n")
    with contextlib.suppress(OSError):  # A read-only cache is a good reason to move.
        _remove(paths)
    return target
