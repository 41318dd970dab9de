"""Turns a file's names, which may be empty or repeat, into names that tell things apart."""

from collections import Counter
from collections.abc import Sequence


def distinct(
    names: Sequence[str], kind: str = "", numbers: Sequence[int | str] | None = None
) -> list[str]:
    """An empty name becomes its kind and number, and a repeated one gains its number.

    `numbers` must differ from each other. By default they count from 1, as the files do.
    """
    numbered = list(zip(names, numbers or range(1, len(names) + 1), strict=True))
    numbered = [(name if name.strip() else f"{kind} {n}".lstrip(), n) for name, n in numbered]
    uses = Counter(name for name, _ in numbered)
    result = [name if uses[name] == 1 else f"{name} #{n}" for name, n in numbered]
    # The file may itself hold a name like "Bet #2".
    return result if len(set(result)) == len(result) else [f"{name} #{n}" for name, n in numbered]
