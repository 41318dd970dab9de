"""Every call takes each kind of player, and that plays the same in all of them."""

import copy
import pickle

import numpy as np
import pyspiel
import pytest

import lrl_agents as lrl
import lrl_envs
from support import game


def network(batch):
    """It reads every entry, so other observations would give other probabilities."""
    seen, mask = batch["observation"], batch["action_mask"]
    layer = np.random.default_rng(0).normal(size=(seen.shape[1], mask.shape[1]))
    weights = np.exp(seen @ layer) * mask
    return weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("name", ["kuhn_poker(players=3)", "goofspiel(num_cards=3,imp_info=True)"])
def test_a_network_takes_any_seat(name, tmp_path):
    played = game(name)
    expected = lrl.evaluate(played, lrl_envs.as_policy(played, network))
    run = lrl.train(played, network, 2, out=tmp_path)
    bots = [lrl.Bot(network, seat) for seat in played.players]
    for values in (
        run.values,
        lrl.load_run(tmp_path).advance(1).values,
        lrl.Run(played, "cfr", start=network).values,
        lrl.evaluate(played, bots).values,
        lrl.match(played, {"n": network}, 1).frozen[("n",) * len(bots)].payoffs,
        lrl.league(played, {"n": bots}).seatings[("n",) * len(bots)].payoffs,
    ):
        assert values == pytest.approx(expected.values)


@pytest.mark.parametrize("recall", [True, False])
@pytest.mark.parametrize("name", ["kuhn_poker", "goofspiel(num_cards=3,imp_info=True)"])
def test_a_bot_shows_its_network_the_environments_observations(name, recall):
    played = game(name)
    policy = lrl_envs.as_policy(played, network, recall=recall)
    first = lrl.Bot(network, 1, recall=recall)
    bots = [first, lrl.Bot(network, 1, game=played, recall=recall)]
    for infoset in range(played.treeplexes[1].num_infosets):
        state = played.openspiel.state_at(1, infoset)
        for bot in bots:
            assert dict(bot.get_policy(state)) == pytest.approx(policy(state, 1))
        bots[2:] = [copy.copy(first), pickle.loads(pickle.dumps(first))]


def test_a_networks_bot_needs_no_tree():
    bots = [lrl.Bot(network, 0, seed=0), pyspiel.make_uniform_random_bot(1, 0)]
    for name in ("connect_four", "hex"):
        state = pyspiel.load_game(name).new_initial_state()
        pyspiel.evaluate_bots(state, bots, 0)
        assert state.is_terminal()


@pytest.mark.parametrize("exact", [True, False])
def test_exact_and_sampled_play_accept_the_same_networks(exact):
    def leaky(batch):
        mask = batch["action_mask"] + 5e-4
        return mask / mask.sum(axis=1, keepdims=True)

    entrants = {"rounded": lambda batch: network(batch) * 1.004, "leaky": leaky}
    result = lrl.league(game("leduc_poker"), entrants, 5, exact=exact)
    assert list(result.seatings) == [("rounded", "rounded")]


def test_a_function_of_any_name_may_make_learners():
    kuhn, make = game("kuhn_poker"), lambda tree: lrl.make_learner("cfr", tree)
    assert lrl.train(kuhn, make, 9).nash_conv == lrl.train(kuhn, "cfr", 9).nash_conv
    table = lrl.league(kuhn, {"made": make, "spec": "cfr", "u": "uniform"}, rounds=9).payoffs
    assert table[0, 2] == table[1, 2] > 0


def test_a_broken_function_keeps_its_own_error():
    kuhn = game("kuhn_poker")
    with pytest.raises(ZeroDivisionError):
        lrl.train(kuhn, lambda tree: tree.dimension / 0)
    with pytest.raises(TypeError, match=r"Given a batch.*matmul"):
        lrl.train(kuhn, lambda batch: batch["observation"] @ np.ones((3, 2)))
    with pytest.raises(lrl.InputError, match="softmax"):
        lrl.train(kuhn, lambda batch: 3.0 * batch["action_mask"])


def test_a_strategy_vector_takes_any_seat():
    payoffs = np.array([[0, -1, 2], [1, 0, -3], [-2, 3, 0]])
    matrix, rock, mixed = lrl.normal_form_game([payoffs, -payoffs]), [1, 0, 0], [0, 0.5, 0.5]
    entrants = {"rock": rock, "mixed": [np.array(mixed), mixed]}
    assert lrl.league(matrix, entrants).payoffs[0, 1] == 0.5
    assert lrl.match(matrix, entrants, 1).frozen["rock", "mixed"].payoffs[0] == 0.5
    assert lrl.train(matrix, [rock, "best-response"], 1).mean_payoff[0] == -1
    assert lrl.evaluate(matrix, mixed, player=0).worst_case == pytest.approx(-1.5)


def test_a_match_freezes_each_seat_of_a_list_but_a_best_response():
    kuhn = game("kuhn_poker")
    result = lrl.match(kuhn, {"mixed": ["uniform", "best-response"], "nash": "nash"}, 2)
    assert result.frozen["nash", "mixed"].regret[1] == pytest.approx(0, abs=1e-9)
    assert result.frozen["mixed", "nash"].payoffs == pytest.approx(
        lrl.evaluate(kuhn, ["uniform", "nash"]).values
    )


def test_a_correlation_device_enters_a_league():
    solution = lrl.solve("matrix_bos", concept="ce", objective=0)
    meeting = lrl.league("matrix_bos", {"d": solution}, 20).seatings["d", "d"]
    assert meeting.payoffs == pytest.approx(solution.values)


def test_a_change_to_a_returned_table_reaches_no_other():
    policy = lrl.train(lrl.load_game("kuhn_poker"), "cfr", 5).average_policy()
    before, table = policy.to_tabular().to_dict(), policy.to_tabular()
    table.policy_for_key("0")[:] = table.legal_actions_mask[0] = [0, 1]
    del table.state_lookup["1"]
    assert policy.to_tabular().to_dict() == policy.to_dict() == before


def test_a_policy_that_fits_no_table_lacks_a_tables_attributes():
    policy = lrl.train(game("goofspiel(num_cards=3)"), rounds=50).average_policy()
    assert not hasattr(policy, "action_probability_array")
    with pytest.raises(lrl.InputError, match="two ways"):
        policy.policy_for_key("")
