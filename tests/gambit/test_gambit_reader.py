import json
import random
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents.interop.gambit.numbers import value_of, values_of
from lrl_agents.interop.gambit.reader import parse_gambit

GAMES = Path(__file__).parent / "games"
TEXTS = {path.name: path.read_text() for path in sorted(GAMES.iterdir())}
SMUGGLER, FORGETFUL = TEXTS["smuggler.efg"], TEXTS["forgetful.efg"]
PAYOFFS, OUTCOMES = TEXTS["market_payoffs.nfg"], TEXTS["market_outcomes.nfg"]
EFG = 'EFG 2 R "" { "A" "B" }\n'


def uniform(game):
    return lrl.TreeplexPolicy(game, [tree.uniform() for tree in game.treeplexes])


def names(game):
    return [(row["player_name"], row["infoset"], row["actions"]) for row in uniform(game).table()]


def lottery(probabilities):
    """A game that pays the first player 1 on the first branch."""
    words = probabilities.split()
    branches = " ".join(f'"" {word}' for word in words)
    return f'{EFG}c "" 1 "" {{ {branches} }} 0\nt "" 1 "" {{ 1 0 }}' + '\nt "" 0' * (len(words) - 1)


def test_a_tree_has_the_values_and_names_of_its_file():
    game = lrl.load_game(str(GAMES / "smuggler.efg"))
    assert game.name == "smuggler.efg"
    assert names(game) == [
        ("Driver", "loaded", ["cross", "turn back"]),
        ("Driver", "unloaded", ["cross", "turn back"]),
        ("Guard", "at the gate", ["search", "wave on"]),
    ]
    # With the toll, crossing pays -8 or 8 when loaded, and 1.5 or -1 when not.
    result = lrl.evaluate(game, uniform(game))
    assert result.values == pytest.approx([3 / 32, -3 / 32])
    assert result.gains == pytest.approx([3 / 32, 17 / 32])
    assert lrl.solve(game).values == pytest.approx([3 / 16, -3 / 16])


@pytest.mark.parametrize("text", [PAYOFFS, OUTCOMES], ids=["payoffs", "outcomes"])
def test_in_a_table_the_first_players_strategy_varies_fastest(load, text):
    seller = np.array([[1, 4], [0, 0.5], [2.5, -3]])
    assert load(text).fingerprint == lrl.normal_form_game([seller, -seller]).fingerprint


def test_a_table_of_three_players(load):
    tables = np.random.default_rng(0).integers(-9, 9, (3, 2, 3, 4))
    cells = [tables[:, a, b, c] for c in range(4) for b in range(3) for a in range(2)]
    text = 'NFG 1 R "" { "" "" "" } { 2 3 4 } "" ' + " ".join(map(str, np.concatenate(cells)))
    assert load(text).fingerprint == lrl.normal_form_game(tables).fingerprint


def test_a_table_has_the_names_of_its_file(load):
    assert [row[::2] for row in names(load(OUTCOMES))] == [
        ("Seller", ["low", "fair", "high"]),
        ("Buyer", ["buy", "haggle"]),
    ]
    assert names(load(PAYOFFS))[1][2] == ["1", "2"]


def test_empty_and_repeated_names_gain_the_files_numbers(load):
    game = load(
        'EFG 2 R "" { "" "Bo" "Bo" } p "" 1 7 "" { "" "x" "x" } 0 '
        'p "" 2 4 "same" { "say \\"hi\\"" } 0 t "" 0 '
        'p "" 2 9 "same" { "a" "a" "a #2" } 0 t "" 0 t "" 0 t "" 0 t "" 0'
    )
    assert game.player_names == ("Player 1", "Bo #2", "Bo #3")
    assert [row[1:] for row in names(game)] == [
        ("infoset 7", ["1", "x #2", "x #3"]),
        ("same #4", ['say "hi"']),
        ("same #9", ["a #1", "a #2", "a #2 #3"]),
    ]


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\t"),
        lambda text: "\n" + text.replace("\n", "\n \n"),
        lambda text: text.replace("\n", " ").strip(),
        lambda text: text.replace("{ ", "{").replace(" }", "}").replace(", ", ","),
        lambda text: re.sub(r'"(\w)', r'"ü名🙂\1', text),
    ],
    ids=["crlf", "cr", "bom", "tabs", "blank lines", "one line", "tight", "non-ascii"],
)
def test_layout_does_not_change_the_game(load, name, change):
    plain = load(TEXTS[name], add_recall=True)
    assert load(change(TEXTS[name]), add_recall=True).fingerprint == plain.fingerprint


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (f'{EFG}t "" 1 "" {{ 1 2 }}', [1, 2]),
        (f'{EFG}p "" 2 1 "" {{ "" "" }} 0 t "" 1 "" {{ 1 2 }} t "" 0', [1, 2]),
        ('NFG 1 R "" { "A" } { 3 } 1 5 2', [5]),
        ('NFG 1 R "" { "A" "B" } { 1 1 } { } 0', [0, 0]),
    ],
    ids=["no one moves", "one never moves", "one player", "no outcomes"],
)
def test_degenerate_games_can_be_learned(load, text, values):
    assert lrl.train(load(text), "cfr+", rounds=500).values == pytest.approx(values, abs=0.01)


def test_payoffs_along_a_path_add_up_exactly(load):
    game = load(
        f'{EFG}p "" 1 1 "" {{ "" }} 1 "" {{ 1e19 0.1 }} p "" 2 1 "" {{ "" }} 2 "" {{ 1/3 0.2 }} '
        't "" 3 "" { -10000000000000000000 -19/30 }'
    )
    assert lrl.evaluate(game, uniform(game)).values.tolist() == [1 / 3, -1 / 3]
    assert game.constant_sum == 0


@pytest.mark.parametrize(
    ("probabilities", "first"),
    [
        ("0.333 0.333 0.333", 1 / 3),
        (".33 .33 .33", 1 / 3),
        ("0.666 0.333", 2 / 3),
        ("0.17 " * 6, 1 / 6),
        ("3.33e-1 1/3 1/3", 0.333 / (0.333 + 2 / 3)),
        ("0.30000000000000004 0.7", 0.3),
        ("1 0", 1),
    ],
)
def test_rounded_probabilities_are_renormalised(load, probabilities, first):
    game = load(lottery(probabilities))
    assert lrl.evaluate(game, uniform(game)).values[0] == pytest.approx(first, rel=1e-12)


@pytest.mark.parametrize(
    "probabilities",
    ["0.5 0.4", "0.3 0.3 0.3", "0.45 0.54", "0.500 0.490", "1/2 49/100", "0 0", "50 50",
     "1.5 -0.5", "0.01 " * 60],
)  # fmt: skip
def test_wrong_probabilities_are_refused(load, probabilities):
    with pytest.raises(lrl.InputError, match=r"game\.efg, line 2: the chance probabilities"):
        load(lottery(probabilities))


@pytest.mark.parametrize(
    ("text", "old", "new", "line", "cause"),
    [
        (SMUGGLER, SMUGGLER, "", 1, "EFG or NFG.*file ends"),
        (SMUGGLER, "EFG 2", "EFG 3", 1, "version"),
        (SMUGGLER, '"Driver" "Guard"', "", 1, "players is empty"),
        (SMUGGLER, 't "" 0\nt "" 0\n', 't "" 0\n', 14, "each action on line 11.*file ends"),
        (SMUGGLER, 't "" 0\nt "" 0\n', 't "" 0\nt "" 0\n\nt "" 0', 17, "file to end"),
        (SMUGGLER, 't "" 0\nt "" 0\n', 't "" 0\nt " 0\n', 15, "never closed"),
        (SMUGGLER, "9 -9", "9", 9, "2 in all, but this one has 1"),
        (SMUGGLER, "5/2, -2.5", "2,5 -2,5", 13, "2 in all, but this one has 4"),
        (SMUGGLER, "9 -9", "9/0 -9", 9, "denominator of zero"),
        (SMUGGLER, "9 -9", "nan -9", 9, "'nan' is not a number"),
        (SMUGGLER, "9 -9", "1e999999999 -9", 9, "too large"),
        (SMUGGLER, "9 -9", "9" * 400 + "/1 -9", 9, "too large"),
        (SMUGGLER, "9 -9", "0." + "3" * 5000 + " -9", 9, "longer than"),
        (SMUGGLER, '"" 2 1 1', '"" 3 1 1', 12, r"player number \(from 1 to 2\)"),
        (SMUGGLER, '"" 2 1 1', '"" 2 5 1', 12, "infoset 5 is new"),
        (SMUGGLER, '"" 2 1 1', '"" 2 1 8', 12, "outcome 8 is new"),
        (SMUGGLER, "2 1 1", '2 1 "at the gate" { "wave on" "search" } 1', 12, "actions.*line 7"),
        (SMUGGLER, "2 1 1", '2 1 "other" { "search" "wave on" } 1', 12, "name of infoset.*line 7"),
        (SMUGGLER, "2 1 1", '2 1 1 "toll" { -2 2 }', 12, "payoffs of outcome 1.*line 7"),
        (SMUGGLER, "2 1 1", '2 1 1 "fee" { -1 1 }', 12, "name of outcome 1.*line 7"),
        (SMUGGLER, 'p "" 2 1 1', 'c "" 1 { "full" .5 "empty" .5 } 0', 12, "probabilities.*line 5"),
        (SMUGGLER, '3 "through"', '0 "through"', 9, "outcome 0"),
        (PAYOFFS, "{ 3 2 }", "{ 6 }", 1, "2 players, but strategies for 1"),
        (PAYOFFS, "{ 3 2 }", "{ 3 0 }", 1, "count of strategies"),
        (PAYOFFS, '"Buyer"', '"" ' * 70, 1, "32 players, not 71"),
        (PAYOFFS, " -3 3", " -3", 4, "needs 12 payoffs, but the file ends after 11"),
        (PAYOFFS, " -3 3", " -3 3\n7", 5, "file to end after the table's 12 payoffs"),
        (PAYOFFS, "0 0", "0 inf", 3, "'inf' is not a number"),
        (PAYOFFS, "0 0", "0 1_0", 3, "'1_0' is not a number"),
        (OUTCOMES, "5/2 -5/2", "5/2", 8, "2 in all, but this one has 1"),
        (OUTCOMES, "5/2 -5/2", "5/2 -5/0", 8, "denominator of zero"),
        (OUTCOMES, "4 5 1", "4 6 1", 12, r"outcome number \(from 0 to 5\)"),
        (OUTCOMES, "4 5 1", "4 -1 1", 12, "outcome number"),
        (OUTCOMES, "4 5 1", "4 5", 12, "needs 6 outcome numbers"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_malformed_file_gets_its_line_and_the_cause(load, text, old, new, line, cause):
    with pytest.raises(lrl.InputError, match=rf"^mine\.efg, line {line}: .*{cause}"):
        load(text.replace(old, new), "mine.efg")


def test_a_description_may_repeat_in_other_digits(load):
    repeated = SMUGGLER.replace(
        "2 1 1", '2 1 "at the gate" {"search" "wave on"} 1 "toll" {-1.0 2/2}'
    )
    assert load(repeated).fingerprint == load(SMUGGLER).fingerprint


@pytest.mark.parametrize("name", TEXTS)
def test_every_truncation_is_refused(name):
    text = TEXTS[name].rstrip()
    for length in range(len(text)):
        with pytest.raises(lrl.InputError, match=r"^cut, line \d+: "):
            parse_gambit(text[:length], "cut", add_recall=True, max_nodes=100)


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 5), ("utf-16", 1), ("utf-16-le", 1)])
def test_other_encodings_are_named_as_the_cause(load, encoding, line):
    text = SMUGGLER if encoding == "utf-16-le" else SMUGGLER.replace("full", "café")
    with pytest.raises(lrl.InputError, match=f"line {line}: the file is not UTF-8"):
        load(text.encode(encoding))


def test_a_path_that_cannot_be_read(tmp_path):
    for path in (tmp_path / "missing.efg", tmp_path):
        with pytest.raises(lrl.InputError, match=f"Cannot read .*{path.name}"):
            lrl.load_game(path)


def test_imperfect_recall_is_refused_or_repaired(load):
    with pytest.raises(lrl.InputError, match=r"line 6: .*imperfect recall.*line 3.*add_recall"):
        load(FORGETFUL)
    game = load(FORGETFUL, add_recall=True)
    assert [row[1] for row in names(game)] == ["hide", "seek (part 1)", "seek (part 2)"]
    assert lrl.evaluate(game, uniform(game)).gains == pytest.approx([2])


def test_the_recipe_rebuilds_the_game(load):
    game = load(FORGETFUL, "ann.efg", add_recall=True)
    recipe = json.loads(json.dumps(game.recipe))
    again = parse_gambit(
        recipe["gambit"], recipe["name"], add_recall=recipe["add_recall"], max_nodes=7
    )
    assert (again.name, again.fingerprint) == ("ann.efg", game.fingerprint)


@pytest.mark.parametrize(("text", "size"), [(SMUGGLER, 11), (PAYOFFS, 6)], ids=["tree", "table"])
def test_max_nodes_is_exact(load, text, size):
    load(text, max_nodes=size)
    with pytest.raises(lrl.InputError, match=rf"line \d+: .*more than {size - 1} .*max_nodes"):
        load(text, max_nodes=size - 1)


def test_a_tree_of_very_many_players_gets_fewer_nodes(load):
    crowd = FORGETFUL.replace('"Ann"', '"" ' * 1600)
    with pytest.raises(lrl.InputError, match="more than 4 nodes"):
        load(crowd, max_nodes=400)


@pytest.mark.parametrize(
    ("counts", "cause"), [("1000000000 " + "9" * 30, "max_nodes"), ("5000000 1", "file ends")]
)
def test_an_enormous_header_allocates_nothing(counts, cause):
    text = PAYOFFS.replace("3 2 }", counts + " }")
    tracemalloc.start()
    try:
        with pytest.raises(lrl.InputError, match=cause):
            parse_gambit(text, "huge", add_recall=False, max_nodes=5_000_000)
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


def test_a_tree_100_000_moves_deep(load):
    depth = 100_000
    moves = "".join(f'p "" {n % 2 + 1} {n} {{ "" }} 0\n' for n in range(depth))
    game = load(f'{EFG}{moves}t "" 1 "" {{ 1 -1 }}')
    assert [tree.num_infosets for tree in game.treeplexes] == [depth // 2] * 2
    assert "openspiel" not in vars(game)
    assert game.openspiel.infosets[1].history(depth // 2 - 1) == [0] * (depth - 1)


def test_bulk_reading_agrees_with_reading_one_number():
    def attempt(read, word):
        try:
            return read(word)
        except ValueError:
            return None

    rng = random.Random(0)
    for _ in range(3000):
        word = "".join(rng.choices("0199.eE+-/_", k=rng.randint(1, 6)))
        assert attempt(lambda each: values_of([each])[0], word) == attempt(value_of, word), word


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TEXTS)
def test_a_damaged_file_gives_a_game_or_a_clear_error(name):
    rng = random.Random(name)
    pieces = re.findall(r'"[^"]*"|\s+|[^\s"]+', TEXTS[name])
    strays = ['"', "\\", "{", "}", ",", "0", "1", "2", "-1", "1/0", "1e300", "1e-999", "0e9999999",
              "9" * 5000, "nan", "²", "٣", "\0", "p", "c", "t", ""]  # fmt: skip
    games, errors = 0, []
    for _ in range(1500):
        damaged = list(pieces)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(damaged))
            damaged[at : at + rng.randint(0, 2)] = [rng.choice(rng.choice([pieces, strays]))]
        try:
            game = parse_gambit("".join(damaged), name, add_recall=True, max_nodes=1000)
        except lrl.InputError as error:
            errors.append(str(error))
        else:
            games += 1
            assert np.isfinite(game.payoffs.payoffs).all()
    assert games > 20
    assert [
        each for each in errors if not re.fullmatch(rf"{name}, line \d+: .{{,250}}", each)
    ] == []


@pytest.mark.parametrize("name", ["smuggler.efg", "market_outcomes.nfg"])
@pytest.mark.parametrize(
    "command",
    [["info"], ["train", "--rounds", 20], ["solve"],
     ["match", "--agent", "nash", "--agent", "uniform", "--rounds", 5]],
    ids=lambda command: command[0],
)  # fmt: skip
def test_commands_take_a_file(cli, name, command):
    outcome = cli(command[0], GAMES / name, *command[1:], "--json")
    assert outcome.status == 0
    assert json.loads(outcome.out)["game"] == name
