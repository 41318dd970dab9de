"""Fuses a graph's operations into few sweeps over memory, and finds the arrays that they need.

An operation joins the earliest sweep in which its arguments are known. A value stays in registers
unless a later sweep needs it, and new state overwrites the old as soon as nothing more reads that.
What must be stored meanwhile goes into an array whose own value is dead, if there is one.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

from lrl_agents._runtime.rules.graph import Graph, Node, Word
from lrl_agents._runtime.rules.memory import Memory, Vacancy
from lrl_agents.errors import InputError

INDEXING = ("entry", "gather", "parent")
"""These read other entries than their own, so they wait until all of their argument is stored."""
_CHEAP = ("same", "add", "subtract", "multiply", "negative", "absolute", "maximum", "minimum")
_DIRECTIONS = {"fold_up": True, "fold_down": False}


@dataclass(eq=False)
class Sweep:
    size: Word
    tree: Word | None = None
    upward: bool | None = None
    nodes: list[Node] = field(default_factory=list)
    stores: list[tuple[Node, Word]] = field(default_factory=list)
    sums: dict[Node, Word] = field(default_factory=dict)
    """The array in which each `below` is added up."""
    only_at_root: set[Node] = field(default_factory=set)
    """Those of the stored nodes of which nothing but entry 0 is read."""


class Schedule:
    """One block's `steps`. The scalars that become known by step `k` are computed before it."""

    def __init__(
        self, graph: Graph, memory: Memory, block: int = 0, carried: list[Word] | None = None
    ) -> None:
        self._graph, self._memory = graph, memory
        self.steps: list[Sweep | Node] = []
        self.known_by: dict[Node, int] = {}
        """The first step that can use each node. A vector is computed in that very step."""
        self.home: dict[Node, Word] = {}
        """The array from which later steps read a node."""
        self.carried: dict[Node, list[Word]] = {}
        self.bodies: dict[Node, Schedule] = {}
        own = graph.blocks[block]
        self.outputs = {carried[at] if carried else at: node for at, node in own.outputs.items()}
        self.nodes = _needed(own.nodes, [*self.outputs.values()])
        self._users: dict[Node, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for arg in node.args:
                self._users[arg].append(node)
        self._vacancies: list[Vacancy] = []
        self._filled_at: dict[Word, int] = {}
        """For the working array of each vector that a loop carries, the step that stores it."""
        self._given = carried or []
        self._last_read: dict[Word, int] = {}
        self._may_overwrite: set[Node] = set()

    def plan(self, outer: list[Word | None], spare: list[Vacancy]) -> "Schedule":
        """A loop's body gets the array of each vector that it takes from outside, and spares."""
        self._vacancies += spare
        for node in self.nodes:
            if node.op in ("read", "state", "carried", "outer"):
                self._admit(node, outer)
            elif node.op in ("loop", "call"):
                self._add_barrier(node)
            elif node.op == "result":
                self.known_by[node] = self.known_by[node.args[0]] + 1
                self.home[node] = self.carried[node.args[0]][_place(node)]
                self._may_overwrite.add(node)
            elif node.op in _DIRECTIONS:
                self._compute(node)
            elif node.op == "reduce":
                step = self._compute(node.args[0], also=node)
                self.known_by[node] = step + 1
            elif node.op == "entry":
                self.known_by[node] = self._stored_by(node.args[0])
                self._read(node.args[0], self.known_by[node])
            elif node.op in INDEXING:
                self._stored_by(node.args[0])
            elif node.size is None:
                self.known_by[node] = max([0, *(self.known_by[arg] for arg in node.args)])
        self._store_outputs()
        for sweep in self.steps:
            if isinstance(sweep, Sweep):
                self._recompute(sweep)
        self._keep_for_later_steps()
        return self

    def _admit(self, node: Node, outer: list[Word | None]) -> None:
        self.known_by[node], at = 0, _place(node)
        word = outer[at] if node.op == "outer" else self._given[at] if node.op == "carried" else at
        if word is not None:
            self.home[node] = word
        if node.op in ("state", "carried"):
            self._may_overwrite.add(node)

    def _read(self, node: Node, step: int) -> None:
        """Note that an array that holds `node` already can be overwritten only from `step` on."""
        if node in self.home:
            word = self.home[node]
            self._last_read[word] = max(self._last_read.get(word, 0), step)

    def _stored_by(self, node: Node) -> int:
        return self.known_by[node] if node in self.home else self._compute(node) + 1

    def _sweep(self, earliest: int, size: Word, tree: Word | None, upward: bool | None) -> int:
        for index, step in enumerate(self.steps[earliest:], earliest):
            if (
                isinstance(step, Sweep)
                and step.size == size
                and (None in (tree, step.tree) or tree == step.tree)
                and (None in (upward, step.upward) or upward == step.upward)
            ):
                step.tree = step.tree or tree
                step.upward = step.upward if upward is None else upward
                return index
        self.steps.append(Sweep(size, tree, upward))
        return len(self.steps) - 1

    def _compute(self, root: Node, also: Node | None = None) -> int:
        """Put `root`, and whatever it needs that has no step yet, in one sweep. Returns which."""
        pending, waiting = set(), [root]
        while waiting:
            if (node := waiting.pop()) not in self.known_by and node not in pending:
                pending.add(node)
                waiting += node.args
        nodes = sorted(pending, key=lambda node: node.index)
        trees = {node.tree for node in nodes} - {None}
        if len(trees) > 1:
            raise InputError("A compiled rule cannot mix the passes of two trees in one vector.")
        earliest = [self.known_by.get(root, 0)]
        for node in nodes:
            settled = self._stored_by if node.op in INDEXING else self.known_by.get
            earliest += [settled(arg) or 0 for arg in node.args]
        if not nodes and also is None:
            return earliest[0]
        assert root.size is not None
        tree = next(iter(trees), None)
        index = self._sweep(
            max(earliest), root.size, tree, _DIRECTIONS.get(root.op) if nodes else None
        )
        sweep = self.steps[index]
        assert isinstance(sweep, Sweep)
        for node in [*nodes, also] if also else nodes:
            sweep.nodes.append(node)
            self.known_by[node] = index
            for arg in node.args:
                self._read(arg, index + (node.op in INDEXING))
        return index

    def _store(self, node: Node, word: Word, earliest: int = 0) -> int:
        assert node.size is not None
        index = self._sweep(max(earliest, self._compute(node)), node.size, None, None)
        sweep = self.steps[index]
        assert isinstance(sweep, Sweep)
        sweep.stores.append((node, word))
        return index

    def _add_barrier(self, node: Node) -> None:
        count = len(self._graph.blocks[_place(node)].outputs if node.op == "loop" else node.args)
        words = self.carried[node] = []
        for outer in node.args[count:]:
            if outer.size is not None:
                self._stored_by(outer)
        for own in node.args[:count]:
            source = own.args[0]
            others = [user for user in self._users[source] if user is not own]
            is_dead = own.size is not None and all(user in self.known_by for user in others)
            if node.op == "loop" and source in self._may_overwrite and is_dead:
                words.append(self.home[source])
                continue
            words.append(self._memory.new(own.size))
            if own.size is not None:
                step = self._store(own, words[-1])
                if node.op == "loop":
                    self._filled_at[words[-1]] = step
        self.known_by[node] = len(self.steps)
        self.steps.append(node)
        for outer in node.args[count:]:
            self._read(outer, len(self.steps))
        self._last_read.update(dict.fromkeys(words, len(self.steps)))
        if node.op == "call":
            self._memory.calls[_place(node)] = words

    def _store_outputs(self) -> None:
        changed = {
            word: node
            for word, node in self.outputs.items()
            if node.size is not None and self.home.get(node.args[0]) != word
        }
        # A failure must leave the results as they were. The state is spoiled anyway.
        usable = {self.home[n] for n in self._may_overwrite} if self._graph.can_fail else {*changed}
        carried = {
            word: node
            for word, node in changed.items()
            if word in usable and self.home.get(node.args[0]) in self._filled_at
        }
        for word, node in changed.items():
            if word not in carried:
                self._compute(node)
        for word, node in carried.items():
            working = self.home[node.args[0]]
            if self._last_read.get(word, 0) <= self._filled_at.get(working, -1):
                span = self._last_read.get(word, -1), self._filled_at[working]
                self._vacancies.append(Vacancy(word, node.size, *span))
                self._move(working, word)
                del changed[word]
        for node in changed.values():
            self._compute(node)
        for word, node in changed.items():
            index = self._store(node, word, self._last_read.get(word, 0))
            if word in usable:
                vacant = self._last_read.get(word, -1)
                self._vacancies.append(Vacancy(word, node.size, vacant, index))
            # Later steps may as well read the value from there.
            while node not in self.home and self.known_by[node] == index:
                self.home[node] = word
                node = node.args[0] if node.op == "same" else node

    def _move(self, working: Word, word: Word) -> None:
        """Let a carried vector live all along in the array that it ends in."""
        self._memory.drop(working)
        sweep = self.steps[self._filled_at.pop(working)]
        assert isinstance(sweep, Sweep)
        sweep.stores = [(node, word if at == working else at) for node, at in sweep.stores]
        self.home |= {node: word for node, at in self.home.items() if at == working}
        for words in self.carried.values():
            words[:] = [word if at == working else at for at in words]

    def _recompute(self, sweep: Sweep) -> None:
        """Repeat an earlier sweep's cheap step, if this one has all its arguments anyway."""
        at_hand = {arg for n in sweep.nodes if n.op not in (*INDEXING, "below") for arg in n.args}

        def repeated(node: Node) -> set[Node] | None:
            if node.op not in _CHEAP or node.size is None or node in self.home:
                return None
            found: set[Node] | None = {node}
            for arg in node.args:
                if found and arg.size is not None and arg not in at_hand:
                    found = (more := repeated(arg)) and found | more
            return found

        own, wanted = set(sweep.nodes), at_hand | {node for node, _ in sweep.stores}
        own = own.union(*(repeated(node) or () for node in wanted - own))
        sweep.nodes = sorted(own, key=lambda node: node.index)

    def _later_reads(self) -> list[tuple[Node, int]]:
        """The vectors read from memory, each with the first step that may overwrite it."""
        uses = []
        for index, step in enumerate(self.steps):
            if isinstance(step, Node):
                uses += [(arg, index + 1) for arg in step.args[len(self.carried[step]) :]]
                continue
            own = set(step.nodes)
            reads = [
                (arg, index + (node.op in (*INDEXING, "fold_up")))
                for node in step.nodes
                for arg in node.args
                if arg.op not in _DIRECTIONS
            ]
            reads += [(node, index + 1) for node, _ in step.stores]
            uses += [(node, until) for node, until in reads if node not in own]
            uses += [(node.args[1], index + 1) for node in step.nodes if node.op == "fold_down"]
        return uses

    def _keep_for_later_steps(self) -> None:
        borrow = partial(self._memory.borrow, self._vacancies)
        wanted, reads = defaultdict(list), self._later_reads()
        entries = [node for node in self.nodes if node.op == "entry"]
        whole = {node for node, _ in reads} | {node.args[0] for node in entries if node.detail}
        reads += [(node.args[0], self.known_by[node]) for node in entries]
        for node, until in dict(sorted(reads, key=lambda read: read[1])).items():
            if node.size is not None and node not in self.home:
                wanted[self.known_by[node]].append((node, until))
        for index, step in enumerate(self.steps):
            if isinstance(step, Sweep):
                for node in step.nodes:
                    if node.op == "below":  # It is written ahead of the entries at hand.
                        is_tiny = self._graph.styles[step.size].lanes == 1  # There, sharing stalls.
                        own = self._memory.new(node.size) if is_tiny else 0
                        step.sums[node] = own or borrow(node.size, index - 1, index)
                for node, until in wanted[index]:
                    self.home[node] = borrow(node.size, index, until)
                    step.stores.append((node, self.home[node]))
                    step.only_at_root |= {node} - whole
            elif step.op == "loop":
                words = self.carried[step]
                outer = [self.home.get(arg) for arg in step.args[len(words) :]]
                idle = [v for v in self._vacancies if v.start <= index < v.stop]
                body = self.bodies[step] = Schedule(self._graph, self._memory, _place(step), words)
                body.plan(outer, [Vacancy(each.word, each.size) for each in idle])


def _place(node: Node) -> int:
    assert isinstance(node.detail, int)
    return node.detail


def _needed(nodes: list[Node], outputs: list[Node]) -> list[Node]:
    needed = set(outputs)
    for node in reversed(nodes):
        if node in needed or node.op in ("require", "loop"):
            needed.update((node, *node.args))
    return [node for node in nodes if node in needed]
