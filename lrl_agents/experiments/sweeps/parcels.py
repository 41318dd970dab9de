"""Sends a user's learners, measures and policies to workers, which lack the user's files."""

import copyreg
import hashlib
import io
import marshal
import numbers
import pickle
import site
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Self

from lrl_agents.errors import InputError
from lrl_agents.interop.openspiel.foreign_policies import is_policy
from lrl_agents.learners.importing import import_root
from lrl_agents.learners.rule import Rule
from lrl_agents.play.saved_policy import SavedPolicy
from lrl_agents.play.seats import label_of

_LIBRARY = ("lrl_agents", "lrl_envs")
# What Python and cloudpickle note about a class or module, and which no result depends on.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__", "_abc_impl"),
    *("__builtins__", "__loader__", "__spec__", "__file__", "__cached__", "__path__"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__", "__warningregistry__"),
}


def _home(maker: Any) -> str:
    if isinstance(maker, partial):
        return _home(maker.func)
    return getattr(maker, "__module__", None) or type(maker).__module__


def _users_modules(home: str) -> list[ModuleType]:
    """A learner's module and those beside it, unless they are installed."""
    root = import_root(sys.modules.get(home)) or Path.cwd()
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    if str(root) in installed:
        return []
    return [
        module
        for name, module in list(sys.modules.items())
        if import_root(module) == root
        and name == module.__name__
        and name.partition(".")[0] not in _LIBRARY
    ]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _parts(value: Any, packages: Collection[str]) -> Any:
    """What `value` is made of. Code from outside `packages` counts only by its name."""
    if isinstance(value, FunctionType | type | ModuleType):
        name = value.__name__
        home = name if isinstance(value, ModuleType) else value.__module__
        if home in sys.modules and home.partition(".")[0] not in packages:
            return home, name
        if isinstance(value, FunctionType):
            code, scope = value.__code__, value.__globals__
            used = {name: scope[name] for name in _names_in(code) if name in scope}
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return code, value.__defaults__, value.__kwdefaults__, cells, used
        own = {key: item for key, item in vars(value).items() if key not in _BOOKKEEPING}
        return name, getattr(value, "__bases__", ()), own
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_varnames, value.co_consts
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, cached_property):
        return (value.func,)
    if hasattr(value, "__wrapped__"):  # Static and class methods, and most decorators.
        return (value.__wrapped__,)
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, list | tuple):
        return value
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    except TypeError:
        return (type(value),)
    return (recipe,) if isinstance(recipe, str) else recipe


def _digest(maker: Any, packages: Collection[str]) -> str:
    """Of the code as it was loaded, and all that it refers to.

    A notebook has no source file, and a pickle differs from one process to the next.
    """
    digest, waiting = hashlib.sha256(), [maker]
    seen: dict[int, object] = {}
    while waiting:
        value = waiting.pop()
        if isinstance(value, str | bytes | int | float | complex | None):
            digest.update(ascii(value).encode() + b",")
        elif isinstance(value, tuple) or id(value) not in seen:
            seen[id(value)] = value
            parts = list(_parts(value, packages))
            digest.update(f"{type(value).__name__} of {len(parts)},".encode())
            waiting += parts
        else:
            digest.update(ascii(getattr(value, "__name__", None)).encode())
    return digest.hexdigest()


def _pickled(maker: Any) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, CodeType):  # cloudpickle drops its file, which errors must name.
                return marshal.loads, (marshal.dumps(value),)
            return super().reducer_override(value)

    Pickler(stream := io.BytesIO()).dump(maker)
    return stream.getvalue()


@dataclass(frozen=True)
class Parcel:
    digest: str
    pickled: bytes

    @classmethod
    def of(cls, item: Any) -> Self:
        import cloudpickle

        earlier = cloudpickle.list_registry_pickle_by_value()
        modules = _users_modules(home := _home(item))
        added = [module for module in modules if module.__name__ not in earlier]
        try:
            for module in added:
                cloudpickle.register_pickle_by_value(module)
            pickled = _pickled(item)
        except Exception as error:
            raise InputError(f"{label_of(item)} cannot be sent to workers: {error}") from None
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)
        if not (callable(item) or isinstance(item, Rule)) or (
            is_policy(item) and not isinstance(item, type)
        ):
            return cls(hashlib.sha256(pickled).hexdigest(), pickled)
        names = ["__main__", home, *(module.__name__ for module in modules)]
        packages = {each.partition(".")[0] for each in names} - set(_LIBRARY)
        return cls(_digest(item, packages), pickled)


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """`change` applied to all but plain data, within any lists, tuples and dicts."""
    if type(value) is dict:
        return {key: _mapped(change, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_mapped(change, item) for item in value)
    return value if isinstance(value, str | numbers.Real | None) else change(value)


def packed(value: Any, parcels: dict[int, Parcel]) -> Any:
    """`value` with its objects in parcels. `parcels` remembers them, for as long as they live."""

    def pack(item: Any) -> Parcel | SavedPolicy:
        if isinstance(item, SavedPolicy):
            return item
        if id(item) not in parcels:
            parcels[id(item)] = Parcel.of(item)
        return parcels[id(item)]

    return _mapped(pack, value)


def unpacked(value: Any) -> Any:
    return _mapped(lambda x: pickle.loads(x.pickled) if isinstance(x, Parcel) else x, value)


def digests(value: Any) -> Any:
    """What `packed` gave, as plain data."""
    return _mapped(lambda x: x.digest if isinstance(x, Parcel) else x.checksum, value)
