import random
import subprocess
import sys

import numpy as np
import pyspiel
import pytest
from open_spiel.python.algorithms import exploitability

import lrl_agents as lrl
import lrl_envs
from python_games import Stakes, StakesState
from support import ROOT, game

GENERATOR = np.random.default_rng(0)


class DealsItself(StakesState):
    def __init__(self, game):
        super().__init__(game)
        self.cards = random.sample(range(3), 2)


class DrawsInAMove(StakesState):
    def _apply_action(self, action):
        super()._apply_action(action)
        if self.bets == [1, 1] and random.SystemRandom().random() < 0.5:
            self.cards.reverse()


class NoisyReturns(StakesState):
    def returns(self):
        return [each + np.random.default_rng().normal(0, 1e-6) for each in super().returns()]


class RandomLegalActions(StakesState):
    def _legal_actions(self, player):
        return [0, 1] if random.SystemRandom().random() < 0.9 else [0]


class RareJackpot(StakesState):
    def returns(self):
        return [1e12, -1e12] if random.random() < 1e-9 else super().returns()


class RareJackpotInOneCorner(StakesState):
    def returns(self):
        lucky = self.history() == [2, 1, 0, 1, 1] and GENERATOR.random() < 1e-9
        return [1e12, -1e12] if lucky else super().returns()


class Uncopied(list):
    def __deepcopy__(self, memo):
        return self


class SharedPot(StakesState):
    def __init__(self, game):
        super().__init__(game)
        self.pot = Uncopied(self.pot)


class SharedCards(StakesState):
    def __init__(self, game):
        super().__init__(game)
        self.cards = Uncopied()


class DeckInTheGame(StakesState):
    def __init__(self, game):
        super().__init__(game)
        game.deck = [0, 1, 2]

    def _apply_action(self, action):
        if self.is_chance_node():
            self.get_game().deck.remove(action)
        super()._apply_action(action)


@pytest.mark.parametrize(
    "state",
    [
        *(DealsItself, DrawsInAMove, NoisyReturns, RandomLegalActions, RareJackpot),
        *(RareJackpotInOneCorner, SharedPot, SharedCards, DeckInTheGame),
    ],
)
def test_a_game_that_is_no_function_of_its_history_is_refused(state):
    with pytest.raises(lrl.InputError, match="not a function of its history"):
        lrl.solve(Stakes(state=state))


def test_a_wrapper_does_not_hide_such_a_game():
    from open_spiel.python.games.iterated_prisoners_dilemma import IteratedPrisonersDilemmaGame

    class Simultaneous(IteratedPrisonersDilemmaGame):
        def new_initial_state(self):
            random.random()
            return super().new_initial_state()

    inner = Simultaneous({"max_game_length": 2, "termination_probability": 0.5})
    with pytest.raises(lrl.InputError, match="draws random numbers outside a chance node"):
        lrl.load_game(pyspiel.convert_to_turn_based(inner))


def test_a_generator_that_is_seeded_by_the_history_is_no_fault():
    class Seeded(StakesState):
        def returns(self):
            random.seed(str(self.history()))
            return [each * random.randint(1, 1) for each in super().returns()]

    assert lrl.solve(Stakes(state=Seeded)).values[0] == pytest.approx(-1 / 18)


def test_an_error_in_a_games_code_is_one_line_that_keeps_its_cause():
    class Faulty(StakesState):
        def returns(self):
            return {}["pot"]

    with pytest.raises(lrl.InputError, match=r"inside stakes\(\): KeyError: 'pot'$") as caught:
        lrl.load_game(Stakes(state=Faulty))
    assert isinstance(caught.value.__cause__, KeyError)


class ListsAJoker(StakesState):
    def chance_outcomes(self):
        return [(3, 0.0), *super().chance_outcomes()]

    def _apply_action(self, action):
        assert action != 3
        super()._apply_action(action)


def test_impossible_outcomes_that_break_a_game_are_skipped():
    jokers = Stakes(state=ListsAJoker)
    run = lrl.train(jokers, "cfr+", 20)
    assert run.game.fingerprint == game("kuhn_poker").fingerprint
    assert lrl.evaluate(Stakes(state=ListsAJoker), run.average_policy()).nash_conv == pytest.approx(
        run.nash_conv
    )
    assert lrl_envs.play_episodes(jokers, [run, "cfr"], 50).returns.sum() == 0


def test_openspiel_can_follow_impossible_outcomes_that_are_harmless():
    class NoAces(StakesState):
        def chance_outcomes(self):
            if self.cards:
                return super().chance_outcomes()
            return [(0, 0.5), (1, 0.5), (2, 0.0)]

    spiel = Stakes(state=NoAces)
    run = lrl.train(spiel, "cfr+", 20)
    table = run.average_policy().to_tabular()
    assert exploitability.nash_conv(spiel, table) == pytest.approx(run.nash_conv)


def test_namesakes_with_other_payoffs_are_other_games():
    ours, theirs = (Stakes(stake, name="kuhn_poker") for stake in (1, 2))
    policy = lrl.train(ours, rounds=2).average_policy()
    with pytest.raises(lrl.InputError, match="although they share a name"):
        lrl.evaluate(theirs, policy)


IMPOSTORS = """
import os, pyspiel, lrl_agents as lrl
from python_games import Stakes, kuhn_type
Stakes.__module__ = "pyspiel_mygames"
for name in ("mine", "kuhn_poker"):
    lrl.load_game("kuhn_poker"), lrl.load_game("misere(game=kuhn_poker())")
    for stake in (3, 5):
        pyspiel.register_game(kuhn_type(name), lambda _, s=stake: Stakes(s, name=name))
        for text in (name, f"misere(game={name}())"):
            assert lrl.load_game(text).operator.payoff_range[1] == 2 * stake, text
os._exit(0)  # OpenSpiel's registry cannot free a lambda at exit.
"""


def test_a_python_game_never_comes_from_the_cache_whatever_its_name():
    # Registering cannot be undone, so it gets a process of its own.
    script = f"import sys; sys.path.append({str(ROOT / 'tests')!r})" + IMPOSTORS
    subprocess.run([sys.executable, "-c", script], check=True)
