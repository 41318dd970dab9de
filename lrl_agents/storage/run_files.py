"""The files of a saved run, and the order of writing that keeps one whole at every moment.

Data files are named by their content and never change. `run.json` lists them, so replacing it
switches from one checkpoint to the next in a single step. `docs/formats.md` gives the format.
"""

import functools
import hashlib
import json
import platform
import re
import zipfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from lrl_agents._support.files import PathLike, sync_directory
from lrl_agents._support.state import OnDemand, from_npz, write_npz
from lrl_agents._support.text import json_bytes, jsonable
from lrl_agents.errors import InputError
from lrl_agents.storage.folder import Folder

FORMAT = 2
MANIFEST = "run.json"
RECORD, STATE = "record.npz", "state.npz"
is_data_file = re.compile(r"[\w-]+-[0-9a-f]{16}\.(npz|json)").fullmatch

_DATA = "run data"
_MOST_BYTES_READ_AT_ONCE = 2**26
_PACKAGES = ("lrl-agents", "open_spiel", "numpy", "scipy", "numba", "llvmlite")


@functools.cache
def versions() -> dict[str, str | None]:
    """What a result could depend on. A package that was not installed by name has no version."""
    from importlib import metadata

    found = {name: next(iter(metadata.distributions(name=name)), None) for name in _PACKAGES}
    packages = {name: package.version if package else None for name, package in found.items()}
    return packages | {"python": platform.python_version()}


def digest_of(value: Any) -> str:
    """A digest of JSON data that does not depend on how it was laid out."""
    return hashlib.sha256(json.dumps(jsonable(value), sort_keys=True).encode()).hexdigest()


def _damaged(path: Path, problem: str) -> InputError:
    return InputError(f"The saved run in {path.parent} is damaged: {path.name} {problem}.")


def read_manifest(directory: Path) -> dict[str, Any]:
    path = directory / MANIFEST
    if not path.is_file():
        problem = f"it has no {MANIFEST}" if directory.is_dir() else "there is no such directory"
        if directory.is_file():
            problem = "it is a file, and a run is the whole directory"
        raise InputError(f"{directory} is not a saved run: {problem}.")
    try:
        manifest = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError:
        raise _damaged(path, "is cut short or is not JSON") from None
    if not isinstance(manifest, dict) or type(manifest.get("format")) is not int:
        raise InputError(f"{directory} is not a saved run: its {MANIFEST} names no format.")
    if manifest["format"] > FORMAT:
        raise InputError(
            f"The run in {directory} has format {manifest['format']}, and this version reads "
            f"up to format {FORMAT}. Upgrade lrl-agents to open it."
        )
    if manifest.get("checksum") != digest_of(manifest | {"checksum": None}):
        raise _damaged(path, "was changed after it was saved")
    return manifest


def _on_demand(path: Path, file: BinaryIO) -> OnDemand:
    """The file stays open, so its arrays outlast the next checkpoint."""
    archive = np.lib.npyio.NpzFile(file, own_fid=True, allow_pickle=False)

    def read(name: str) -> Any:
        try:
            return archive[name]
        except (zipfile.BadZipFile, EOFError, ValueError):
            raise _damaged(path, "was changed after the run was opened") from None

    return OnDemand({name: functools.partial(read, name) for name in archive})


def _read_data(directory: Path, role: str, entry: Mapping[str, str]) -> Any:
    path = directory / entry["name"]
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
        except FileNotFoundError:
            raise _damaged(path, "is missing") from None
        if hashlib.file_digest(file, "sha256").hexdigest() != entry["sha256"]:
            raise _damaged(path, "is cut short or was changed")
        is_large = file.tell() > _MOST_BYTES_READ_AT_ONCE
        file.seek(0)
        if role not in (RECORD, STATE):
            return file.read()
        if not is_large:
            return from_npz(file.read())
        stack.pop_all()
        return _on_demand(path, file)


def read_files(
    directory: PathLike, wanted: Callable[[str], bool] = lambda role: True
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The manifest, the arrays of the record and the state, and the bytes of the other files.

    All are checked. It takes no lock and writes nothing.
    """
    path = Path(directory).expanduser()
    manifest = read_manifest(path)
    while True:
        try:
            entries = manifest["files"]
            roles = filter(wanted, entries)
            return manifest, {role: _read_data(path, role, entries[role]) for role in roles}
        except InputError:
            # A run that is still going may have moved on to its next checkpoint.
            earlier, manifest = manifest, read_manifest(path)
            if manifest == earlier:
                raise


def adopt_files(folder: Folder) -> None:
    """Prepare to replace what `run.json` holds. The data that it lists are ours by its word."""
    path = folder.path / MANIFEST
    if not path.exists():
        return
    try:
        entries = read_manifest(folder.path)["files"].values()
    except InputError:
        if not any(is_data_file(each.name) for each in folder.path.iterdir()):
            raise InputError(
                f"{path} is not a saved run's. Move it away, or choose another directory."
            ) from None
        folder.set_aside(MANIFEST)
    else:
        folder.claim(_DATA, {entry["name"]: entry["sha256"] for entry in entries})


def remove_unused(folder: Folder) -> None:
    """Delete the data that `run.json`, as it stands on disk, does not list."""
    sync_directory(folder.path)
    entries = read_manifest(folder.path)["files"] if (folder.path / MANIFEST).exists() else {}
    folder.remove(_DATA, keep={entry["name"] for entry in entries.values()})


class _Digesting:
    """Passes on what is written, and keeps its digest."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.digest, self.flush = file, hashlib.sha256(), file.flush

    def write(self, data: bytes) -> int:
        self.digest.update(data)
        return self._file.write(data)


def write_files(
    folder: Folder,
    facts: Mapping[str, Any],
    files: Mapping[str, bytes],
    archives: Mapping[str, Mapping[str, Any]],
    note_checksum: Callable[[str], object],
) -> None:
    """Replace the save, or leave the last one whole. `archives` are files given as their arrays.

    `note_checksum` is called beforehand, since a write that reports failure may have worked.
    """
    digests = {role: hashlib.sha256(data).hexdigest() for role, data in files.items()}

    def name(role: str) -> str:
        return role.replace(".", f"-{digests[role][:16]}.")

    try:
        with ExitStack() as unnamed:
            for role, arrays in archives.items():
                file = unnamed.enter_context(folder.putting(role, functools.partial(name, role)))
                write_npz(arrays, written := _Digesting(file))
                digests[role] = written.digest.hexdigest()
            folder.claim(_DATA, {name(role): digest for role, digest in digests.items()})
        for role, data in files.items():
            path = folder.path / name(role)
            if not path.exists() or path.read_bytes() != data:
                folder.put(path.name, data)
        entries = {role: {"name": name(role), "sha256": digest} for role, digest in digests.items()}
        manifest = {"format": FORMAT, "versions": versions(), **facts, "files": entries}
        note_checksum(checksum := digest_of(manifest | {"checksum": None}))
        sync_directory(folder.path)
        folder.put(MANIFEST, json_bytes(manifest | {"checksum": checksum}, indent=2))
    except OSError:
        with suppress(OSError, InputError):
            remove_unused(folder)  # The disk may be full.
        raise
