import numpy as np
import pytest
from open_spiel.python.algorithms.exploitability import nash_conv

import lrl_agents as lrl
import lrl_envs
from env_support import EARLY_EXIT, network, uniform
from lrl_agents.referee.games import GameSource
from lrl_agents.referee.referee import Referee
from python_games import Stakes, StakesState
from support import GOOFSPIEL, game


def rows_of(seen):
    return {(a.tobytes(), b.tobytes()) for a, b in zip(*seen.values(), strict=True)}


class PlayedPolicy:
    """Asks a function about one state at a time, through the environments' referee."""

    def __init__(self, name, function, recall):
        self.referee, self.function = Referee(GameSource(name), recall=recall), function
        self.referee.observer  # noqa: B018
        self.seen = set()

    def action_probabilities(self, state, player_id=None):
        player = state.current_player() if player_id is None else player_id
        self.referee.follow(state.history())
        batch = {name: each[None] for name, each in self.referee.observe(player).items()}
        self.seen |= rows_of(batch)
        row = self.function(batch)[0]
        return {action: row[action] for action in state.legal_actions(player)}


@pytest.mark.parametrize("recall", [True, False])
@pytest.mark.parametrize(
    "name",
    [
        "kuhn_poker",
        "kuhn_poker(players=3)",
        GOOFSPIEL,
        "matrix_rps",
        "nim(pile_sizes=1;2;2)",
        "dark_hex(board_size=2,gameversion=adh)",
        "liars_dice(dice_sides=2)",
    ],
)
def test_a_network_gets_the_score_of_its_play_in_the_environments(name, recall):
    asked = set()

    def watched(seen):
        assert [each.dtype for each in seen.values()] == [np.float32, np.int8]
        assert len(seen["observation"]) <= 7
        asked.update(rows_of(seen))
        return network(seen)

    policy = lrl_envs.as_policy(name, watched, recall=recall, batch_size=7)
    played = PlayedPolicy(name, network, recall)
    expected = nash_conv(policy.game, played)
    assert lrl.evaluate(name, policy).nash_conv == pytest.approx(expected, abs=1e-9)
    assert asked == played.seen


def test_a_network_of_one_seat_is_asked_about_no_other():
    def second(seen):
        assert seen["observation"][:, 1].all()
        return network(seen)

    policy = lrl_envs.as_policy("kuhn_poker", second, player_id=1)
    assert (policy.behavior(1) == lrl_envs.as_policy("kuhn_poker", network).behavior(1)).all()
    with pytest.raises(lrl.InputError, match="no answer for player 0"):
        policy.behavior(0)
    two = lrl_envs.as_policy("kuhn_poker(players=3)", network, player_id=[2, 0])
    assert two.player_ids == [0, 2]


def test_a_network_that_tells_apart_the_histories_of_an_infoset_is_refused():
    class Blind(StakesState):
        """The tensor shows the player's card, and the string does not."""

        def information_state_string(self, player):
            return str(self.history()[2:])

    with pytest.raises(lrl.InputError, match=r"Player 0 has one infoset after \[., .\] and"):
        lrl_envs.as_policy(Stakes(state=Blind), network)
    lrl_envs.as_policy(Stakes(state=Blind), uniform)


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda seen: None, "NoneType"),
        (lambda seen: (uniform(seen), np.zeros(2)), "tuple"),
        (lambda seen: uniform(seen).argmax(axis=1), r"np.eye\(3\)"),
        (lambda seen: uniform(seen).T, "shape"),
        (lambda seen: uniform(seen) * np.nan, "NaN"),
        (lambda seen: np.where(seen["action_mask"], 0.3, -np.inf), "logits"),
        (lambda seen: seen["action_mask"], "logits"),
        (lambda seen: np.full(seen["action_mask"].shape, 1 / 3), "illegal action"),
        (lambda seen: np.eye(3)[(uniform(seen) * RANDOM.random(3)).argmax(1)], "two answers"),
        (
            lambda seen: network(seen | {"observation": seen["observation"].cumsum(0)}),
            "two answers",
        ),
        ("uniform", "takes a function"),
    ],
)
def test_what_is_not_a_policy_is_refused(function, message):
    with pytest.raises(lrl.InputError, match=message):
        lrl_envs.as_policy(game("leduc_poker"), function)


@pytest.mark.parametrize("seed", range(5))
def test_samples_are_found_out_in_a_game_of_one_decision(seed):
    rng = np.random.default_rng(seed)
    with pytest.raises(lrl.InputError, match="two answers"):
        lrl_envs.as_policy(
            "matrix_mp", lambda seen: rng.multinomial(1, [0.95, 0.05], len(seen["action_mask"]))
        )


def test_a_seat_that_never_moves_is_never_asked(tmp_path):
    (tmp_path / "idle.efg").write_text(EARLY_EXIT.replace('p "" 2 1', 'p "" 1 2'))
    policy = lrl_envs.as_policy(tmp_path / "idle.efg", uniform)
    assert lrl.evaluate(policy.compiled, policy).values.tolist() == [1, 3]


def test_a_tensor_with_a_gradient_is_read_and_the_batch_may_be_overwritten():
    class Tensor:
        def __init__(self, values):
            self.values = values

        def detach(self):
            return self

        cpu = is_floating_point = detach

        def double(self):
            return self.values

    def function(seen):
        answer = network(seen).astype(np.float32)
        seen["action_mask"][:] = seen["observation"][:] = 0
        return Tensor(answer)

    ours, plain = (lrl_envs.as_policy(game("leduc_poker"), each) for each in (function, network))
    assert ours.profile == pytest.approx(plain.profile, abs=1e-6)


def test_a_game_that_is_too_large_is_refused():
    with pytest.raises(lrl.InputError, match="nodes"):
        lrl_envs.as_policy("connect_four", uniform)
    with pytest.raises(lrl.InputError, match="more than 1,000 nodes"):
        lrl_envs.as_policy("leduc_poker", uniform, max_nodes=1000)
