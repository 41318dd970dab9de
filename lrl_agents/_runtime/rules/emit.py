"""Writes a schedule as LLVM code.

A sweep takes a few of a group's infosets at a time, one in each lane of the processor's vectors,
and finishes all its work on them before it moves on. That work comes in *phases*, each a loop over
the actions, since a sum over an infoset's actions is known only once such a loop has ended.
"""

from collections import defaultdict
from typing import Any

from lrl_agents._runtime.rules.graph import Graph, Node, Word
from lrl_agents._runtime.rules.llvm_text import NEUTRAL, FunctionText
from lrl_agents._runtime.rules.schedule import INDEXING, Memory, Schedule, Sweep

_WITHOUT_VALUE = ("fold_up", "fold_down")
_TOTALS = ("reduce", "over_rows")
_COMMON_WIDTHS = 1, 2, 3
"""Infosets with so few actions get code without loops, which keeps everything in registers."""


def emit(graph: Graph) -> tuple[str, Memory]:
    """The graph's LLVM function, and the working arrays that it needs."""
    memory, code = Memory(graph), FunctionText()
    _BlockWriter(code, graph, memory, Schedule(graph, memory).plan([]), []).write()
    return code.text(), memory


class _BlockWriter:
    def __init__(
        self, code: FunctionText, graph: Graph, memory: Memory, plan: Schedule, outer: list[Any]
    ) -> None:
        self.code, self.graph, self.memory, self.plan = code, graph, memory, plan
        self._outer = outer
        self.scalars: dict[Node, str] = {}

    def write(self) -> None:
        code, plan, due = self.code, self.plan, defaultdict(list)
        for node in plan.nodes:
            if node.size is None and node.op not in ("loop", "call", "reduce"):
                due[plan.known_by[node]].append(node)
        for index, step in enumerate([*plan.steps, None]):
            code.lanes, code.active = 1, "1"
            for node in due[index]:
                self.scalars[node] = self._scalar(node)
            if isinstance(step, Sweep):
                _SweepWriter(self, step).write()
            elif step is not None:
                self._loop_or_call(step)
        self._store_scalars(plan.outputs)

    def _store_scalars(self, nodes: dict[Word, Node]) -> None:
        for word, node in nodes.items():
            if node.size is None:
                self.code.store(self.scalars[node], self.code.word(word))

    def _scalar(self, node: Node) -> str:
        code, home, detail = self.code, self.plan.home, _word(node)
        if node.op == "number":
            return code.word(detail, "double")
        if node.op == "outer":
            return self._outer[detail]
        if node in home:
            return code.load(code.word(home[node]))
        if node.op == "entry":
            return code.item(code.word(home[node.args[0]]), code.word(detail, "i64"))
        values = [self.scalars[arg] for arg in node.args]
        if node.op == "require":
            code.return_if(
                code.holds(code.compute("logical_not", *values)), code.word(detail, "i64")
            )
            return ""
        return code.compute(node.op, *values)

    def _loop_or_call(self, step: Node) -> None:
        code, words = self.code, self.plan.carried[step]
        self._store_scalars(dict(zip(words, step.args, strict=False)))
        if step.op == "call":
            handle = code.word(_word(step))
            status = code.let(f"call i64 {code.item(handle, 0, 'ptr')}(ptr {handle})")
            code.return_if(code.let(f"icmp ne i64 {status}, 0"), status)
            return
        outer = [self.scalars.get(arg) for arg in step.args[len(words) :]]
        with code.loop_while(lambda: code.holds(code.load(code.word(words[0])))):
            _BlockWriter(code, self.graph, self.memory, self.plan.bodies[step], outer).write()


def _word(node: Node) -> Any:
    return node.detail


class _SweepWriter:
    def __init__(self, block: _BlockWriter, sweep: Sweep) -> None:
        self._block, self._sweep, self._code = block, sweep, block.code
        self._home = block.plan.home
        self._phase: dict[Node, int] = {}
        """For each node of the sweep, the first phase that can use it."""
        for node in sweep.nodes:
            phase = max([0, *(self._phase.get(arg, 0) for arg in node.args[: self._arity(node)])])
            self._phase[node] = phase + (node.op == "over_rows")
        self._nodes = [node for node in sweep.nodes if node.op not in _WITHOUT_VALUE]
        self._phases = 1 + max([0, *self._phase.values()])
        self._postpone()

        # An array is overwritten only after the last phase that reads its old contents.
        uses = [(self._loop_of(node), arg) for node in self._nodes for arg in self._operands(node)]
        last_read: dict[Word, int] = defaultdict(int)
        for phase, arg in uses:
            if arg not in self._phase and arg.size is not None:
                last_read[self._home[arg]] = max(last_read[self._home[arg]], phase)
        self._stores = [
            (max(self._phase.get(node, 0), last_read[word]), node, word)
            for node, word in sweep.stores
        ]
        uses += [(phase, node) for phase, node, _ in self._stores]
        self._lanes = block.graph.lanes[sweep.tree or sweep.size]
        self._set_aside = {
            arg: block.memory.new((sweep.tree or 0) + 3, self._lanes)
            for arg in dict.fromkeys(
                arg
                for phase, arg in uses
                if phase > self._phase.get(arg, phase) and not self._per_infoset(arg)
            )
        }
        """Arrays for the values by action that a later phase needs."""
        self._sums = {
            node: block.memory.new(sweep.size) for node in sweep.nodes if node.op == "below"
        }

    def _postpone(self) -> None:
        """Compute each value by action just when it is needed, so that few must be set aside."""
        needed: dict[Node, int] = {}
        for node in reversed(self._nodes):
            if not (node.op in _TOTALS or self._per_infoset(node)):
                self._phase[node] = needed.get(node, self._phase[node])
            for arg in self._operands(node):
                needed[arg] = min(needed.get(arg, self._phases), self._loop_of(node))

    @staticmethod
    def _arity(node: Node) -> int | None:
        return 1 if node.op in ("same", "fill") else 0 if node.op in (*INDEXING, "below") else None

    def _operands(self, node: Node) -> tuple[Node, ...]:
        return node.args[: self._arity(node)]

    def _loop_of(self, node: Node) -> int:
        return self._phase[node] - (node.op == "over_rows")

    def _per_infoset(self, node: Node) -> bool:
        return node.same_within is not None and node.same_within == self._sweep.tree

    def write(self) -> None:
        code, sweep = self._code, self._sweep
        code.lanes, size = self._lanes, code.word(sweep.size, "i64")
        for node, word in self._sums.items():
            for start in node.args:
                arrays = [("ptr", code.word(each)) for each in (word, self._home[start])]
                length = "i64", code.let(f"mul i64 {size}, 8")
                code.call("void", "llvm.memcpy.p0.p0.i64", *arrays, length, ("i1", "false"))
        self._totals = {
            node: code.variable(code.of(), code.spread(NEUTRAL[_word(node)]))
            for node in self._nodes
            if node.op == "reduce"
        }
        if sweep.tree is None:
            self._group("0", size, 1, "")
        else:
            groups = code.word(sweep.tree + 1, "i64")
            with code.count_to(groups) as count:
                if sweep.upward:
                    count = code.let(f"sub i64 {code.let(f'sub i64 {groups}, 1')}, {count}")
                row = code.at(code.word(sweep.tree), count, "[4 x i64]")
                base, infosets, width, first = (code.item(row, k, "i64") for k in range(4))
                parents = code.at(code.word(sweep.tree + 2), first, "i32")
                for known in code.cases(width, _COMMON_WIDTHS if self._lanes > 1 else ()):
                    self._group(base, infosets, known, parents)
        code.lanes = 1
        for word in self._sums.values():  # Entry 0 is its own parent, and has sent to itself.
            code.store("0.0", code.word(word))
        for node, total in self._totals.items():
            if node.op == "reduce":
                result = code.item(total, 0)
                for lane in range(1, self._lanes):
                    result = code.compute(_word(node), result, code.item(total, lane))
                self._block.scalars[node] = result

    def _group(self, base: str, count: str, width: int | str, parents: str) -> None:
        code = self._code
        with code.count_to(count, self._lanes) as infoset:
            code.limit_lanes(code.let(f"sub i64 {count}, {infoset}"))
            self._parents = parents and code.at(parents, infoset, "i32")
            first = code.let(f"add i64 {base}, {infoset}")
            self._values: dict[Node, str] = {}
            self._aside_arrays = {
                node: code.word(word)
                if isinstance(width, str)
                else code.variable(f"[{width} x {code.of()}]")
                for node, word in self._set_aside.items()
            }
            for phase in range(self._phases):
                self._at = first
                self._write_phase(phase, first, count, width)
            for fold in self._sweep.nodes:
                if fold.op == "fold_up":
                    self._at = first
                    self._send_up(fold)

    def _write_phase(self, phase: int, first: str, count: str, width: int | str) -> None:
        code, in_loop = self._code, []
        for node in self._nodes:
            if self._loop_of(node) == phase:
                if node.op in _TOTALS or not self._per_infoset(node):
                    in_loop.append(node)
                else:
                    self._values[node] = self._compute(node)
        stores = [(node, word) for at, node, word in self._stores if at == phase]
        if not (in_loop or stores):
            return
        by_infoset = [node for node in in_loop if node.op == "over_rows"]
        for node in by_infoset:
            start = code.spread(NEUTRAL.get(_word(node), "0.0"))
            self._totals[node] = code.variable(code.of(), start)
        outside = self._values
        for self._action in code.each_of(width):
            self._values = dict(outside)
            self._at = code.let(f"add i64 {first}, {code.let(f'mul i64 {self._action}, {count}')}")
            for node in in_loop:
                if node.op in _TOTALS:
                    self._accumulate(node)
                    continue
                self._values[node] = self._compute(node)
                if node in self._set_aside:
                    code.store(self._values[node], self._aside(node), masked=False)
            for value, word in [(self._value(node), word) for node, word in stores]:
                code.store(value, code.at(code.word(word), self._at))
        self._values = outside | {node: code.load(self._totals[node], False) for node in by_infoset}

    def _aside(self, node: Node) -> str:
        code = self._code
        return code.at(self._aside_arrays[node], self._action, f"[{code.lanes} x double]")

    def _value(self, node: Node) -> str:
        code = self._code
        if node.size is None:
            return code.spread(self._block.scalars[node])
        if node not in self._values:
            if node in self._phase:
                self._values[node] = code.load(self._aside(node), masked=False)
            else:
                self._values[node] = code.load(code.at(code.word(self._home[node]), self._at))
        return self._values[node]

    def _accumulate(self, node: Node) -> None:
        code, how, value = self._code, _word(node), self._value(node.args[0])
        so_far = code.load(self._totals[node], masked=False)
        if how == "first":
            is_first = code.spread(code.let(f"icmp eq i64 {self._action}, 0"), "i1")
            total = code.compute("where", code.as_number(is_first), value, so_far)
        else:
            value = code.where_active(value, NEUTRAL[how]) if node.op == "reduce" else value
            total = code.compute(how, so_far, value)
        code.store(total, self._totals[node], masked=False)

    def _compute(self, node: Node) -> str:
        code = self._code
        if node.op == "below":
            address = code.at(code.word(self._sums[node]), self._at)
            value = code.load(address)
            if not node.args:  # It must be zero again for the next call.
                code.store("zeroinitializer", address)
            return value
        if node.op == "above":
            (fold,) = (f for f in self._sweep.nodes if f.op == "fold_down" and f.args[0] is node)
            return code.gather(code.word(self._home[fold.args[1]]), self._parents)
        if node.op == "parent":
            return code.gather(code.word(self._home[node.args[0]]), self._parents)
        if node.op == "gather":
            indices = code.at(code.word(_word(node)), self._at, "i32")
            return code.gather(code.word(self._home[node.args[0]]), indices)
        if node.op == "is_entry":
            ahead = code.let(f"sub i64 {code.word(_word(node), 'i64')}, {self._at}")
            return code.as_number(code.compare_lane_numbers("eq", ahead))
        return code.compute(node.op, *map(self._value, self._operands(node)))

    def _send_up(self, fold: Node) -> None:
        code, pairs = self._code, fold.args[: 2 * _word(fold)]
        sent = [code.by_lane(self._value(node)) for node in pairs[1::2]]
        with code.count_to(code.active) as lane:  # One by one, since lanes may share a parent.
            parent = code.index(self._parents, lane)
            for below, lanes in zip(pairs[::2], sent, strict=True):
                total = code.at(code.word(self._sums[below]), parent)
                more = code.let(f"fadd double {code.item(total, 0)}, {code.item(lanes, lane)}")
                code.do(f"store double {more}, ptr {total}")
