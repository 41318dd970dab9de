"""Writes a schedule as LLVM code: its scalars, its loops, and the calls of its sweeps."""

from collections import defaultdict
from typing import Any

from lrl_agents._runtime.rules.graph import Graph, Node, Word
from lrl_agents._runtime.rules.llvm_text import FunctionText
from lrl_agents._runtime.rules.memory import Memory
from lrl_agents._runtime.rules.schedule import Schedule, Sweep
from lrl_agents._runtime.rules.sweep_text import SweepWriter, detail_of
from lrl_agents._runtime.rules.walk import MOST_PARTS


def emit(graph: Graph) -> tuple[str, Memory]:
    """The graph's LLVM function, and the working arrays that it needs."""
    memory, code = Memory(graph), FunctionText(graph.games)
    _BlockWriter(code, graph, memory, Schedule(graph, memory).plan([], []), []).write()
    return code.text(), memory


class _BlockWriter:
    def __init__(
        self, code: FunctionText, graph: Graph, memory: Memory, plan: Schedule, outer: list[Any]
    ) -> None:
        self.code, self.graph, self.memory, self.plan = code, graph, memory, plan
        self._outer = outer
        self.scalars: dict[Node, str] = {}

    def write(self) -> None:
        plan, due = self.plan, defaultdict(list)
        for node in plan.nodes:
            if node.size is None and node.op not in ("loop", "call", "reduce"):
                due[plan.known_by[node]].append(node)
        for index, step in enumerate([*plan.steps, None]):
            for node in due[index]:
                self.scalars[node] = self._scalar(node)
            if isinstance(step, Sweep):
                self._sweep(step)
            elif step is not None:
                self._loop_or_call(step)
        self._store_scalars(plan.outputs)

    def _store_scalars(self, nodes: dict[Word, Node]) -> None:
        for word, node in nodes.items():
            if node.size is None:
                self.code.store(self.scalars[node], self.code.word(word))

    def _scalar(self, node: Node) -> str:
        code, home, detail = self.code, self.plan.home, detail_of(node)
        if node.op == "number":
            if code.games > 1:  # Cells of constants would crowd the registers.
                return code.spread(f"0x{self.graph.words[detail] % 2**64:016X}")
            return code.word(detail, "double")
        if node.op == "outer":
            return self._outer[detail]
        if node in home:
            return code.load(code.word(home[node]))
        if node.op == "entry":
            return code.item(code.word(home[node.args[0]]), detail and code.word(detail, "i64"))
        values = [self.scalars[arg] for arg in node.args]
        if node.op == "require":
            fails = code.holds_for_any(code.compute("logical_not", *values))
            code.return_if(fails, code.word(detail, "i64"))
            return ""
        return code.compute(node.op, *values)

    def _sweep(self, sweep: Sweep) -> None:
        code, whole = self.code, sweep.tree or sweep.size
        writer = SweepWriter(code, self.graph, self.memory, self.plan.home, sweep)
        with code.function("ptr %words, ptr %frame, i64 %part") as function:
            writer.write()
        in_parts = self.graph.styles[whole].in_parts
        length = len(writer.scalars) + len(writer.reductions) * (1 + MOST_PARTS * in_parts)
        frame = code.variable(f"[{length} x {code.cell}]")
        for place, node in enumerate(writer.scalars):
            code.store(self.scalars[node], code.at(frame, place))
        top = code.word(whole + 1, "i64") if in_parts else "0"
        on_top = f"call void {function}(ptr %words, ptr {frame}, i64 {top})"
        if not sweep.upward:
            code.do(on_top)
        if in_parts:
            job, handle = self.memory.team(whole + 1)
            for place, pointer in enumerate((function, "%words", frame)):
                code.do(f"store ptr {pointer}, ptr {code.at(code.word(job), place, 'ptr')}")
            self._call(handle)
        if sweep.upward:
            code.do(on_top)
        for node in writer.reductions:
            total = code.variable(code.of(), code.load(writer.reduction_at(frame, top, node)))
            for part in code.each_of(top if in_parts else 0):
                more = code.load(writer.reduction_at(frame, str(part), node))
                code.store(code.compute(detail_of(node), code.load(total), more), total)
            self.scalars[node] = code.load(total)

    def _call(self, word: Word) -> None:
        code, handle = self.code, self.code.word(word)
        status = code.let(f"call i64 {code.item(handle, 0, 'ptr')}(ptr {handle})")
        code.return_if(code.let(f"icmp ne i64 {status}, 0"), status)

    def _loop_or_call(self, step: Node) -> None:
        code, words = self.code, self.plan.carried[step]
        self._store_scalars(dict(zip(words, step.args, strict=False)))
        if step.op == "call":
            self._call(detail_of(step))
            return
        outer = [self.scalars.get(arg) for arg in step.args[len(words) :]]
        with code.loop_while(lambda: code.holds_for_any(code.load(code.word(words[0])))):
            _BlockWriter(code, self.graph, self.memory, self.plan.bodies[step], outer).write()
