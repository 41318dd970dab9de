"""Hold'em by brute force, with a matrix of hands at every leaf. It shares no code with ours."""

import numpy as np
from pokerkit import StandardHighHand

DECK = [rank + suit for rank in "23456789TJQKA" for suit in "shdc"]


def measure(board, pot, stack, bets, raises, ranges, policy):
    """Player 0's value, and both best-response values.

    `ranges[i]` maps hands to weights, and `policy(player, hand, line)` actions to probabilities.
    """
    hands = [list(each) for each in ranges]
    cards = [[{hand[:2], hand[2:]} for hand in own] for own in hands]
    apart = np.array([[not a & b for b in cards[1]] for a in cards[0]])
    deals = np.outer(*(list(each.values()) for each in ranges)) * apart
    rated = {}

    def wins(board):
        if board not in rated:
            first, second = (
                [0 if h[:2] in board or h[2:] in board else rate(h, board) for h in own]
                for own in hands
            )
            rated[board] = np.sign(np.subtract.outer(first, second))
        return rated[board]

    def rate(hand, board):
        return StandardHighHand.from_game(hand, board).entry.index

    def leaf(payoffs, weights, reach):
        table = payoffs * weights
        return reach[0] @ table @ reach[1], table @ reach[1], -reach[0] @ table

    def street_over(board, paid, line, weights, reach):
        if len(board) == 10:
            return leaf(wins(board) * paid, weights, reach)
        results = []
        for card in (each for each in DECK if each not in board):
            free = np.outer(*([card not in hand for hand in own] for own in cards))
            after = board + card, paid, [*line, card], weights * free / 44, reach
            if free.any():
                results.append(street_over(*after) if paid == pot / 2 + stack else start(*after))
        return [sum(each) for each in zip(*results, strict=True)]

    def start(board, paid, line, weights, reach):
        return act(board, paid, 0, [0, 0], 0, line, weights, reach)

    def act(board, paid, player, put, last, line, weights, reach):
        behind, high = pot / 2 + stack - paid, max(put)
        options = {"fold": None, "call": high} if high else {"check": 0}
        for share in raises if high else bets:
            size = high + max(share * 2 * (paid + high), last)
            if size < behind:
                options[f"{'raise' if high else 'bet'} {size:.7g}"] = size
        if high < behind:
            options[f"all-in {behind:.7g}"] = behind
        blocked = [bool(hand & {board[8:]}) for hand in cards[player]]
        rows = [
            dict.fromkeys(options, 0) if gone else policy(player, hand, ", ".join(line))
            for hand, gone in zip(hands[player], blocked, strict=True)
        ]
        assert all(list(row) == list(options) for row in rows)
        results = []
        for action, size in options.items():
            now, later = list(reach), [*line, action]
            now[player] = reach[player] * [row[action] for row in rows]
            if size is None:
                results.append(leaf((2 * player - 1) * (paid + put[player]), weights, now))
            elif size == high and (high or player):
                results.append(street_over(board, paid + high, later, weights, now))
            else:
                both = [size, high][:: 1 - 2 * player]
                results.append(act(board, paid, 1 - player, both, size - high, later, weights, now))
        totals = [sum(each) for each in zip(*results, strict=True)]
        totals[1 + player] = np.max([each[1 + player] for each in results], axis=0)
        return totals

    ones = [np.ones(len(own)) for own in hands]
    value, first, second = start(board, pot / 2, [], deals / deals.sum(), ones)
    return value, first.sum(), second.sum()
