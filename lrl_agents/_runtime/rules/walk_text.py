"""Writes the LLVM code that follows a `Walk`, and passes values between infosets and parents."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lrl_agents._runtime.rules.graph import Style, Word
from lrl_agents._runtime.rules.llvm_text import FunctionText
from lrl_agents._runtime.rules.walk import ADJACENT, LISTED, SHARED, Run, Walk

_COMMON_WIDTHS, _MOST_UNROLLED = (1, 2, 3), 10
"""Infosets with so few actions get code without loops, which keeps everything in registers."""

Parcel = tuple[str, Word, Word | None, Word]
"""A value to send up; the arrays of the sums and of what they start from; that of the slots."""


def field_word(tree: Word, name: str) -> Word:
    return tree + Walk._fields.index(name)


class WalkText:
    def __init__(self, code: FunctionText, tree: Word, style: Style) -> None:
        self._code, self._tree, self._style = code, tree, style

    def _field(self, name: str, kind: str = "ptr") -> str:
        return self._code.word(field_word(self._tree, name), kind)

    def runs(self, upward: bool) -> Iterator[int | str]:
        """Gives the width of each of the part's runs, and sets `run` and `may_be_root`."""
        if actions := self._style.actions:
            root, choice = Run(0, 1, 1, 1, LISTED, 1, 0, 1), Run(1, 1, 1, actions, LISTED, 0, 1, 0)
            for run in (choice, root) if upward else (root, choice):
                self.run, self.may_be_root = Run(*map(str, run)), run is root
                yield run.width if run.width <= _MOST_UNROLLED else self.run.width
            return
        code, order = self._code, "upward" if upward else "downward"
        known = (0,) * (self._style.in_parts and upward) + _COMMON_WIDTHS * (code.lanes > 1)
        starts = code.at(self._field(f"{order}_starts"), "%part", "i64")
        with code.count_to(
            code.fixed(starts, 1, "i64"), start=code.fixed(starts, 0, "i64")
        ) as index:
            row = code.at(self._field(order), index, f"[{len(Run._fields)} x i32]")
            self.run = Run(*(code.index(row, k) for k in range(len(Run._fields))))
            for width in code.cases(self.run.width, known):
                self.may_be_root = width == 1 or 1 not in known
                yield width

    @contextmanager
    def infosets(self) -> Iterator[str]:
        """A loop over the run's infosets, a vector at a time. It gives their first entry."""
        code, run = self._code, self.run
        with code.count_to(run.length, code.lanes) as self._done:
            code.limit_lanes(code.let(f"sub i64 {run.length}, {self._done}"))
            yield self._from(run.start)

    def _from(self, start: str) -> str:
        return self._code.let(f"add i64 {start}, {self._done}")

    def slot(self, slots: Word) -> str:
        return self._code.at(self._code.word(slots), self._from(self.run.slot))

    def own_room(self, array: Word) -> str:
        """This part's share of an array that has a vector for each action of an infoset."""
        code = self._code
        start = code.let(f"mul i64 %part, {self._field('room', 'i64')}")
        return code.at(code.word(array), start, code.of())

    def _kinds(self) -> Iterator[int | str]:
        return self._code.cases(self.run.kind, (ADJACENT, SHARED) * (self._code.lanes > 1))

    def _listed(self) -> str:
        return self._code.at(self._field("listed"), self._from(self.run.parent), "i32")

    def at_parents(self, array: str) -> str:
        code = self._code
        found = code.variable(code.of())
        for kind in self._kinds():
            if kind == ADJACENT:
                value = code.load(code.at(array, self._from(self.run.parent)))
            elif kind == SHARED:
                value = code.spread(code.item(array, self.run.parent))
            else:
                value = code.gather(array, self._listed())
            code.store(value, found, masked=False)
        return code.load(found, masked=False)

    def received(self, at: str, sums: Word, start: Word | None) -> str:
        """The sums at these entries. Where nothing is sent, `sums` is never touched."""
        code = self._code
        rest = "zeroinitializer" if start is None else code.load(code.at(code.word(start), at))
        if self._style.actions:
            return code.load(code.at(code.word(sums), at)) if self.may_be_root else rest
        byte = code.at(self._field("has_children"), code.let(f"lshr i64 {at}, 3"), "i8")
        bits = code.let(f"load i16, ptr {byte}, align 1, !invariant.load !{{}}")
        bits = code.let(f"zext i16 {bits} to i64")
        bits = code.let(f"lshr i64 {bits}, {code.let(f'and i64 {at}, 7')}")
        bits = code.let(f"trunc i64 {bits} to i{code.lanes}")
        some = code.let(f"icmp ne i{code.lanes} {bits}, 0")
        address = code.choose(some, code.at(code.word(sums), at), code.zeros(), "ptr")
        return code.where_bits(bits, code.load(address), rest)

    def send_or_leave(self, parcels: Sequence[Parcel]) -> None:
        code = self._code
        for waits in code.cases(self.run.slot, [0]):
            if waits:
                for value, *_, slots in parcels:
                    code.store(value, self.slot(slots))
            else:
                self.send(parcels)

    def send(self, parcels: Sequence[Parcel]) -> None:
        ways = {ADJACENT: self._to_adjacent, SHARED: self._to_shared}
        for kind in self._kinds():
            (ways[kind] if isinstance(kind, int) else self._to_listed)(parcels)

    def _so_far(self, opens: str, at: str, sums: Word, start: Word | None) -> str:
        """The address of the sums to add to. The first to send starts them."""
        code = self._code
        fresh = code.zeros() if start is None else code.at(code.word(start), at)
        return code.choose(opens, fresh, code.at(code.word(sums), at), "ptr")

    def _to_adjacent(self, parcels: Sequence[Parcel]) -> None:
        code, at = self._code, self._from(self.run.parent)
        opens = code.let(f"icmp ne i64 {self.run.opens}, 0")
        for value, sums, start, _ in parcels:
            total = code.compute("add", code.load(self._so_far(opens, at, sums, start)), value)
            code.store(total, code.at(code.word(sums), at))

    def _to_shared(self, parcels: Sequence[Parcel]) -> None:
        code, at = self._code, self.run.parent
        opens = code.let(f"icmp ugt i64 {self.run.opens}, {self._done}")
        for value, sums, start, _ in parcels:
            total = code.item(self._so_far(opens, at, sums, start), 0)
            terms = code.of(), code.where_active(value, "-0.0")  # They are added in order.
            function = f"llvm.vector.reduce.fadd.v{code.lanes}f64"
            total = code.call("double", function, ("double", total), terms)
            code.put(total, code.at(code.word(sums), at))

    def _to_listed(self, parcels: Sequence[Parcel]) -> None:
        code, listed = self._code, self._listed()
        flags = code.at(self._field("listed_opens"), self._from(self.run.parent), "i8")
        arrays = [code.by_lane(value) for value, *_ in parcels]
        for lane in code.each_of(code.active if code.lanes > 1 else 1):  # They may share a parent.
            at, opens = code.index(listed, lane), code.fixed(flags, lane, "i8")
            opens = code.let(f"icmp ne i8 {opens}, 0")
            for lanes, (_, sums, start, _) in zip(arrays, parcels, strict=True):
                total = code.item(self._so_far(opens, at, sums, start), 0)
                total = code.let(f"fadd {code.cell} {total}, {code.item(lanes, lane)}")
                code.put(total, code.at(code.word(sums), at))
