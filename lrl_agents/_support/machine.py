"""What this process may use of the machine, which a scheduler or a container often limits."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lrl_agents.errors import InputError

# By version of control groups: the limit, the use, and the part of that use which is file cache.
_MEMORY_FILES = [
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file", "total_inactive_file"),
    ("memory.max", "memory.current", "active_file", "inactive_file"),
]


def control_groups(root: Path = Path("/")) -> Iterator[tuple[Path, bool]]:
    """The folders of this process's Linux control groups and those above, and which are v2."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            for path in (own := Path(group.lstrip("/")), *own.parents):
                yield root / "sys/fs/cgroup" / controllers / path, not controllers


def _room_in_groups(root: Path = Path("/")) -> Iterator[int]:
    for folder, unified in control_groups(root):
        limit, used, *cached = _MEMORY_FILES[unified]
        with suppress(OSError, ValueError):  # No limit reads "max".
            room = int((folder / limit).read_text())
            with suppress(OSError):  # Some sandboxes show only the limit.
                room -= int((folder / used).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                room += sum(int(counts.get(name, 0)) for name in cached)
            yield max(room, 0)


def memory_at_hand() -> int:
    """The bytes that this process could still take without swapping, or being killed."""
    import psutil

    return min([psutil.virtual_memory().available, *_room_in_groups()])


def require_memory(name: str, size: int) -> None:
    if size > 2**27 and size > (at_hand := memory_at_hand()):
        raise InputError(
            f"{name} is too large: it needs about {min(size, 10**24) / 1e9:,.1f} GB of memory, and "
            f"{at_hand / 1e9:,.1f} GB are free."
        )
