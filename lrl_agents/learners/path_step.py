"""A log-barrier step at each decision of an episode, from the last to the first.

A decision keeps a critic `Q`, and scores `z` that sum the estimates `Q[a] + [a played] (G - Q[a]) /
p`. Here `p` is the chance with which the action was drawn, and `G` is the reward and the estimated
value of the next decision. It then plays the `x` that maximises `<z + m Q, x> + τ Σ log x`, where
`τ` follows the root of the summed squares of `G - Q`, and `m Q` predicts the scores to come.

The logarithms over a whole treeplex favour an action with many decisions below it. So here the
growth of each `τ` is a bonus to the actions above, which fades as `1 / √visits`.

The constants are fitted, and no regret bound is claimed.
"""

import math

from lrl_agents._runtime import kernel
from lrl_agents._support.arrays import Floats

# A decision is a record of these fields, and then of rows with an entry for each action.
WIDTH, VISITS, VARIATION, USUAL_REACH = range(4)
CLOCK, SHARE = 4, 5
"""The time up to which `SUMS` hold its play, and the weight of its play since."""
PAID = 6
"""The bonus so far."""
HISTORIES = 7
"""How many own it or a copy of it."""
PLAY = 8
"""Where the first row starts: the probabilities."""
SUMS, SCORE, VALUE, BONUS, COUNT = range(1, 6)
ROWS = 6

# A move is a record of these fields.
PLACE, CHOICE, CHANCE, REWARD = range(4)
MOVE = 4

DEPTH = 3
"""A depth is a record of the number, mean and variance of the values there."""

_GAIN = 0.85
"""`τ` over the root of the summed squares."""
_POOLED = 0.22
_PRIOR = 1.0
"""The share of each square, and the extra squares, that are the variance at that depth."""
_OPTIMISM = 13.0
_OPTIMISM_DELAY = 150.0
"""`m` is so many times `√visits` episodes, and half that after so many visits."""
_BONUS = 1.3
_BONUS_DELAY = 2.0
_CRITIC_MEMORY = 3.3
"""The critic remembers so many times the root of an action's count."""
_DRIFT = 0.4
"""How much of a surprise moves all the actions' values, since those below improve for all."""
_CAUTION = 2.0
"""A decision passes up half its surprise after so many visits for each squared move."""
_MOST_WEIGHT = 5.0
_TRIM = 2.2


@kernel
def _play(table: Floats, node: int, width: int, temperature: float, foresight: float) -> None:
    """Newton's method on `1 / Σ x`, which is concave in the multiplier and so never overshoots."""
    play, best = node + PLAY, -math.inf
    for a in range(play, play + width):
        table[a] = table[a + SCORE * width] + foresight * (
            table[a + VALUE * width] + table[a + BONUS * width]
        )
        best = max(best, table[a])
    for a in range(play, play + width):
        table[a] = (best - table[a]) / temperature
    level = 1.0
    while True:
        total, slope = 0.0, 0.0
        for a in range(play, play + width):
            total += 1.0 / (level + table[a])
            slope += 1.0 / (level + table[a]) ** 2
        if not total > 1.001:
            break
        level += (total - 1.0) * total / slope
    for a in range(play, play + width):
        table[a] = 1.0 / ((level + table[a]) * total)


@kernel
def _learn_episode(
    table: Floats, depths: Floats, time: float, moves: Floats, row: int, reaches: Floats
) -> None:
    length, own, reach = int(moves[row]), int(moves[row + 1]), 1.0
    for depth in range(length):
        reaches[depth] = reach
        reach = max(reach * moves[row + 2 + MOVE * depth + CHANCE], 1e-300)
    clock = time * (time + 1.0) / 2.0  # Episode t has the weight t.
    value, bonus = 0.0, 0.0
    for depth in range(length - 1, -1, -1):
        move, at = row + 2 + MOVE * depth, DEPTH * depth
        value += moves[move + REWARD]
        depths[at] += 1.0
        change = value - depths[at + 1]
        depths[at + 1] += change / depths[at]
        depths[at + 2] += (change * (value - depths[at + 1]) - depths[at + 2]) / depths[at]
        node = int(moves[move + PLACE])
        width = int(table[node + WIDTH])
        if width == 1:
            continue
        table[node + VISITS] += 1.0
        visits, spread = table[node + VISITS], depths[at + 2]

        # Counterfactual values divide by the player's own reach. Only its changes matter.
        rarity = 1.0
        if depth < own:
            usual = table[node + USUAL_REACH]
            usual += (reaches[depth] - usual) * 2.0 / (visits + 1.0) if usual else reaches[depth]
            table[node + USUAL_REACH] = usual
            rarity = min(max(usual / reaches[depth], 1.0 / _MOST_WEIGHT), _MOST_WEIGHT)
        weight = time * rarity
        elapsed = (clock - table[node + CLOCK]) / rarity if visits > 1.0 else 0.0
        table[node + CLOCK], table[node + SHARE] = clock, 1.0 / rarity

        play = node + PLAY
        played, chance = play + int(moves[move + CHOICE]), moves[move + CHANCE]
        if visits == 1.0:
            for a in range(play, play + width):
                table[a + VALUE * width] = depths[at + 1]
        surprise = value - table[played + VALUE * width]
        windfall = bonus - table[played + BONUS * width]
        passed = table[played] / chance * visits / (visits + _CAUTION * length**2)
        value, bonus = passed * surprise, passed * windfall
        base = table[play + VALUE * width]  # Scores that follow a large offset would lose digits.
        for a in range(play, play + width):
            table[a + SUMS * width] += elapsed * table[a]
            value += table[a] * table[a + VALUE * width]
            bonus += table[a] * table[a + BONUS * width]
            estimate = table[a + VALUE * width] - base + table[a + BONUS * width]
            table[a + SCORE * width] += weight * estimate
        table[played + SCORE * width] += weight * (surprise + windfall) / chance
        table[played + COUNT * width] += 1.0
        rate = 1.0 / (1.0 + _CRITIC_MEMORY * (math.sqrt(table[played + COUNT * width]) - 1.0))
        drift = _DRIFT * surprise / math.sqrt(visits)
        for a in range(play, play + width):
            table[a + VALUE * width] += drift
        table[played + VALUE * width] += rate * (surprise - drift)
        table[played + BONUS * width] += rate * windfall

        table[node + VARIATION] += weight**2 * ((1.0 - _POOLED) * surprise**2 + _POOLED * spread)
        temperature = _GAIN * math.sqrt(table[node + VARIATION] + _PRIOR * spread * time**2)
        if temperature > 0.0:
            _play(
                table,
                node,
                width,
                temperature,
                _OPTIMISM * visits / (visits + _OPTIMISM_DELAY) * time * math.sqrt(visits),
            )
        paid = _BONUS * temperature * visits / (visits + _BONUS_DELAY)
        bonus += (paid - table[node + PAID]) / weight
        table[node + PAID] = paid


@kernel
def learn(table: Floats, depths: Floats, time: Floats, moves: Floats, reaches: Floats) -> None:
    """`moves` holds the number of episodes and the length of a row, and then a row for each.

    A row is the number of moves, how many were at decisions of that history's own, and the moves.
    """
    for episode in range(int(moves[0])):
        time[0] += 1.0
        _learn_episode(table, depths, time[0], moves, 2 + episode * int(moves[1]), reaches)


def trimmed(record: list[float], time: float, average: bool) -> list[float]:
    """A decision's play, or its average, less the little that the logarithms force on actions."""
    width = int(record[WIDTH])
    weights, sums = record[PLAY : PLAY + width], record[PLAY + SUMS * width :]
    if average:
        since = ((time + 1.0) * (time + 2.0) / 2.0 - record[CLOCK]) * (record[SHARE] or 1.0)
        weights = [total + since * now for now, total in zip(weights, sums, strict=False)]
    floor = max(weights) * min(0.999, _TRIM / math.sqrt(record[VISITS] + 1.0))
    return [max(weight - floor, 0.0) for weight in weights]


def discount(record: Floats, visits: float) -> None:
    """Make a decision's record as easy to move as after `visits`, and keep its play."""
    width, kept = int(record[WIDTH]), min(1.0, visits / max(record[VISITS], 1.0))
    rows = record[PLAY:].reshape(ROWS, width)
    record[[VISITS, VARIATION]] *= kept
    record[PAID] *= math.sqrt(kept)
    rows[SCORE] *= math.sqrt(kept)
    rows[SUMS] *= kept
    rows[COUNT] = (rows[COUNT] * kept).round()
    record[USUAL_REACH] = 0.0
