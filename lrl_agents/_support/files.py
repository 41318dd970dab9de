"""Where the library keeps its caches, and how it writes files without losing any."""

import errno
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

from lrl_agents.errors import InputError, flag

PathLike = str | os.PathLike[str]

CACHE_VARIABLE = "LRL_CACHE_DIR"
LOCK = ".lock"
_NO_LOCK_VARIABLE = "LRL_NO_LOCK"
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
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


def make_directory(directory: PathLike) -> Path:
    path = Path(directory).expanduser().absolute()
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, and results need a directory.")
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Be the only writer of a directory. The lock ends with the process, however that ends."""
    from filelock import FileLock, Timeout

    # The fallback is a marker file, which would block for ever once its process was killed.
    lock = FileLock(directory / LOCK, fallback_to_soft=False)
    try:
        if os.environ.get(_NO_LOCK_VARIABLE) != "1":
            lock.acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another process is writing to {directory}, or another part of this one. "
            "Wait for it, or choose another directory."
        ) from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        raise InputError(
            f"The file system of {directory} does not support locks (flock: "
            f"{os.strerror(error.errno)}). Use a directory on another disk, or have this one "
            f"mounted with locking. If nothing else will write there, set {_NO_LOCK_VARIABLE}=1."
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
def replacing(
    path: Path, mark: str = "", name: Callable[[], str] | None = None
) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on disk.

    Until then, its name holds the hexadecimal digits `mark`. If its content is to name it,
    `name()` is asked at the end.
    """
    partial = path.with_name(f".{path.name}.{(mark + uuid.uuid4().hex)[:32]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            written = os.fstat(file.fileno())
        path = path.with_name(name()) if name else path
        try:
            partial.replace(path)
        except OSError:
            # A network file system can repeat a rename that worked, and report the second try.
            if not (path.exists() and os.path.samestat(written, path.stat())):
                raise
    finally:
        partial.unlink(missing_ok=True)


def creating(path: PathLike, overwrite: bool, example: str) -> AbstractContextManager[BinaryIO]:
    """`replacing`, for a file that a user names. `example` is a name to suggest."""
    file = Path(path).expanduser().absolute()
    if file.is_dir():
        raise InputError(f"{file} is a directory. Name a file, such as {file / example}.")
    if not flag("overwrite", overwrite) and os.path.lexists(file):
        raise InputError(
            f"{file} exists. Choose another name, or pass --overwrite (overwrite=True in Python)."
        )
    make_directory(file.parent)
    return replacing(file)


def write_file(path: Path, data: bytes, mark: str = "") -> None:
    """Write all of `data` to `path`, or leave it as it was."""
    with replacing(path, mark) as file:
        file.write(data)
