import os
import subprocess
import sys

import numpy as np
import psutil
import pyspiel
import pytest

import lrl_agents as lrl
from lrl_agents.interop.openspiel import reader, shared_walk, size
from lrl_agents.interop.openspiel.moves import Chance
from lrl_agents.interop.openspiel.walk import walk, walked_from


def as_data(walked):
    return [walked.form.pack(), [vars(each) for each in walked.infosets], walked.nodes]


def in_three_shares(monkeypatch, game, add_recall=False, max_nodes=10**6):
    """The shared walk, with the branches dealt at random among walkers in this process."""

    def all_shares(game, job, routes, helpers, on_branch):
        owners, shares = np.random.default_rng(0).integers(3, size=len(routes)), []
        for owner in range(3):
            own = np.flatnonzero(owners == owner).tolist()
            monkeypatch.setattr(shared_walk, "_drawn", lambda tickets, own=own: own)
            shares.append(shared_walk._walk_share(game, job, routes, 0, on_branch))
        return shares

    monkeypatch.setattr(shared_walk, "_all_shares", all_shares)
    shared = shared_walk.shared_walk(game, add_recall, max_nodes, Chance(), 1e5, 2, lambda _: None)
    return shared and walked_from(*shared, threads=2)


@pytest.mark.parametrize("branches", [2, 40, 1000])
@pytest.mark.parametrize(
    ("name", "add_recall"),
    [
        ("kuhn_poker(players=3)", False),
        ("goofspiel(num_cards=3,imp_info=True,players=3)", False),
        ("oshi_zumo(coins=5,size=1,min_bid=1)", False),
        ("catch(rows=4,columns=3)", False),
        ("first_sealed_auction(max_value=6)", False),
        ("goofspiel(num_cards=4,points_order=descending)", True),
        ("leduc_poker(action_mapping=True,suit_isomorphism=True)", True),
    ],
)
def test_shares_merge_into_the_serial_walk(name, add_recall, branches, monkeypatch):
    monkeypatch.setattr(shared_walk, "_MOST_BRANCHES", branches)
    game = pyspiel.load_game(name)
    alone = walk(game, add_recall, 10**6, Chance())
    np.testing.assert_equal(as_data(in_three_shares(monkeypatch, game, add_recall)), as_data(alone))


def test_a_fault_is_left_to_the_serial_walk(monkeypatch):
    game = pyspiel.load_game("kuhn_poker")
    assert in_three_shares(monkeypatch, game, max_nodes=58).nodes == 58
    assert in_three_shares(monkeypatch, game, max_nodes=57) is None
    forgetful = pyspiel.load_game("leduc_poker(action_mapping=True,suit_isomorphism=True)")
    for branches in (2, 10, 1000):
        monkeypatch.setattr(shared_walk, "_MOST_BRANCHES", branches)
        assert in_three_shares(monkeypatch, forgetful) is None


@pytest.fixture
def shared(monkeypatch, tmp_path):
    """Makes small games count as large, and lists what each shared walk gave."""
    results, real = [], shared_walk.shared_walk
    monkeypatch.setenv("LRL_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(reader, "NODES_PER_PROCESS", 10)
    monkeypatch.setattr(reader, "available_cores", lambda: 2)
    monkeypatch.setattr(reader, "shared_walk", lambda *a: results.append(real(*a)) or results[-1])
    return results


def test_helpers_give_the_same_game_and_leave_no_process(shared, monkeypatch):
    monkeypatch.setattr(shared_walk, "_drawn", lambda tickets: [])  # The helper gets every branch.
    children = psutil.Process().children()
    game = pyspiel.load_game("kuhn_poker(players=4)")
    lrl.load_game(game)
    alone = walk(game, False, 10**6, Chance())
    np.testing.assert_equal(as_data(walked_from(*shared[0])), as_data(alone))
    assert psutil.Process().children() == children


def test_errors_are_the_same_and_one_thread_is_one_process(shared):
    messages = []
    for threads in (1, None):
        assert not shared
        with pytest.raises(lrl.InputError, match="imperfect recall") as error:
            lrl.train("goofspiel(num_cards=4)", threads=threads)
        messages.append(str(error.value))
    assert shared == [None]
    assert messages[0] == messages[1]


def test_a_script_needs_no_guard_and_a_terminal_gets_a_bar(tmp_path):
    (tmp_path / "script.py").write_text(
        "import lrl_agents as lrl\n"
        "from lrl_agents.interop.openspiel import reader\n"
        "reader.NODES_PER_PROCESS = reader._NODES_FOR_A_BAR = 10\n"
        "print(lrl.load_game('kuhn_poker(players=3)', threads=2).num_players)\n"
    )
    screen, terminal = os.openpty()
    with open(screen, "rb", 0) as shown, open(terminal, "wb") as stderr:
        environment = os.environ | {"LRL_CACHE_DIR": str(tmp_path), "TERM": "xterm"}
        command = [sys.executable, tmp_path / "script.py"]
        assert subprocess.check_output(command, stderr=stderr, env=environment) == b"3\n"
        assert b"Reading the game" in shown.read(4096)


def test_the_default_limit_follows_the_memory(monkeypatch):
    monkeypatch.setattr(size, "memory_at_hand", lambda: 10**9)
    with pytest.raises(lrl.InputError, match=r"2,000,000 nodes \(about \S+e7 nodes\).* \d+ GB"):
        lrl.load_game("kuhn_poker(players=7)")
    monkeypatch.setattr(size, "memory_at_hand", lambda: 0)
    with pytest.raises(lrl.InputError, match="more than 10,000 nodes"):
        lrl.load_game("kuhn_poker(players=5)")
    assert lrl.load_game("kuhn_poker(players=5)", max_nodes=10**6).num_players == 5
