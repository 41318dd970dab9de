"""Compiles a pure function on vectors, and binds it to arrays."""

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, NoReturn

import numpy as np

from lrl_agents._runtime.kernel import call_c, kernel
from lrl_agents._runtime.machine_code import entry_point_of_text
from lrl_agents._runtime.routine import Routine, address_of, bind
from lrl_agents._runtime.rules.emit import emit
from lrl_agents._runtime.rules.graph import Shape
from lrl_agents._runtime.rules.memory import Memory
from lrl_agents._runtime.rules.nested import leaves, map_leaves, with_leaves
from lrl_agents._runtime.rules.tracing import Tracer
from lrl_agents._runtime.rules.vocabulary import Value, running_on
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents._support.arrays import Floats, Ints

_LINE = 8  # Doubles in a cache line.
_compiled: dict[Hashable, tuple[int, Memory]] = {}


@kernel
def _sweep_part(job: Ints, part: int) -> None:
    call_c(job[0], (job[1], job[2], part))


class Program:
    """`function` maps values by name to new values by name. `shapes` names its arguments.

    It overwrites those in `state`, which it must return. With `games` above 1 it computes for so
    many games at once, and each array has a last axis for them. What it returns under the names
    in `unused` is in the graph and its digest, but is never computed.
    """

    def __init__(
        self,
        function: Callable[[dict[str, Value]], Mapping[str, Value]],
        shapes: Mapping[str, Shape],
        state: Collection[str] = (),
        games: int = 1,
        unused: Collection[str] = (),
    ) -> None:
        tracer = Tracer(games)
        graph = self.graph = tracer.graph
        words = self._arguments = {name: graph.word() for name in shapes}
        with running_on(tracer):
            results = function({n: tracer.array(words[n], shapes[n], n in state) for n in shapes})
            for name, value in results.items():
                if name in unused:
                    tracer.own_node(value)
                    continue
                if name not in words:
                    words[name] = graph.word()
                graph.blocks[0].outputs[words[name]] = tracer.own_node(value)
        self.shapes = {**shapes, **{name: np.shape(value) for name, value in results.items()}}
        if games > 1:
            self.shapes = {name: (*shape, games) for name, shape in self.shapes.items()}

        if (structure := graph.structure()) not in _compiled:
            text, memory = emit(graph)
            _compiled[structure] = entry_point_of_text(text), memory
        self._code, self._memory = _compiled[structure]
        graph.blocks.clear()  # The nodes of hundreds of players would keep the collector busy.
        self._starts = [0]
        for size, factor in self._memory.arrays:
            length = games * factor * (1 if size is None else graph.words[size])
            # An odd number of lines keeps equally long arrays from competing for cache sets.
            self._starts.append(self._starts[-1] + _LINE * (-(-length // _LINE) | 1))

    def __reduce__(self) -> NoReturn:
        raise TypeError("Machine code belongs to one process, and cannot be copied.")

    def bind(self, arrays: Mapping[str, Floats], team: ThreadTeam | None = None) -> Routine:
        """A routine that reads and writes these arrays: one for each argument and result."""
        graph, working = self.graph, np.zeros(self._starts[-1] + _LINE)
        address = address_of(working)
        skipped = -address // 8 % _LINE
        team = team or ThreadTeam()
        words = graph.words_for(team.threads)
        words += [address + 8 * (skipped + start) for start in self._starts[:-1]]
        for name, word in self._arguments.items():
            array = arrays[name]
            if (array.shape, array.dtype.char, array.flags.c_contiguous) != (
                self.shapes[name],
                "d",
                True,
            ):
                raise TypeError(f"{name} must be contiguous doubles of shape {self.shapes[name]}.")
            words[word] = address_of(array)

        def view(word: int, length: int = 1) -> Floats:
            index = word - len(graph.words)
            size, start = self._memory.arrays[index][0], skipped + self._starts[index]
            if size is None:
                return working[start : start + length]
            return working[start : start + graph.words[size]].reshape(graph.shapes[size])

        routines = []
        for handle, used in self._memory.calls.items():
            routines.append(graph.binders[handle](*map(view, used)))
            words[handle] = routines[-1].handle
        for parts, (job, handle) in self._memory.teams.items():
            posted = view(job, 3).view(np.int64)
            tasks = [bind(_sweep_part, posted, part) for part in range(words[parts])]
            routines.append(team.share(tasks))
            words[handle] = routines[-1].handle
        owners = graph, working, dict(arrays), routines
        return Routine(self._code, words[1:], owners, all(each.compiled for each in routines))


class CompiledFunction:
    """`function`, for arguments shaped like `examples`. Both it and they may nest as states do."""

    def __init__(self, function: Callable[..., Any], *examples: Any) -> None:
        def flat(values: dict[str, Value]) -> dict[str, Value]:
            self._form = {"result": function(*with_leaves(examples, values))}
            return leaves(self._form)

        shapes = {name: np.shape(leaf) for name, leaf in leaves(examples).items()}
        self._program = Program(flat, shapes)

    def bind(self, result: Any, *arguments: Any, team: ThreadTeam | None = None) -> Routine:
        """A routine that writes `function(*arguments)` into the arrays of `result`."""
        return self._program.bind(leaves(arguments) | leaves({"result": result}), team)

    def __call__(self, *arguments: Any) -> Any:
        result = map_leaves(lambda name, _: np.empty(self._program.shapes[name]), self._form)
        arrays = map_leaves(lambda _, leaf: np.asarray(leaf, float, order="C"), arguments)
        self.bind(result["result"], *arrays)()
        return result["result"]
