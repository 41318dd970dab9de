"""Sends a user's learner to workers, which have none of the user's files."""

import copyreg
import hashlib
import io
import marshal
import site
import sys
import sysconfig
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, Self

from lrl_agents.errors import InputError
from lrl_agents.learners.importing import import_root
from lrl_agents.learners.registry import LEARNERS, register

_LIBRARY = ("lrl_agents", "lrl_envs")
# What Python and cloudpickle note about a class or module, and which no result depends on.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__", "_abc_impl"),
    *("__builtins__", "__loader__", "__spec__", "__file__", "__cached__", "__path__"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__", "__warningregistry__"),
}


def _home(maker: Any) -> str:
    return _home(maker.func) if isinstance(maker, partial) else maker.__module__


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


class OwnLearner(NamedTuple):
    name: str
    digest: str
    pickled: bytes

    @classmethod
    def packed(cls, name: str) -> Self:
        """The learner that is registered under `name`."""
        import cloudpickle

        maker, earlier = LEARNERS[name], cloudpickle.list_registry_pickle_by_value()
        modules = _users_modules(home := _home(maker))
        added = [module for module in modules if module.__name__ not in earlier]
        try:
            for module in added:
                cloudpickle.register_pickle_by_value(module)
            pickled = _pickled(maker)
        except Exception as error:
            raise InputError(f"The learner {name} cannot be sent to workers: {error}") from None
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)
        names = ["__main__", home, *(module.__name__ for module in modules)]
        packages = {each.partition(".")[0] for each in names} - set(_LIBRARY)
        return cls(name, _digest(maker, packages), pickled)

    def register(self) -> None:
        import cloudpickle

        register(self.name, cloudpickle.loads(self.pickled))
