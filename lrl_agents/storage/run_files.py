"""The files of a saved run, and the order of writing that keeps one whole at every moment.

Data files are named by their content and never change. `run.json` lists them, so replacing it
switches from one checkpoint to the next in a single step. `docs/saving.md` gives the format.
"""

import functools
import hashlib
import json
import platform
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from lrl_agents._support.files import PathLike, is_partial, sync_directory, write_file
from lrl_agents._support.text import json_bytes, jsonable
from lrl_agents.errors import InputError

FORMAT = 1
MANIFEST = "run.json"
STATE = "state.npz"
is_data_file = re.compile(r"(state|game|labels)-[0-9a-f]{16}\.(npz|json)").fullmatch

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


def _read_data(directory: Path, entry: Mapping[str, str]) -> bytes:
    path = directory / entry["name"]
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise _damaged(path, "is missing") from None
    if hashlib.sha256(data).hexdigest() != entry["sha256"]:
        raise _damaged(path, "is cut short or was changed")
    return data


def read_checkpoint(
    directory: PathLike, only: Collection[str] | None = None
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest and the checked data files. It takes no lock and writes nothing."""
    path = Path(directory).expanduser()
    manifest = read_manifest(path)
    while True:
        try:
            entries = manifest["files"]
            return manifest, {role: _read_data(path, entries[role]) for role in only or entries}
        except InputError:
            # A run that is still going may have moved on to its next checkpoint.
            earlier, manifest = manifest, read_manifest(path)
            if manifest == earlier:
                raise


def write_checkpoint(directory: Path, facts: Mapping[str, Any], files: Mapping[str, bytes]) -> str:
    """Replace the checkpoint, or leave the last one whole. Returns the new one's checksum."""
    entries = {}
    added: list[Path] = []
    try:
        for role, data in files.items():
            digest = hashlib.sha256(data).hexdigest()
            path = directory / role.replace(".", f"-{digest[:16]}.")
            entries[role] = {"name": path.name, "sha256": digest}
            if not path.exists():
                added.append(path)
            if path in added or path.read_bytes() != data:
                write_file(path, data)
        manifest = {"format": FORMAT, "versions": versions(), **facts, "files": entries}
        checksum = digest_of(manifest | {"checksum": None})
        sync_directory(directory)
        write_file(directory / MANIFEST, json_bytes(manifest | {"checksum": checksum}, indent=2))
    except OSError:
        for path in added:  # The disk may be full.
            path.unlink(missing_ok=True)
        raise
    return checksum


def remove_unused(directory: Path) -> None:
    """Delete the data of earlier checkpoints, and what a killed writer left half done."""
    sync_directory(directory)
    used = {entry["name"] for entry in read_manifest(directory)["files"].values()}
    for path in directory.iterdir():
        if is_partial(path.name) or (is_data_file(path.name) and path.name not in used):
            path.unlink(missing_ok=True)
