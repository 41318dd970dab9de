import psutil
import pytest

from lrl_agents._support import machine
from support import fake_control_groups


@pytest.mark.parametrize(
    ("groups", "files", "room"),
    [
        ("0::/", {"memory.max": "max"}, []),
        ("0::/", {"memory.max": "900\n"}, [900]),
        (
            "0::/job/step",
            {
                "job/memory.max": "900",
                "job/memory.current": "700",
                "job/memory.stat": "anon 400\nactive_file 100\ninactive_file 200\n",
            },
            [500],
        ),
        (
            "4:memory:/pod",
            {
                "memory/memory.limit_in_bytes": "900",
                "memory/memory.usage_in_bytes": "700",
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 50\n",
            },
            [250],
        ),
    ],
)
def test_a_containers_limit_counts_less_what_is_in_use(groups, files, room, tmp_path, monkeypatch):
    fake_control_groups(tmp_path, groups, files)
    assert list(machine._room_in_groups(tmp_path)) == room
    monkeypatch.setattr(machine, "_room_in_groups", lambda: room)
    assert 0 < machine.memory_at_hand() <= min([*room, psutil.virtual_memory().total])
