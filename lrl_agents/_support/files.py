"""Where the library keeps its caches, and how it writes files without losing any."""

import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

from lrl_agents.errors import InputError

PathLike = str | os.PathLike[str]

CACHE_VARIABLE = "LRL_CACHE_DIR"
_LOCK = ".lock"
_PARTIAL = re.compile(r"\..+\.[0-9a-f]{32}\.partial")


def cache_pointer() -> Path:
    """The file in which `move_cache` notes where the cache went."""
    return platformdirs.user_config_path("lrl-agents") / "cache-directory"


def cache_directory() -> Path:
    """`LRL_CACHE_DIR`, or else where the cache was moved to, or else the usual place."""
    chosen = os.environ.get(CACHE_VARIABLE)
    if not chosen:
        with suppress(OSError):
            chosen = os.fsdecode(cache_pointer().read_bytes()).strip("\r\n")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("lrl-agents")


def is_partial(name: str) -> bool:
    """Whether this is a file that `replacing` has not finished, or never will."""
    return bool(_PARTIAL.fullmatch(name))


def finished_name(name: str) -> str:
    """The name that a file has, or will have once `replacing` has finished it."""
    return name[1:].rsplit(".", 2)[0] if is_partial(name) else name


def is_empty(path: Path, is_debris: Callable[[str], object] = is_partial) -> bool:
    """Whether a directory is missing, or holds nothing that anyone could want."""
    names = (file.name for file in path.iterdir()) if path.is_dir() else ()
    return all(name == _LOCK or is_partial(name) or is_debris(name) for name in names)


def new_directory(directory: PathLike, overwrite: bool) -> Path:
    """Create a directory for results. One that holds files is refused, unless `overwrite`."""
    path = Path(directory).expanduser()
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, and results need a directory.")
    if not (overwrite or is_empty(path)):
        raise InputError(
            f"{path} is not empty. Choose another directory, or pass --overwrite "
            "(overwrite=True in Python)."
        )
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Be the only writer of a directory. The lock ends with the process, however that ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(directory / _LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another process is writing to {directory}. Wait for it, or choose another directory."
        ) from None
    try:
        yield
    finally:
        lock.release()


def sync_directory(directory: Path) -> None:
    """Put the renames so far on disk, so that a power cut cannot reorder them with later ones."""
    with suppress(OSError):  # Not every system can.
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on disk."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_file(path: Path, data: bytes) -> None:
    """Write all of `data` to `path`, or leave it as it was."""
    with replacing(path) as file:
        file.write(data)
