import json
import pickle
from pathlib import Path

import numpy as np
import pyspiel
import pytest

import lrl_agents as lrl
from lrl_agents.games.poker.cards import hand_name, range_weights
from poker.dense_holdem import measure

ENDGAMES = Path(__file__).parents[3] / "shared" / "poker"
RIVER = "holdem(board=KsQd7h7c3s,pot=100,stack=300,range0=99,AK,JTs:0.5,range1=KQ,A5s-A2s,88+)"


def uniform(game):
    return lrl.evaluate(game, [tree.center() for tree in game.treeplexes])


def hands_of(text):
    weights = range_weights("range", text)
    return {hand_name(hand): weights[hand] for hand in np.flatnonzero(weights)}


def random_policy(game):
    rng = np.random.default_rng(0)
    behaviors = [tree.normalize(rng.random(tree.dimension) ** 3) for tree in game.treeplexes]
    return lrl.TreeplexPolicy(game, behaviors)


def test_every_hand_against_every_hand_has_the_reference_figures():
    game = lrl.load_game("holdem(board=4s8hTc9h2s,pot=500,stack=19750,bets=0.5;1,raises=1)")
    assert game.summary()["sequences"] == [49_727] * 2
    assert uniform(game).exploitability == pytest.approx(2934.224, abs=1e-3)
    solution = lrl.solve(game, until="0.1%")
    assert solution.exploitability <= 0.5
    assert -15.37 - solution.nash_conv <= solution.values[0] <= -15.29 + solution.nash_conv


@pytest.mark.skipif(not ENDGAMES.exists(), reason="The Libratus endgames are not at hand.")
@pytest.mark.parametrize(("number", "gap"), [(3, 2863.468), (2, 3946.454)])
def test_the_libratus_endgames(number, gap):
    game = lrl.holdem(file=ENDGAMES / f"subgame{number}.txt")
    assert uniform(game).exploitability == pytest.approx(gap, abs=1e-3)


@pytest.mark.parametrize(
    ("board", "stack", "bets", "raises", "first", "second"),
    [
        ("AhKh7d7c2h", 900, [0.25, 1], [0.1, 1], "QQ,T9s:0.3,QJs,A3o:0.01", "QQ,JTs,A4,8h8c"),
        ("5s6s7s8s9s", 100, [0.5], [], "TT,AKs", "AKs:0.5,JTs"),
        ("Ts6hAh7c", 120, [0.5], [1], "KhQh,9s8s:0.5,KhKs", "KhQh,AsKs:0.2"),
        ("Ts6hAh7c", 30, [], [], "KhQh", "9s8s,KsKd"),
    ],
)
def test_values_and_gains_are_those_of_brute_force(board, stack, bets, raises, first, second):
    game = lrl.holdem(board, 100, stack, bets, raises, first, second)
    policy = random_policy(game)
    rows = {
        (row["player"], row["infoset"]): dict(
            zip(row["actions"], row["probabilities"], strict=True)
        )
        for row in policy.table()
    }
    ranges = [
        {
            hand: w
            for hand, w in hands_of(text).items()
            if hand[:2] not in board and hand[2:] not in board
        }
        for text in (first, second)
    ]

    def play(player, hand, line):
        return rows[player, f"{hand}: {line}" if line else hand]

    value, *best = measure(board, 100, stack, bets, raises, ranges, play)
    ours = lrl.evaluate(game, policy)
    assert ours.values == pytest.approx([value, -value], abs=1e-10)
    assert ours.values + ours.gains == pytest.approx(best, abs=1e-10)
    x, y = game.split(policy.profile)
    table = game.payoffs
    assert table.payoffs[:, 0] @ (
        x[table.sequences[:, 0]] * y[table.sequences[:, 1]]
    ) == pytest.approx(value)


def test_uniform_play_pays_as_in_universal_poker():
    ranges = [range_weights("", text) for text in ("AA,JTs:0.5", "KQs,AhJh,88:0.25")]
    game = pyspiel.load_game(
        "universal_poker(betting=nolimit,numPlayers=2,numRounds=4,firstPlayer=2 1 1 1,"
        "blind=1500 1500,"  # A check would take the first player's share of potSize back out.
        "numSuits=4,numRanks=13,numHoleCards=2,numBoardCards=0 3 1 1,stack=20000 20000,"
        "bettingAbstraction=fullgame,potSize=3000,boardCards=KsQd7h7c3s,"
        f"handReaches={' '.join(map(str, np.concatenate(ranges)))})"
    )

    def value(state, high):
        """Action 0 folds, 1 checks or calls, and any other is what the player will have paid."""
        if state.is_terminal():
            return state.returns()[0]
        raises = {min(3 * high, 20_000), 20_000} - {high}
        actions = [*range(high == 1500, 2), *raises]
        return np.mean([value(state.child(action), max(high, action)) for action in actions])

    start = game.new_initial_state()
    expected = sum(p * value(start.child(deal), 1500) for deal, p in start.chance_outcomes() if p)
    ours = lrl.holdem("KsQd7h7c3s", 3000, bets=1, range0=ranges[0], range1=ranges[1])
    assert uniform(ours).values[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "count", "example"),
    [
        ("QQ+", 18, "AsAh"),
        ("99-66", 24, "7d7c"),
        ("A5s-A2s", 16, "Ah3h"),
        ("A2-A5", 64, "Ah3d"),
        ("T9s-76s", 16, "8d7d"),
        ("KTo+", 36, "KsQh"),
        ("aks; 10h9h  KdKs", 6, "Th9h"),
        ("AA, AsAh: 0", 5, "AsAd"),
    ],
)
def test_range_notation(text, count, example):
    assert len(hands := hands_of(text)) == count
    assert hands[example] == 1


@pytest.mark.parametrize(
    "text",
    [
        "22+",
        "AA+",
        "99-66",
        "66-99",
        "KQ",
        "QK",
        "T8s+",
        "K2o+",
        "A5+",
        "JTs-76s",
        "53-J9",
        "AsKh",
        "2c2d",
    ],
)
def test_ranges_hold_the_hands_that_pokerkit_lists(text):
    from pokerkit import parse_range

    ours = [hand_name(hand) for hand in np.flatnonzero(range_weights("", text))]
    theirs = {frozenset(map(repr, hand)) for hand in parse_range(text)}
    assert {frozenset((name[:2], name[2:])) for name in ours} == theirs


@pytest.mark.parametrize(
    ("text", "listed"),
    [("T9s+", "T9s,JTs,QJs,KQs,AKs"), ("QJo+", "QJo,KQo,AKo"), ("AK+", "AK"), ("32+", "32-AK")],
)
def test_connectors_climb_to_the_ace(text, listed):
    assert hands_of(text) == hands_of(listed)


def test_a_game_string_keeps_a_range_whole():
    game = lrl.load_game(RIVER)
    same = lrl.holdem("Ks Qd 7h 7c 3s", 100, 300, "50%,100%", 1, "99 AK JTs:.5", "KQ A2s-A5s 88+")
    assert game.fingerprint == same.fingerprint
    assert game.ranges[0].sum() == 6 + 12 + 2
    assert lrl.load_game("holdem(board=KsQd7h7c3s,pot=9,range0=99,range1=22)").ranges[1].sum() == 6


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"board": "KsQd7h7x3s"}, "'7x' in .* is not a card"),
        ({"board": "KsQd7h7h3s"}, "7h twice"),
        ({"board": "KsQd7h"}, "has 3"),
        ({"board": None}, "needs a board"),
        ({"range0": ""}, "range0 is empty"),
        ({"range1": "KsKh,AA:0"}, "range1 is empty"),
        ({"range0": "AsAh", "range1": "AsJs"}, "block each other"),
        *[({"range0": each}, "Write hands") for each in ("AAs", "AsAs", "As", "AsKh2d", "A", "??")],
        *[
            ({"range0": each}, "Write hands")
            for each in ("AK:50", "AK:nan", "AK:", "Z5s-Z2s", "A5-K2", "AA-A2")
        ],
        ({"range0": -np.ones(1326)}, "negative"),
        ({"pot": 0}, "pot must be"),
        ({"pot": 50_000}, "needs a stack"),
        ({"stack": 0}, "stack must be"),
        ({"bets": [0.5, -1]}, "bets must be"),
        ({"bets": [33, 75]}, "write 75% or 0.75"),
        ({"raises": "2x"}, "raises must be"),
        ({"bets": 1e-4, "raises": 1e-4}, "too large"),
        ({"file": "spot.txt"}, "its own board"),
    ],
)
def test_refusals(settings, cause):
    with pytest.raises(lrl.InputError, match=cause):
        lrl.holdem(**{"board": "KsQd7h7c3s", "pot": 100} | settings)


def test_a_tree_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("lrl_agents._support.machine.memory_at_hand", lambda: 10**9)
    with pytest.raises(lrl.InputError, match=r"needs about [\d.]+ GB"):
        lrl.holdem("KsQd7h7c", 500)


def endgame_text():
    reach = np.concatenate(
        [range_weights("", "99,AK,JTs:0.5"), range_weights("", "KQ,A5s-A2s,88+")]
    )
    return f"-round 4\n-board KsQd7h7c3s\n-pot 100\n-reach {' '.join(map(str, reach))}\n"


@pytest.mark.parametrize(
    ("encoding", "old", "new"),
    [
        ("utf-8-sig", "\n", "\r\n\r\n"),
        ("utf-16", " ", "\t"),
        ("utf-16-be", " ", "\r"),
        ("cp1252", "-pot", "# é\n-POT"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, old, new):
    (path := tmp_path / "spot [1];a.txt").write_bytes(
        endgame_text().replace(old, new).encode(encoding)
    )
    game = lrl.load_game(f"holdem(file={path},stack=300)")
    assert game.fingerprint == lrl.load_game(RIVER).fingerprint


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("-round 4", "-round 3", "Round 3 does not go"),
        ("-pot 100", "", "once each"),
        ("-pot 100", "-pot 100 -pot 200", "once each"),
        ("0.5", "0,5", "'0,5', which is not a number"),
        ("-reach 0.0", "-reach", "2,651 numbers"),
        ("0.5", "nan", "not finite"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, old, new, cause):
    (path := tmp_path / "spot.txt").write_text(endgame_text().replace(old, new))
    with pytest.raises(lrl.InputError, match=cause):
        lrl.holdem(file=path)


def test_a_saved_run_needs_no_file(tmp_path):
    (path := tmp_path / "spot.txt").write_text(endgame_text())
    run = lrl.train(lrl.holdem(file=path, stack=300), "dcfr", 5, out=tmp_path / "run")
    path.unlink()
    copies = [lrl.load_run(tmp_path / "run"), pickle.loads(pickle.dumps(run))]
    assert [each.advance(5).nash_conv for each in copies] == [run.advance(5).nash_conv] * 2
    saved = lrl.train(RIVER, f"saved:path={tmp_path / 'run'}", 1)
    assert saved.nash_conv == pytest.approx(lrl.train(RIVER, "dcfr", 5).nash_conv)
    assert lrl.evaluate(RIVER, run.average_policy()).nash_conv == pytest.approx(run.nash_conv)
    with pytest.raises(lrl.InputError, match="no OpenSpiel form"):
        run.average_policy().to_tabular()


def test_the_grid_weighs_hands_by_how_often_they_get_there():
    game = lrl.holdem("Ts6hAh7c", 100, 400, 0.5, range0="AKs,AKo:0.5,22", range1="QQ")
    policy = random_policy(game)
    rows = {row["infoset"]: row["probabilities"] for row in policy.table() if not row["player"]}
    grid = lrl.strategy_grid(policy, "bet, Call, ks, check, all in")
    line = "bet 50, call, Ks"
    assert (grid.player, grid.actions) == (0, ("fold", "call"))
    assert "pot 550" in grid.title
    for cell, hands, weight in [((0, 1), ["AdKd", "AcKc"], 1), ((12, 12), hands_of("22"), 1)]:
        reach = np.array([weight * rows[h][1] * rows[f"{h}: {line}"][0] for h in hands])
        table = np.array([rows[f"{h}: {line}, check, all-in 350"] for h in hands])
        assert grid.weights[cell] == pytest.approx(reach.sum())
        assert grid.probabilities[cell] == pytest.approx(reach @ table / reach.sum())
    assert np.argwhere(grid.weights).tolist() == [[0, 1], [1, 0], [12, 12]]
    assert not any("Ks" in hand for hand in grid.hands)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("raise", "Choose from: check, bet 50, bet 100, all-in 400"),
        ("bet", "not one action"),
        ("check, check", "Name its card"),
        ("check, check, Ts", "cannot be Ts"),
        ("bet 50, fold", "betting is over"),
    ],
)
def test_a_node_that_is_not_there(node, cause):
    game = lrl.holdem("Ts6hAh7c", 100, 400, range0="22", range1="QQ")
    with pytest.raises(lrl.InputError, match=cause):
        lrl.strategy_grid(random_policy(game), node)


def test_the_commands_solve_and_show(tmp_path, capsys):
    from lrl_agents.cli.app import main

    def lrl_command(*words):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, words)])
        assert not stop.value.code
        return capsys.readouterr().out

    solved = lrl_command("solve", RIVER, "--until", "0.1%", "--out", tmp_path)
    grid = lrl.strategy_grid(lrl.solve(RIVER, "0.1%").policy, "check")
    assert "% of the pot" in solved
    assert str(grid) in lrl_command("show", tmp_path, "--node", "check")
    assert (tmp_path / "grid.png").read_bytes().startswith(b"\x89PNG")
    shown = json.loads(lrl_command("show", tmp_path, "--node", "check", "--json"))
    assert shown["grid"]["frequencies"] == pytest.approx(grid.frequencies)


def test_a_sweep_finds_an_endgame_beside_its_own_file(tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    for folder, pot in ((tmp_path, 9000), (tmp_path / "study", 5000)):
        text = f"-round 4 -board KsQd7h7c3s -pot {pot} -reach {'1 ' * 2652}"
        (folder / "spot.txt").write_text(text)
    grid = tmp_path / "study" / "grid.toml"
    grid.write_text('games = ["holdem(file=spot.txt)"]\nagents = ["uniform"]\nrounds = 1\n')
    monkeypatch.chdir(tmp_path)
    (row,) = lrl.sweep(grid, workers=1).rows
    assert row["nash_conv"] == pytest.approx(uniform(lrl.holdem("KsQd7h7c3s", 5000)).nash_conv)
