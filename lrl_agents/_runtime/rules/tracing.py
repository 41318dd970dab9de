"""The back end that computes nothing, and records a function's operations in a `Graph`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from lrl_agents._runtime.routine import Routine
from lrl_agents._runtime.rules.graph import Block, Graph, Node, Shape, Word
from lrl_agents._runtime.rules.nested import leaves, with_leaves
from lrl_agents._runtime.rules.traced import ELEMENTWISE, Traced, is_condition, mistake
from lrl_agents._runtime.rules.vocabulary import Groups, Local, Value

_MOST_REPEATED = 12


def difference(before: Mapping[str, Value], after: Mapping[str, Value]) -> str | None:
    """How a state's leaves fail to keep their names and shapes, if they do."""
    if before.keys() != after.keys():
        return f"the fields {list(before)} became {list(after)}"
    for name, leaf in before.items():
        if after[name] is None or np.shape(leaf) != np.shape(after[name]):
            found = None if after[name] is None else f"one of shape {np.shape(after[name])}"
            return f"{name or 'it'} had the shape {np.shape(leaf)}, and became {found}"
    return None


def _follows_one_vector(node: Node) -> bool:
    """Whether a few elementwise steps lead to it from one vector that is not an old state."""
    steps, sources = [node], set()
    for step in steps:
        if step.op not in ELEMENTWISE and step.op != "where":
            sources.add(step)
        elif len(steps) <= _MOST_REPEATED:
            steps += [arg for arg in step.args if arg.size is not None]
        else:
            return False
    return len(sources) == 1 and not any(s is node or s.op in ("state", "carried") for s in sources)


class Tracer:
    def __init__(self, games: int = 1) -> None:
        self.graph = Graph(games)
        self._going: Value = None
        """In a batch, which games are still in the loop that is being traced."""
        self._block = 0
        self._fold: Any = None
        self._tree: Word | None = None
        """That of the fold in progress."""

    def _add(self, op: str, *args: Node, **fields: Any) -> Node:
        return self.graph.add(self._block, op, args, **fields)

    def _traced(self, node: Node) -> Traced:
        if node.size is None:
            return Traced(self, node, ())
        return Traced(self, node, self.graph.shapes[node.size], self._fold)

    def array(self, word: Word, shape: Shape, writable: bool) -> Traced:
        """A stand-in for the array whose address will be in `word`."""
        op = "state" if writable else "read"
        return self._traced(self._add(op, size=self.graph.size(shape), detail=word))

    def node(self, value: Value) -> Node:
        """The node of a stand-in or a constant, for use in the block that is being traced."""
        if isinstance(value, Traced):
            if value.backend is not self:
                raise mistake(
                    "This value is left from another call. A rule keeps all in its state."
                )
            if value.shape and value.fold is not self._fold:
                raise mistake("A fold's function can use only its own arguments, and numbers.")
            return self._visible(value.value, self._block)
        if np.asarray(value).dtype.kind not in "biuf":
            raise mistake(f"A rule computes with numbers and vectors, and not with {value!r}.")
        if np.ndim(value) == 0:
            return self._add("number", detail=self.graph.number(float(value)))
        if self._fold is not None:
            raise mistake("A fold's function can use only its own arguments, and numbers.")
        constant = np.array(value, dtype=np.float64, order="C")
        by_game = np.repeat(constant, self.graph.games) if self.graph.games > 1 else constant
        return self.array(self.graph.address(by_game), constant.shape, False).value

    def _visible(self, node: Node, block: int) -> Node:
        if node.block == block:
            return node
        if block == 0:
            raise mistake("A value has left `when` or `while_loop` other than through the state.")
        body = self.graph.blocks[block]
        if body.is_rare and _follows_one_vector(node):  # Or it would be stored in every round.
            args = tuple(self._visible(arg, block) for arg in node.args)
            return self.graph.add(block, node.op, args, node.size, None, None, node.same_within)
        source = self._visible(node, body.parent)
        if source not in body.outer:
            body.outer[source] = self.graph.add(block, "outer", (), node.size, len(body.outer))
        return body.outer[source]

    def own_node(self, value: Value) -> Node:
        """A new node for `value`, which can be given memory of its own."""
        return self._elementwise("same", [self.node(value)])

    def _elementwise(self, op: str, args: Sequence[Node]) -> Node:
        vectors = [arg for arg in args if arg.size is not None]
        size, within = (vectors[0].size, vectors[0].same_within) if vectors else (None, None)
        for arg in vectors[1:]:
            if arg.size != size:
                shapes = " and ".join(str(self.graph.shapes[each.size or 0]) for each in vectors)
                raise mistake(f"Vectors of the shapes {shapes} cannot be combined.")
            within = within if arg.same_within == within else None
        return self.graph.add(self._block, op, tuple(args), size, None, None, within)

    def elementwise(self, op: str, values: Sequence[Value]) -> Traced:
        if op in ("multiply", "divide") and isinstance(values[1], int | float) and values[1] == 1:
            return self._traced(self.node(values[0]))
        return self._traced(self._elementwise(op, [self.node(value) for value in values]))

    def _per_infoset(self, op: str, size: Word | None, *args: Node, how: Hashable = None) -> Node:
        return self._add(op, *args, size=size, detail=how, tree=self._tree, same_within=self._tree)

    def reduce(self, how: str, value: Traced) -> Traced:
        node = self.node(value)
        if how == "first" and node.same_within == self._tree:
            return value.copy()
        if self._fold is None:
            return self._traced(self._add("reduce", node, detail=how))
        return self._traced(self._per_infoset("over_rows", node.size, node, how=how))

    def take(self, value: Traced, positions: Any) -> Traced:
        graph, node = self.graph, self.node(value)
        if np.ndim(positions) == 0:
            return self._traced(
                self._add("entry", node, detail=int(positions) and graph.word(int(positions)))
            )
        size, where = graph.size(positions.shape), graph.indices(positions.ravel())
        return self._traced(self._add("gather", node, size=size, detail=where))

    def _vectors(self, tree: Groups, values: Sequence[Value]) -> list[Node]:
        if self._fold is not None:
            raise mistake("A fold's function cannot start another pass over the tree.")
        for value in values:
            if np.shape(value) != (tree.size,):
                raise mistake(
                    f"A pass takes vectors of shape ({tree.size},), not {np.shape(value)}."
                )
        self._tree = self.graph.tree(tree)
        return [self.node(value) for value in values]

    def _apply(self, local: Local, blocks: Sequence[Node]) -> dict[str, Node]:
        """The nodes of what `local` returns, by their places in its result."""
        self._fold = object()
        results = leaves(local(*map(self._traced, blocks)))
        nodes = {place: self.node(value) for place, value in results.items()}
        self._fold = None
        if any(node.size is None for node in nodes.values()):
            raise mistake("A fold's function must return values made from its arguments.")
        return nodes

    def _after(self, fold: Node, node: Node) -> Traced:
        size, within = node.size, node.same_within
        return self._traced(self._add("same", node, fold, size=size, same_within=within))

    def fold_up(
        self, tree: Groups, local: Local, totals: Sequence[Value], vectors: Sequence[Value]
    ) -> list[Value]:
        starts, others = self._vectors(tree, totals), self._vectors(tree, vectors)
        size, belows, blocks = self.graph.size((tree.size,)), [], []
        for start in starts:
            # A sum that starts from a computed vector would have to wait for a sweep of its own.
            in_memory = start.op == "read"
            belows.append(self._add("below", *[start] * in_memory, size=size, tree=self._tree))
            blocks.append(
                belows[-1] if in_memory else self._elementwise("add", [start, belows[-1]])
            )
        results = self._apply(local, blocks + others)
        sent, kept = ([n for at, n in results.items() if at.startswith(k)] for k in ("0.", "1."))
        if len(sent) != len(belows) or any(each.same_within is None for each in sent) or not kept:
            raise mistake(
                "fold_up's function must return a pair: one value an infoset to send up, such as "
                "a sum over axis 0, and the values to keep."
            )
        pairs = [node for pair in zip(belows, sent, strict=True) for node in pair]
        fold = self._add("fold_up", *pairs, *kept, size=size, detail=len(sent), tree=self._tree)
        return [self._after(fold, node) for node in kept]

    def fold_down(self, tree: Groups, local: Local, root: Value, vectors: Sequence[Value]) -> Value:
        others, size = self._vectors(tree, vectors), self.graph.size((tree.size,))
        above = self._per_infoset("above", size)
        result = self._at_root(self.node(root), self._one(self._apply(local, [above, *others])))
        return self._after(
            self._add("fold_down", above, result, size=size, tree=self._tree), result
        )

    def by_infoset(self, tree: Groups, local: Local, vectors: Sequence[Value]) -> Value:
        return self._traced(self._one(self._apply(local, self._vectors(tree, vectors))))

    def _one(self, results: dict[str, Node]) -> Node:
        if "" not in results:
            raise mistake("This fold's function must return one value.")
        return results[""]

    def at_parent(self, tree: Groups, vector: Value) -> Value:
        (node,) = self._vectors(tree, [vector])
        result = self._traced(self._per_infoset("parent", node.size, node))
        result.is_condition = is_condition(vector)
        return result

    def _at_root(self, root: Node, rest: Node) -> Node:
        is_root = self._add("is_root", size=rest.size)
        return self._elementwise("where", [is_root, root, rest])

    def at_root(self, root: Value, rest: Value) -> Value:
        return self._traced(self._at_root(self.node(root), self.node(rest)))

    def _results(self, op: str, args: Sequence[Node], count: int, detail: int) -> list[Traced]:
        step = self._add(op, *args, detail=detail)
        nodes = [self._add("result", step, size=args[k].size, detail=k) for k in range(count)]
        return [self._traced(node) for node in nodes]

    def repeat(
        self, go: Value, body: Callable[[Any], tuple[Value, Any]], state: Any, once: bool
    ) -> Any:
        if np.ndim(go) or self._fold is not None:
            raise mistake("A loop's condition must be one number, outside any fold.")
        going = self._going
        before = leaves((go if going is None else np.logical_and(going, go), state))
        carried = [self.own_node(value) for value in before.values()]
        outside, self._block = self._block, len(self.graph.blocks)
        self.graph.blocks.append(block := Block(outside, once))
        inputs = [self._add("carried", size=node.size, detail=k) for k, node in enumerate(carried)]
        inside = with_leaves((go, state), dict(zip(before, map(self._traced, inputs), strict=True)))
        self._going = inside[0] if self.graph.games > 1 else None
        after = leaves(body(inside[1]))
        if problem := difference(before, after):
            raise mistake(f"The state must keep its form through a loop, but {problem}.")
        for k, name in enumerate(before):
            node = self.node(after[name])
            if self._going is not None and node is not inputs[k]:  # The other games wait.
                node = self._elementwise("where", [inputs[0], node, inputs[k]])
            block.outputs[k] = self._elementwise("same", [node])
        number, self._block, self._going = self._block, outside, going
        results = self._results("loop", [*carried, *block.outer], len(carried), number)
        return with_leaves((go, state), dict(zip(before, results, strict=True)))[1]

    def in_place(self, bind: Callable[..., Routine], values: Sequence[Value]) -> list[Traced]:
        handle = self.graph.word()
        self.graph.binders[handle] = bind
        return self._results("call", [*map(self.own_node, values)], len(values), handle)

    def require(self, holds: Value, status: int) -> None:
        holds = holds if self._going is None else np.logical_or(self._going == 0, holds)
        self._add("require", self.node(holds), detail=self.graph.word(status))
