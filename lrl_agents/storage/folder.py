"""A locked directory of results, in which only our own, unchanged files are replaced or deleted.

A register lists the digest of each file, from before the file is written. So a name alone never
makes a file ours, and a writer that is killed leaves nothing that the next one does not know.
"""

import hashlib
import itertools
import json
import logging
import os
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lrl_agents._support.files import (
    LOCK,
    PathLike,
    is_partial,
    locked,
    make_directory,
    replacing,
    write_file,
)
from lrl_agents._support.text import json_bytes
from lrl_agents.errors import InputError, flag

logger = logging.getLogger(__name__)

REGISTER = ".lrl-files.json"
_MOST_BYTES_READ_AGAIN = 2**26
_HEAD = 24  # Bytes that hold the start of a table's header, or the size of a PNG.


def _variants(path: Path, word: str) -> Iterator[Path]:
    """`regret.word.png`, `regret.word2.png`, and so on."""
    for number in itertools.count(1):
        yield path.with_suffix(f".{word}{number if number > 1 else ''}{path.suffix}")


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD)


class Folder:
    """Files belong to a *job*, such as a run's plots, so that those can be removed together."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._mark = uuid.uuid4().hex[:16]  # It tells our unfinished files from others'.
        self._claims: set[tuple[str, str, str]] = set()
        self._stamps: dict[str, tuple[int, ...]] = {}  # They vouch for large files written here.
        self._diverted: set[tuple[str, str]] = set()
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):  # Then nothing is ours.
            register = json.loads((path / REGISTER).read_bytes())
            self._claims = {(job, name, digest) for job, name, digest in register["files"]}
            self._mark = f"{int(register['mark'], 16):016x}"
        for file in path.glob(f".*.{self._mark}*.partial"):
            file.unlink(missing_ok=True)

    def _register(self, claims: set[tuple[str, str, str]]) -> None:
        if claims != self._claims:
            self.put(REGISTER, json_bytes({"mark": self._mark, "files": sorted(claims)}))
            self._claims = claims

    def _is_ours(self, path: Path) -> bool:
        digests = {digest for _, name, digest in self._claims if name == path.name}
        if not digests or path.is_symlink() or not path.is_file():
            return False
        if self._stamps.get(path.name) == _stamp(path):
            return True
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() in digests

    def claim(self, job: str, digests: Mapping[str, str]) -> None:
        """Register files as ours, by name and SHA-256."""
        self._register(self._claims | {(job, name, digest) for name, digest in digests.items()})

    def put(self, name: str, data: bytes) -> None:
        """Write a file whose place the caller knows to be free, or ours."""
        write_file(self.path / name, data, self._mark)

    @contextmanager
    def putting(self, role: str, name: Callable[[], str]) -> Iterator[BinaryIO]:
        """`put`, for a file that is written in pieces and named only then."""
        with replacing(self.path / role, self._mark, name) as file:
            yield file
            size = file.tell()
        if size > _MOST_BYTES_READ_AGAIN:
            self._stamps[name()] = _stamp(self.path / name())

    def set_aside(self, name: str) -> None:
        """Free the name of a file that may be ours, without losing it in case it is not."""
        path = self.path / name
        free = next(each for each in _variants(path, "old") if not os.path.lexists(each))
        path.rename(free)
        logger.warning("The earlier %s is kept as %s.", path, free.name)

    def _place_for(self, name: str, data: bytes) -> Path:
        path = self.path / name
        # Version 0.1 kept no register. Its results must not stay on under the names of new ones.
        unknown = path.is_file() and all(name != claimed for _, claimed, _ in self._claims)
        if unknown and _head(path) == data[:_HEAD]:
            if path.read_bytes() == data:
                return path
            self.set_aside(name)
        places = itertools.chain([path], _variants(path, "lrl"))
        place = next(each for each in places if not os.path.lexists(each) or self._is_ours(each))
        if place != path and (name, place.name) not in self._diverted:
            self._diverted.add((name, place.name))
            logger.warning("%s is not as we wrote it, so it stays. Ours is %s.", path, place.name)
        return place

    def write(self, job: str, files: Mapping[str, bytes]) -> None:
        """Write files. Where a name is taken by a file that is not ours, ours gets another."""
        placed = {self._place_for(name, data).name: data for name, data in files.items()}
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in placed.items()}
        self.claim(job, digests)
        for name, data in placed.items():
            self.put(name, data)
        self._register({each for each in self._claims if each[2] == digests.get(each[1], each[2])})

    def remove(self, *jobs: str, keep: Collection[str] = ()) -> None:
        """Delete the files of these jobs that are as we wrote them."""
        names = {name for job, name, _ in self._claims if job in jobs and name not in keep}
        for path in self.path.iterdir():
            if path.name in names and self._is_ours(path):
                path.unlink(missing_ok=True)
        with suppress(OSError):  # On a full disk, a claim that is out of date does no harm.
            self._register({each for each in self._claims if os.path.lexists(self.path / each[1])})


def is_empty(path: Path, is_debris: Callable[[str], object] = is_partial) -> bool:
    """Whether a directory is missing, or holds nothing but what writing leaves behind."""
    names = (file.name for file in path.iterdir()) if path.is_dir() else ()
    return all(name in (LOCK, REGISTER) or is_partial(name) or is_debris(name) for name in names)


def require_empty(path: Path, is_debris: Callable[[str], object] = is_partial) -> None:
    if not is_empty(path, is_debris):
        raise InputError(
            f"{path} is not empty. Choose another directory, or pass --overwrite "
            "(overwrite=True in Python)."
        )


@contextmanager
def open_folder(
    directory: PathLike, overwrite: bool, check: Callable[[Path], None] = require_empty
) -> Iterator[Folder]:
    """Create and lock a directory. Unless `overwrite`, `check` may refuse what it holds."""
    checked = not flag("overwrite", overwrite)
    path = make_directory(directory)
    if checked:
        check(path)  # Also before the lock, whose file would change a directory that is refused.
    with locked(path):
        if checked:
            check(path)
        yield Folder(path)
