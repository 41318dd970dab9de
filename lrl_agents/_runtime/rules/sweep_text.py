"""Writes one sweep as an LLVM function, which works on one part of its vectors.

A sweep takes a few of a run's infosets at a time, one in each lane of the processor's vectors,
and finishes all its work on them before it moves on. That work comes in *phases*, each a loop over
the actions, since a sum over an infoset's actions is known only once such a loop has ended.
"""

from collections import defaultdict
from typing import Any

from lrl_agents._runtime.rules.graph import Graph, Node, Word
from lrl_agents._runtime.rules.llvm_text import NEUTRAL, FunctionText
from lrl_agents._runtime.rules.memory import Memory
from lrl_agents._runtime.rules.schedule import INDEXING, Sweep
from lrl_agents._runtime.rules.walk_text import Parcel, WalkText, field_word

_WITHOUT_VALUE = ("fold_up", "fold_down")
_TOTALS = ("reduce", "over_rows")


def detail_of(node: Node) -> Any:
    return node.detail


def _operands(node: Node) -> tuple[Node, ...]:
    arity = 1 if node.op in ("same", "fill") else 0 if node.op in (*INDEXING, "below") else None
    return node.args[:arity]


class SweepWriter:
    """Its function takes a *frame*: the `scalars`, and then each part's `reductions`."""

    def __init__(
        self, code: FunctionText, graph: Graph, memory: Memory, home: dict[Node, Word], sweep: Sweep
    ) -> None:
        self._sweep, self._code, self._home = sweep, code, home
        self._phase: dict[Node, int] = {}
        """For each node of the sweep, the first phase that can use it."""
        for node in sweep.nodes:
            phase = max([0, *(self._phase.get(arg, 0) for arg in _operands(node))])
            self._phase[node] = phase + (node.op == "over_rows")
        self._nodes = [node for node in sweep.nodes if node.op not in _WITHOUT_VALUE]
        self._phases = 1 + max([0, *self._phase.values()])
        self._postpone()

        # An array is overwritten only after the last phase that reads its old contents.
        uses = [(self._loop_of(node), arg) for node in self._nodes for arg in _operands(node)]
        reads = [(at, home[arg]) for at, arg in uses if arg.size and arg not in self._phase]
        reads += [(self._phase[below], word) for below, word in sweep.sums.items()]
        last_read: dict[Word, int] = defaultdict(int, {word: at for at, word in sorted(reads)})
        self._stores = [
            (max(self._phase.get(node, 0), last_read[word]), node, word)
            for node, word in sweep.stores
        ]
        uses += [(phase, node) for phase, node, _ in self._stores]
        style = self._style = graph.styles[sweep.tree or sweep.size]
        self._lanes, tree = style.lanes, sweep.tree or 0
        self._set_aside = {
            arg: memory.new(field_word(tree, "room_for_all"), self._lanes)
            for arg in dict.fromkeys(
                arg
                for phase, arg in uses
                if phase > self._phase.get(arg, phase) and not self._per_infoset(arg)
            )
        }
        """Arrays for the values by action that a later phase needs."""
        self._sent = {
            below: sent
            for fold in sweep.nodes
            if fold.op == "fold_up"
            for below, sent in zip(
                fold.args[: 2 * detail_of(fold) : 2], fold.args[1::2], strict=False
            )
        }
        self._slots = {below: memory.new(field_word(tree, "slots")) for below in self._sent}
        self.scalars = list(dict.fromkeys(arg for _, arg in uses if arg.size is None))
        self.reductions = [node for node in self._nodes if node.op == "reduce"]

    def _postpone(self) -> None:
        """Compute each value by action just when it is needed, so that few must be set aside."""
        needed: dict[Node, int] = {}
        for node in reversed(self._nodes):
            if not (node.op in _TOTALS or self._per_infoset(node)):
                self._phase[node] = needed.get(node, self._phase[node])
            for arg in _operands(node):
                needed[arg] = min(needed.get(arg, self._phases), self._loop_of(node))

    def _loop_of(self, node: Node) -> int:
        return self._phase[node] - (node.op == "over_rows")

    def _per_infoset(self, node: Node) -> bool:
        return node.same_within is not None and node.same_within == self._sweep.tree

    def reduction_at(self, frame: str, part: str, node: Node) -> str:
        code = self._code
        own = code.at(frame, code.let(f"mul i64 {part}, {len(self.reductions)}"))
        return code.at(own, len(self.scalars) + self.reductions.index(node))

    def write(self) -> None:
        code, sweep = self._code, self._sweep
        code.lanes = self._lanes
        self._numbers = {
            node: code.in_each_lane(code.item("%frame", k)) for k, node in enumerate(self.scalars)
        }
        self._totals = {
            node: code.variable(code.of(), code.spread(NEUTRAL[detail_of(node)]))
            for node in self.reductions
        }
        if sweep.tree is None:
            self._write_flat()
        else:
            self._walk = WalkText(code, sweep.tree, self._style)
            for width in self._walk.runs(bool(sweep.upward)):
                with self._walk.infosets() as first:
                    self._write_infosets(first, width) if width else self._write_relay()
        code.lanes = 1
        for node in self.reductions:
            result = code.item(self._totals[node], 0)
            for lane in range(1, self._lanes):
                result = code.compute(detail_of(node), result, code.item(self._totals[node], lane))
            code.store(result, self.reduction_at("%frame", "%part", node))

    def _write_flat(self) -> None:
        code, start = self._code, "0"
        count = code.word(self._sweep.size, "i64")
        if self._style.in_parts:
            parts, length = (code.word(self._sweep.size + k, "i64") for k in (1, 2))
            start = code.let(f"mul i64 %part, {length}")
            rest = code.let(f"sub i64 {count}, {start}")
            count = code.choose(code.let(f"icmp eq i64 %part, {parts}"), rest, length, "i64")
        for entries in code.cases(count, [0]):
            if entries:
                with code.count_to(count, self._lanes) as done:
                    code.limit_lanes(code.let(f"sub i64 {count}, {done}"))
                    self._values = dict(self._numbers)
                    self._write_phases(code.let(f"add i64 {start}, {done}"), "0", 1)

    def _write_infosets(self, first: str, width: int | str) -> None:
        self._values = dict(self._numbers)
        self._write_phases(first, self._walk.run.stride, width)
        if self._sent:
            self._walk.send_or_leave(
                [self._parcel(b, self._value(s)) for b, s in self._sent.items()]
            )

    def _write_relay(self) -> None:
        left = {below: self._code.load(self._walk.slot(at)) for below, at in self._slots.items()}
        self._walk.send([self._parcel(below, value) for below, value in left.items()])

    def _parcel(self, below: Node, value: str) -> Parcel:
        return value, *self._sum_arrays(below), self._slots[below]

    def _sum_arrays(self, below: Node) -> tuple[Word, Word | None]:
        return self._sweep.sums[below], self._home[below.args[0]] if below.args else None

    def _write_phases(self, first: str, stride: str, width: int | str) -> None:
        code, self._may_be_root = self._code, self._walk.may_be_root if self._sweep.tree else True
        self._aside_arrays = {
            node: self._walk.own_room(word)
            if isinstance(width, str)
            else code.variable(f"[{width} x {code.of()}]")
            for node, word in self._set_aside.items()
        }
        for phase in range(self._phases):
            self._at = first
            self._write_phase(phase, first, stride, width)
        self._at = first

    def _write_phase(self, phase: int, first: str, stride: str, width: int | str) -> None:
        code, in_loop = self._code, []
        for node in self._nodes:
            if self._loop_of(node) == phase:
                if node.op in _TOTALS or not self._per_infoset(node):
                    in_loop.append(node)
                else:
                    self._values[node] = self._compute(node)
        stores = [(node, word) for at, node, word in self._stores if at == phase]
        if not self._may_be_root:
            stores = [(node, word) for node, word in stores if node not in self._sweep.only_at_root]
        if not (in_loop or stores):
            return
        by_infoset = [node for node in in_loop if node.op == "over_rows"]
        for node in by_infoset:
            start = code.spread(NEUTRAL.get(detail_of(node), "0.0"))
            self._totals[node] = code.variable(code.of(), start)
        outside = self._values
        for self._action in code.each_of(width):
            self._values = dict(outside)
            self._at = code.let(f"add i64 {first}, {code.let(f'mul i64 {self._action}, {stride}')}")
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
        return self._code.at(self._aside_arrays[node], self._action, self._code.of())

    def _value(self, node: Node) -> str:
        code = self._code
        if node not in self._values:
            if node in self._phase:
                self._values[node] = code.load(self._aside(node), masked=False)
            else:
                self._values[node] = code.load(code.at(code.word(self._home[node]), self._at))
        return self._values[node]

    def _accumulate(self, node: Node) -> None:
        code, how, value = self._code, detail_of(node), self._value(node.args[0])
        so_far = code.load(self._totals[node], masked=False)
        if how == "first":
            total = code.choose(code.let(f"icmp eq i64 {self._action}, 0"), value, so_far)
        else:
            value = code.where_active(value, NEUTRAL[how]) if node.op == "reduce" else value
            total = code.compute(how, so_far, value)
        code.store(total, self._totals[node], masked=False)

    def _compute(self, node: Node) -> str:
        code = self._code
        if node.op == "below":
            return self._walk.received(self._at, *self._sum_arrays(node))
        if node.op == "above":
            (fold,) = (f for f in self._sweep.nodes if f.op == "fold_down" and f.args[0] is node)
            return self._walk.at_parents(code.word(self._home[fold.args[1]]))
        if node.op == "parent":
            return self._walk.at_parents(code.word(self._home[node.args[0]]))
        if node.op == "gather":
            indices = code.at(code.word(detail_of(node)), self._at, "i32")
            return code.gather(code.word(self._home[node.args[0]]), indices)
        if node.op == "is_root":
            if not self._may_be_root:
                return "zeroinitializer"
            return code.as_number(
                code.compare_lane_numbers("eq", code.let(f"sub i64 0, {self._at}"))
            )
        return code.compute(node.op, *map(self._value, _operands(node)))
