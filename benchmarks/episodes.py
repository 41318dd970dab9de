"""How well `Agent` learns from episodes, beside OpenSpiel's outcome-sampling MCCFR and Q-learner.

Self-play draws 64 episodes at a time on the compiled tree, which takes seconds where OpenSpiel's
loop takes minutes. The agents are still shown only their own moves and returns. An iteration of
MCCFR samples an episode for each player, so it gets half as many iterations as they get episodes.
"""

import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyspiel
from open_spiel.python import rl_environment, vector_env
from open_spiel.python.algorithms import random_agent, tabular_qlearner

import lrl_agents as lrl
from benchmarks.common import report
from benchmarks.interfaces import openspiel_episode
from lrl_agents.referee import tree as columns
from lrl_agents.referee.games import GameSource
from lrl_agents.referee.tree_walk import tree_of

SELF_PLAY = [
    ("leduc_poker", 10**6, 0.15),
    ("kuhn_poker", 10**5, None),
    ("liars_dice(dice_sides=4)", 10**5, None),
    ("goofspiel(num_cards=4,imp_info=True,points_order=descending)", 10**5, None),
]
SEEDS = range(3)
AT_ONCE = 64
MOST_MOVES = 8


def environment(name: str, seed: int) -> Any:
    stream = random.Random(seed)

    def deal(state: Any) -> int:  # OpenSpiel's own sampler is far slower.
        return stream.choices(*zip(*state.chance_outcomes(), strict=True))[0]

    return rl_environment.Environment(name, chance_event_sampler=deal)


def self_play(game: Any, episodes: int, seed: int) -> float:
    """The NashConv of the average policies, as OpenSpiel measures it."""
    agents = [lrl.Agent(game, player) for player in game.players]
    tree, rng = tree_of(GameSource(game), recall=True), np.random.default_rng(seed)
    first, width, choice = tree.nodes[:, [columns.FIRST_CHILD, columns.WIDTH, columns.CHOICE]].T
    movers, actions = tree.mover(np.arange(len(width))), np.arange(width.max())
    for _ in range(episodes // AT_ONCE):
        nodes = np.zeros(AT_ONCE, int)
        sequences, chances = (
            np.zeros((2, AT_ONCE, MOST_MOVES), int),
            np.ones((2, AT_ONCE, MOST_MOVES)),
        )
        moves, sampling = np.zeros((2, AT_ONCE), int), [agent.sampling() for agent in agents]
        while (to_move := movers[nodes]).min() <= 2:
            rows = np.flatnonzero(to_move == (mover := to_move.min()))
            at, luck = nodes[rows], rng.random(len(rows))
            if mover == 2:
                picks = (luck * width[at]).astype(int)  # These games deal uniformly.
            else:
                table, starts = sampling[mover]
                starts = starts[game.treeplexes[mover].starts.searchsorted(choice[at])]
                sums = table.take(starts[:, None] + actions, mode="clip").cumsum(axis=1)
                picks = ((sums < luck[:, None]) & (actions < width[at, None] - 1)).sum(axis=1)
                place = mover, rows, moves[mover, rows]
                sequences[place], chances[place] = choice[at] + picks, table[starts + picks]
                moves[mover, rows] += 1
            nodes[rows] = first[at] + picks
        returns = tree.returns[tree.nodes[nodes, columns.RETURNS]]
        for player, agent in enumerate(agents):
            agent.learn_from(sequences[player], chances[player], returns[:, player])
    joint = lrl.TreeplexPolicy.joint([agent.average_policy() for agent in agents])
    return pyspiel.nash_conv(joint.game, joint.to_pyspiel())


def mccfr(game: Any, episodes: int, seed: int) -> float:
    solver = pyspiel.OutcomeSamplingMCCFRSolver(game.openspiel.game, seed=seed)
    for _ in range(episodes // 2):
        solver.run_iteration()
    return pyspiel.nash_conv(game.openspiel.game, solver.average_policy(), True)


def tic_tac_toe(make: Callable[[int], Any], seed: int) -> list[float]:
    """As OpenSpiel's `tic_tac_toe_qlearner.py`: self-play, then wins against random play."""
    np.random.seed(seed)  # noqa: NPY002 - OpenSpiel's agents draw from NumPy's global state.
    board, agents, wins = environment("tic_tac_toe", seed), [make(0), make(1)], []
    for _ in range(50_000):
        openspiel_episode(board, agents)
    for seat in (0, 1):
        seated, won = [random_agent.RandomAgent(player, 9) for player in (0, 1)], 0
        seated[seat] = agents[seat]
        for _ in range(2_000):
            step = board.reset()
            while not step.last():
                step = board.step([seated[step.current_player()].step(step, True).action])
            won += step.rewards[seat] > 0
        wins.append(won / 2_000)
    return wins


def shortfall(environments: int, seat: int, seed: int) -> float:
    """What a best response to random play on Kuhn would add, after the plain vector loop."""
    policies = [lrl.Agent("kuhn_poker", player).average_policy() for player in (0, 1)]
    agents = [lrl.Agent("kuhn_poker", player, "uniform", seed) for player in (0, 1)]
    agents[seat] = lrl.Agent("kuhn_poker", seat, seed=seed)
    envs = vector_env.SyncVectorEnv(
        [environment("kuhn_poker", seed * environments + each) for each in range(environments)]
    )
    steps = envs.reset()
    while agents[seat].episodes < 20_000:
        outputs = [agents[step.current_player()].step(step) for step in steps]
        steps, _, _, ends = envs.step(outputs, reset_if_done=True)
        for step in ends:
            for agent in agents if step.last() else ():
                agent.step(step)
    policies[seat] = agents[seat].current_policy()
    return lrl.evaluate("kuhn_poker", policies).gains[seat]


def listed(numbers: Sequence[float]) -> str:
    return ", ".join(f"{each:.3g}" for each in numbers)


def main() -> None:
    for name, episodes, target in SELF_PLAY:
        game = lrl.load_game(pyspiel.load_game_as_turn_based(name))
        ours, peer = ([play(game, episodes, seed) for seed in SEEDS] for play in (self_play, mccfr))
        job = f"NashConv, {name.partition('(')[0]}, {episodes:,} episodes"
        report(job, f"{listed(ours)}; MCCFR {listed(peer)}", np.median(peer) / np.median(ours))
        if target:
            report("  the median over its target", str(target), np.median(ours) / target, 1, True)

    ours = tic_tac_toe(lambda player: lrl.Agent("tic_tac_toe", player, seed=0), 0)
    peer = tic_tac_toe(lambda player: tabular_qlearner.QLearner(player, 9), 0)
    for seat, (own, theirs) in enumerate(zip(ours, peer, strict=True)):
        figure = f"{own:.3f}; QLearner {theirs:.3f}, less 0.05"
        report(f"Wins at tic-tac-toe in seat {seat}", figure, own / (theirs - 0.05), 1)

    for count in (1, 8):
        gaps = [shortfall(count, seat, seed) for seat in (0, 1) for seed in range(2)]
        report(f"Short of the best response on Kuhn, {count} at once", listed(gaps))
