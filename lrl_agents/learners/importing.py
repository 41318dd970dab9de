"""Registers a learner that the user names by its module. Nothing from a save may be passed here."""

import importlib
import sys
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from lrl_agents.errors import InputError
from lrl_agents.learners.registry import LEARNERS, register

_sources: dict[str, tuple[Path, bytes]] = {}
"""The file and text of each module that was imported from a user's folder."""
_imported_names: set[str] = set()


def import_root(module: ModuleType | None) -> Path | None:
    """The directory from which a module of Python source was imported."""
    file = getattr(module, "__dict__", {}).get("__file__")
    if module is None or not (isinstance(file, str) and file.endswith(".py")):
        return None
    path = Path(file).absolute()
    depth = module.__name__.count(".") + (path.name == "__init__.py")
    return path.parents[min(depth, len(path.parents) - 1)]


def _is_stale(name: str, folders: Sequence[Path]) -> bool:
    """Whether a module's file has changed, or `folders` have another module of its name."""
    (file, source), place = _sources[name], name.replace(".", "/")
    files = (folder / (place + end) for folder in folders for end in (".py", "/__init__.py"))
    found = next(filter(Path.is_file, files), file)
    return found != file or not file.is_file() or file.read_bytes() != source


def _import_afresh(name: str, folders: Sequence[Path]) -> ModuleType:
    """What an earlier call found in the user's folders is read again if any has changed."""
    if any(_is_stale(each, folders) for each in _sources):
        while _sources:
            sys.modules.pop(_sources.popitem()[0], None)
    importlib.invalidate_caches()
    before, path, had_no_bytecode = set(sys.modules), list(sys.path), sys.dont_write_bytecode
    entries = [str(folder) for folder in folders]
    # Bytecode would hide an edit that keeps the file's size and second.
    sys.path[:0], sys.dont_write_bytecode = entries, True
    try:
        return importlib.import_module(name)
    finally:
        added = [entry for entry in sys.path + entries if entry not in path]
        sys.path[:] = path + list(dict.fromkeys(added))  # For imports inside its functions.
        sys.dont_write_bytecode = had_no_bytecode
        for each in set(sys.modules) - before:
            if import_root(module := sys.modules[each]) in folders:
                file = Path(str(module.__file__))
                _sources[each] = file, file.read_bytes()


def _module(place: str, base: Path) -> ModuleType:
    folders, name, file = list(dict.fromkeys([base.absolute(), Path.cwd()])), place, None
    if place.endswith(".py"):
        files = [folder / Path(place).expanduser() for folder in folders]
        if (file := next(filter(Path.is_file, files), None)) is None:
            raise InputError(f"There is no file {files[0]}.")
        folders, name = [file.parent], file.stem
    try:
        module = _import_afresh(name, folders)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # The module is there, and the traceback shows which of its lines failed.
        raise InputError(
            f"There is no module {name} in {' or '.join(map(str, folders))}, and none is installed."
        ) from None
    if file is not None and import_root(module) != file.parent:
        raise InputError(f"{file} has the name of another module, {name}. Rename the file.")
    return module


def imported(reference: str, base: Path = Path()) -> Any:
    """Import `module:Class`, `module.Class` or `file.py:Class`, looked for from `base`."""
    place, _, attribute = reference.strip().rpartition(":" if ":" in reference else ".")
    is_module = all(place.split(".")) or place.endswith(".py")
    if not (is_module and attribute) or attribute == "py":
        raise InputError(f"Name it as MODULE:CLASS or FILE.py:CLASS, not {reference!r}.")
    module = _module(place, base)
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise InputError(f"{place} has no {attribute}.") from None


def register_from(name: str, reference: str, base: Path = Path()) -> None:
    register(name, imported(reference, base))


def register_dotted(specs: Iterable[object], base: Path = Path()) -> None:
    """Register each spec such as `my_module.DOMD:eta=3` under its own name."""
    names = (spec.partition(":")[0].strip() for spec in specs if isinstance(spec, str))
    for name in dict.fromkeys(names):
        if (
            "." in name
            and name[0].isidentifier()
            and (name.lower() not in LEARNERS or name in _imported_names)
        ):
            register_from(name, name, base)
            _imported_names.add(name)
