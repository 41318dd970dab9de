import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents._runtime.threads import ThreadTeam
from lrl_agents.games.public_tree.solver import sweeps
from lrl_agents.play import solving

TURN = "holdem(board=Ts6hAh7c,pot=100,stack=200,bets=1,range0=KQs,98s,TT,range1=AJ,KhQh,55)"
MATRIX = np.random.default_rng(0).random((30, 40))


@pytest.mark.parametrize(
    ("game", "until"),
    [
        (TURN, 0.01),
        ("holdem(board=KsQd7h7c3s,pot=1e-4,stack=1,range0=99,AK:1e-30,range1=KQ,88+)", 1e-6),
        ("leduc(ranks=5)", 1e-3),
        ("kuhn(ranks=100)", 1e-4),
        ("liars_dice(dice_sides=4)", 1e-4),
        ("leduc_poker", 1e-2),
        ("leduc_poker", 1e-4),
        (lrl.Polymatrix({(0, 1): (MATRIX, -MATRIX)}), 1e-4),
        (lrl.normal_form_game([MATRIX, 7 - MATRIX]), 1e-4),
    ],
)
def test_the_gap_is_reached_and_truly_reported(game, until, monkeypatch):
    monkeypatch.setattr(solving, "_FEW_SEQUENCES", 0)
    solution = lrl.solve(game, until)
    check = lrl.evaluate(game, solution.policy)
    assert solution.rounds > 0
    assert solution.exploitability <= until
    assert solution.exploitability == pytest.approx(check.exploitability, rel=1e-7, abs=1e-15)
    assert solution.values == pytest.approx(check.values, rel=1e-9, abs=1e-14)


def test_the_linear_program_agrees_and_takes_over_where_it_is_quicker():
    exact, rough, fine = (lrl.solve("leduc", until) for until in (None, 1e-3, 1e-11))
    assert abs(rough.values[0] - exact.values[0]) <= rough.nash_conv
    assert (fine.rounds, fine.nash_conv) == (0, exact.nash_conv)


def test_sweeps_go_on_in_double_precision(monkeypatch):
    monkeypatch.setattr(sweeps, "_ROUNDS_IN_SINGLES", 100)
    operator = lrl.load_game("leduc").operator
    both, single = (sweeps.Sweeps(operator, ThreadTeam()) for _ in range(2))
    single.play(105)
    both.play(100)
    both.gap()
    both.play(5)
    assert both.gap() == pytest.approx(single.gap(), rel=1e-3)
    assert both.gap() != single.gap()


@pytest.mark.parametrize("chunk", [1, 3000])
def test_chunks_change_only_the_rounding(monkeypatch, chunk):
    game = lrl.load_game(TURN)
    whole = sweeps.Sweeps(game.operator, ThreadTeam())
    monkeypatch.setattr(sweeps, "_LARGEST_WHOLE", 0)
    monkeypatch.setattr(sweeps, "_LEAST_CHUNK", chunk)
    solution = lrl.solve(game, 0.1)
    check = lrl.evaluate(game, solution.policy)
    assert [*solution.values, solution.nash_conv] == pytest.approx([*check.values, check.nash_conv])
    parts = sweeps.Sweeps(game.operator, ThreadTeam())
    whole.play(2), parts.play(2)
    assert parts.gap() == pytest.approx(whole.gap(), rel=1e-4)


@pytest.mark.parametrize("largest_whole", [0, 10**9])
def test_threads_and_checks_change_no_bit(monkeypatch, largest_whole):
    monkeypatch.setattr(sweeps, "_LARGEST_WHOLE", largest_whole)
    monkeypatch.setattr(sweeps, "_LEAST_CHUNK", 1)
    operator, found = lrl.load_game(TURN).operator, []
    for team, stretches in ((ThreadTeam(1), [6]), (ThreadTeam(3), [2, 4])):
        solver = sweeps.Sweeps(operator, team)
        with team.at_work():
            gaps = [solver.play(rounds) or solver.gap() for rounds in stretches]
        found.append((gaps[-1], solver.behavior(0).tolist()))
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("game", "until", "cause"),
    [
        ("holdem(board=4s8hTc9h2s,pot=500)", None, "too large .* until="),
        ("kuhn", "1%", "only hold'em"),
        ("kuhn", 0, "until must be"),
        (TURN, "x%", "until must be"),
        ("kuhn(players=3)", 0.1, "has 3 players"),
        ("shapley_variant", 0.1, "general-sum"),
    ],
)
def test_refusals(game, until, cause):
    with pytest.raises(lrl.InputError, match=cause):
        lrl.solve(game, until)


def test_a_gap_below_rounding_is_not_promised():
    with pytest.raises(lrl.ConvergenceError, match="Rounding keeps"):
        lrl.solve(lrl.normal_form_game(MATRIX), 1e-300)


def test_ctrl_c_keeps_what_was_found(tmp_path, monkeypatch):
    def play(self, rounds):
        self._sweeps.play(rounds)
        raise KeyboardInterrupt

    monkeypatch.setattr(solving._Sweeping, "play", play)
    with pytest.raises(KeyboardInterrupt) as stop:
        lrl.solve(TURN, 0.01, out=tmp_path)
    assert lrl.load_run(tmp_path).nash_conv == pytest.approx(stop.value.solution.nash_conv)
    with pytest.raises(lrl.InputError, match="not empty"):
        lrl.solve(TURN, 0.01, out=tmp_path)
