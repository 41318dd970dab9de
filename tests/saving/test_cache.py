import hashlib
import json
import zlib

import numpy as np
import pyspiel
import pytest

import lrl_agents as lrl
from lrl_agents._support.files import cache_directory
from lrl_agents.interop.openspiel import cache, reader
from lrl_agents.storage.cache import clear_cache, list_cache, move_cache

KERNEL = f"kernels/add_{'0' * 32}.bin"


@pytest.fixture
def walks(tmp_path, monkeypatch):
    """An empty cache, and the list of the games that have been walked since."""
    walked, walk = [], reader.walk
    monkeypatch.setenv("LRL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(reader, "walk", lambda g, *a, **k: walked.append(g) or walk(g, *a, **k))
    return walked


@pytest.mark.parametrize(
    "name", ["kuhn_poker(players=3)", "turn_based_simultaneous_game(game=goofspiel(num_cards=3))"]
)
def test_a_cached_game_is_the_same_game(walks, name):
    first, second = lrl.load_game(name), lrl.load_game(pyspiel.load_game(name))
    assert len(walks) == 1
    assert (second.fingerprint, second.summary()) == (first.fingerprint, first.summary())
    assert second.operator.payoff_range == first.operator.payoff_range
    for ours, theirs in zip(first.openspiel.infosets, second.openspiel.infosets, strict=True):
        np.testing.assert_equal(vars(ours), vars(theirs))


def test_the_key_covers_parameters_recall_and_the_code(walks, monkeypatch):
    sheriff = "sheriff(num_rounds=1,item_value={})".format
    assert len({lrl.load_game(sheriff(v)).fingerprint for v in (2.0, 2.0 + 1e-12)}) == 2
    forgetful = "goofspiel(num_cards=4,points_order=descending)"
    lrl.load_game(forgetful, add_recall=True)
    with pytest.raises(lrl.InputError, match="imperfect recall"):
        lrl.load_game(forgetful)
    walks.clear()
    lrl.load_game("kuhn_poker")
    lrl.load_game("kuhn_poker(players=2)")
    assert len(walks) == 1
    monkeypatch.setattr(cache, "_toolchain", cache._toolchain.__wrapped__)
    monkeypatch.setattr(pyspiel, "__version__", "99")
    lrl.load_game("kuhn_poker")
    read = cache.Path.read_bytes
    monkeypatch.setattr(cache.Path, "read_bytes", lambda p: read(p) + b"#" * (p.name == "walk.py"))
    lrl.load_game("kuhn_poker")
    assert len(walks) == 3


def test_the_limit_on_nodes_holds_for_a_cached_game(walks):
    lrl.load_game("kuhn_poker")
    with pytest.raises(lrl.InputError, match="more than 50 nodes"):
        lrl.load_game("kuhn_poker", max_nodes=50)


def test_a_game_that_can_change_under_its_name_is_never_cached(walks, tmp_path):
    path, seen = tmp_path / "game.txt", set()
    for payoff in (1, 2):
        path.write_text(
            'EFG 2 R "" { "A" "B" } ""\np "" 1 1 "i" { "l" "r" } 0\n'
            f't "" 1 "" {{ {payoff} 0 }}\nt "" 2 "" {{ 0 3 }}\n'
        )
        games = [f"efg_game(filename={path})", f"misere(game=efg_game(filename={path}))"]
        for name in ("matrix_mp", "goofspiel"):
            tables = [[payoff, 0], [0, 5]], [[0, 1], [len(name), 0]]
            impostor = pyspiel.create_matrix_game(name, "", ["a", "b"], ["c", "d"], *tables)
            games += [impostor, pyspiel.convert_to_turn_based(impostor)]
        seen |= {(number, lrl.load_game(each).fingerprint) for number, each in enumerate(games)}
    lrl.load_game("python_kuhn_poker")
    lrl.load_game("misere(game=python_kuhn_poker())")
    assert len(seen) == 2 * len(games)
    assert list_cache() == []


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-8], lambda data: data[:-99] + b"\xff" + data[-98:]],
)
def test_a_damaged_entry_is_rebuilt(walks, damage):
    expected = lrl.load_game("kuhn_poker").fingerprint
    (entry,) = list_cache()
    whole = entry.path.read_bytes()
    entry.path.write_bytes(damage(whole))
    assert list_cache()[0].name == "kuhn_poker (damaged)"
    assert lrl.load_game("kuhn_poker").fingerprint == expected
    assert entry.path.read_bytes() == whole


def test_a_cache_that_cannot_be_written_is_no_error(walks):
    cache_directory().write_text("A file is in the way, which stops even root.")
    assert lrl.load_game("kuhn_poker").num_players == 2
    assert list_cache() == []


def fill():
    lrl.load_game("kuhn_poker")
    strangers = ["notes.txt", "games/chess.bin", "kernels/python3/kernel.json"]
    strangers += [f"games/mine_{'1' * 32}.npz", f"kernels/mine_{'1' * 32}.bin"]
    for name in [KERNEL, *strangers]:
        (cache_directory() / name).parent.mkdir(exist_ok=True, parents=True)
        (cache_directory() / name).write_text("x")
    (cache_directory() / KERNEL).write_bytes(hashlib.sha256(b"code").digest() + b"code")
    return sorted(cache_directory() / name for name in strangers)


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_clearing_deletes_only_our_files(walks, cli):
    strangers = fill()
    cached = lrl.load_game("kuhn_poker")
    assert "2 games and 2 kernels" in cli("cache", "list").out
    assert [entry.name for entry in clear_cache(games_only=True)] == ["kuhn_poker()"]
    assert len(json.loads(cli("cache", "clear", "--json").out)["entries"]) == 1
    assert files_in(cache_directory()) == strangers
    assert cached.fingerprint == lrl.load_game("kuhn_poker").fingerprint


def test_moving_takes_only_our_files_and_is_remembered(walks, cli, tmp_path, monkeypatch):
    with pytest.raises(lrl.InputError, match="LRL_CACHE_DIR"):
        move_cache(tmp_path / "scratch")
    monkeypatch.delenv("LRL_CACHE_DIR")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "usual")
    monkeypatch.setattr("platformdirs.user_config_path", lambda name: tmp_path / "config")
    strangers = fill()
    for _ in range(2):
        assert cli("cache", "move", tmp_path / "scratch").status == 0
    assert cache_directory() == tmp_path / "scratch"
    assert files_in(tmp_path / "usual") == strangers
    assert (tmp_path / "scratch" / KERNEL).exists()
    lrl.load_game("kuhn_poker")
    assert len(walks) == 1


def test_a_loaded_game_does_not_depend_on_its_entry(walks):
    expected = lrl.load_game("kuhn_poker").fingerprint
    cached = lrl.load_game("kuhn_poker")
    list_cache()[0].path.write_bytes(b"")
    assert (len(walks), cached.fingerprint) == (1, expected)


def test_no_damage_to_one_byte_changes_the_game(walks):
    expected = lrl.load_game("kuhn_poker")
    path = list_cache()[0].path
    whole = path.read_bytes()
    for at in range(0, len(whole), 13):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        if walked := cache.read_entry(path, 10**9):
            assert reader.assemble(expected.openspiel.game, walked).fingerprint == (
                expected.fingerprint
            )


def test_entries_in_the_old_format_are_listed_and_cleared(walks):
    old = cache_directory() / "games" / f"kuhn_poker_{'0' * 32}.bin"
    old.parent.mkdir(parents=True)
    old.write_bytes(zlib.crc32(bytes(64)).to_bytes(8, "little") + bytes(64))
    assert [entry.name for entry in clear_cache()] == ["kuhn_poker (old)"]
    assert not old.exists()
