import pickle

import numpy as np
import pyspiel
import pytest

import lrl_agents as lrl
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents.games.poker.limit import LimitPoker


def universal(ranks, suits, rounds):
    streets = {1: "raiseSize=1,firstPlayer=1,maxRaises=1,numBoardCards=0"}
    streets[2] = "raiseSize=2 4,firstPlayer=1 1,maxRaises=2 2,numBoardCards=0 1"
    return (
        f"universal_poker(betting=limit,numPlayers=2,numRounds={rounds},blind=1 1,"
        f"{streets[rounds]},numSuits={suits},numRanks={ranks},numHoleCards=1)"
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("kuhn", "kuhn_poker"),
        ("kuhn(players=3)", "kuhn_poker(players=3)"),
        ("kuhn(ranks=9)", universal(9, 1, 1)),
        ("leduc", "leduc_poker(suit_isomorphism=True)"),
        (LimitPoker("apart", 4, 2, 2, [2, 4], 2, merged=False), universal(4, 2, 2)),
        (LimitPoker("apart", 3, 2, 2, [2, 4], 2, merged=False), "leduc_poker"),
    ],
)
def test_play_is_that_of_openspiels_game(ours, theirs):
    runs = [lrl.train(game, "omwu:eta=3", 5) for game in (ours, theirs)]
    assert runs[0].nash_conv == pytest.approx(runs[1].nash_conv, abs=1e-9)
    assert runs[0].values == pytest.approx(runs[1].values, abs=1e-9)


@pytest.mark.parametrize(("ranks", "players"), [(5, 2), (2, 3), (3, 3)])
def test_merging_suits_keeps_the_values(ranks, players):
    games = [LimitPoker("", ranks, 2, players, [2, 4], 2, merged) for merged in (True, False)]
    first, second = (lrl.evaluate(g, [t.center() for t in g.treeplexes]) for g in games)
    assert [*first.values, *first.gains] == pytest.approx([*second.values, *second.gains])


@pytest.mark.parametrize("r", [2, 3, 13])
def test_the_counts_are_the_papers(r):
    kuhn, leduc = (lrl.load_game(f"{name}(ranks={r})").summary() for name in ("kuhn", "leduc"))
    assert (kuhn["infosets"], kuhn["sequences"]) == ([2 * r] * 2, [4 * r + 1] * 2)
    assert kuhn["leaves"] == 5 * r * (r - 1)
    assert leduc["infosets"] == [3 * r + 15 * r**2] * 2
    assert leduc["sequences"] == [1 + 7 * r + 35 * r**2] * 2
    assert leduc["leaves"] == 4 * r**2 + 45 * (r**3 - r)


@pytest.mark.parametrize("name", ["kuhn(ranks=17)", "leduc(ranks=9)", "leduc(ranks=2,players=3)"])
def test_the_operator_agrees_with_its_table_and_its_bounds(name):
    game, rng = lrl.load_game(name), np.random.default_rng(0)
    x = [tree.sequence_form(tree.normalize(rng.random(tree.dimension))) for tree in game.treeplexes]
    table, bounds = game.payoffs, game.constants()
    reach = np.array([own[column] for own, column in zip(x, table.sequences.T, strict=True)])
    for player, utility in enumerate(game.utilities(x)):
        terms = table.payoffs[:, player] * np.delete(reach, player, axis=0).prod(axis=0)
        own = table.sequences[:, player]
        assert utility == pytest.approx(np.bincount(own, terms, len(utility)), abs=1e-15)
        sizes = np.abs(table.payoffs[:, player])
        assert np.bincount(own, sizes).max() <= bounds.gradient_bound * (1 + 1e-12)
        assert sizes.max() <= bounds.smoothness * (1 + 1e-12)
    assert game.constant_sum == 0


def test_threads_change_no_bit():
    game = lrl.load_game("leduc(ranks=20)")
    x, found = np.random.default_rng(0).random(game.offsets[-1]), []
    for team in map(ThreadTeam, (1, 2, 5)):
        found.append(game.new_profile())
        routine = game.operator.bind(x, found[-1], game.players, team)
        with team.at_work():
            routine()
            routine()
    assert (found[0] == found[1]).all()
    assert (found[0] == found[2]).all()


def test_the_linear_program_finds_the_known_values():
    assert lrl.solve("kuhn").values[0] == pytest.approx(-1 / 18)
    assert lrl.solve("leduc").values[0] == pytest.approx(-0.085606424)


def test_saving_resuming_and_pickling(tmp_path):
    run = lrl.train("leduc(ranks=4)", "dcfr", 10, out=tmp_path)
    copies = [lrl.load_run(tmp_path), pickle.loads(pickle.dumps(run))]
    expected = run.advance(10).nash_conv
    assert [each.advance(10).nash_conv for each in copies] == [expected] * 2
    assert lrl.evaluate("leduc(ranks=4)", run.average_policy()).nash_conv == pytest.approx(expected)
    with pytest.raises(lrl.InputError, match="different game"):
        lrl.load_run(tmp_path, game="leduc(ranks=5)")


@pytest.mark.parametrize(
    "name", ["kuhn", "kuhn(players=3)", "leduc", "kuhn(ranks=5,players=3)", "leduc(ranks=2)"]
)
def test_openspiel_measures_a_policy_as_we_do(name):
    run = lrl.train(name, "dcfr", 3)
    policy = pickle.loads(pickle.dumps(run.average_policy()))
    pyspiel.random_sim_test(policy.game, 3, False, False)
    assert pyspiel.nash_conv(policy.game, policy.to_pyspiel()) == pytest.approx(run.nash_conv)
    assert lrl.evaluate(name, policy.to_tabular()).nash_conv == pytest.approx(run.nash_conv)


def test_policies_pass_to_and_from_openspiels_own_games():
    for names in (("kuhn", "kuhn_poker"), ("leduc", "leduc_poker(suit_isomorphism=True)")):
        for first, second in (names, names[::-1]):
            run = lrl.train(first, "dcfr", 3)
            assert lrl.evaluate(second, run.average_policy()).nash_conv == pytest.approx(
                run.nash_conv
            )
    with pytest.raises(lrl.InputError, match="different game"):
        lrl.evaluate("kuhn(ranks=4)", lrl.solve("kuhn").policy)


@pytest.mark.parametrize(
    "game", ["leduc", "holdem(board=KsQd7h7c3s,pot=9,stack=20,range0=99,AK,range1=KQ,88)"]
)
def test_every_learner_learns(game):
    game = lrl.load_game(game)
    start = lrl.train(game, "uniform", 1).nash_conv
    for agent in ("lrl-oftrl", "cfr+", "pdcfr+", "omwu", "cmwu", "ogda", "barrier-oftrl", "nash"):
        assert lrl.train(game, agent, 200).nash_conv < start / 2, agent
    run = lrl.train(game, "lrl-oftrl:eta=theory", 20, track=["path_length"])
    assert 0 < run.regret.max() < game.constants().regret_bound(20)


def test_labels():
    rows = lrl.train("leduc", "cfr", 1).average_policy().table()
    actions = {(row["player"], row["infoset"]): row["actions"] for row in rows}
    assert len(actions) == len(rows)
    assert actions[0, "card 2"] == ["check", "bet"]
    assert actions[1, "card 0: check, bet, call, [1], bet"] == ["fold", "call", "raise"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("kuhn(ranks=2,players=3)", "deals 3 cards"),
        ("leduc(ranks=1)", "ranks must be"),
        ("kuhn(players=1)", "players must be"),
        ("leduc(ranks=1000000)", "too large"),
        ("kuhn(ranks=1e15)", "too large"),
        ("kuhn(ranks=500,players=6)", "too large"),
    ],
)
def test_refusals(name, cause):
    with pytest.raises(lrl.InputError, match=cause):
        lrl.load_game(name)
