import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents.experiments.sweeps.cells import cells_of
from lrl_agents.experiments.sweeps.grid import Grid, read_toml

KUHN = 'games = ["kuhn_poker"]\n'


def cells(tmp_path, text, **saved_as):
    (path := tmp_path / "grid.toml").write_text(text, **saved_as)
    return cells_of(Grid.checked(read_toml(path), tmp_path))


def test_settings_fill_only_what_an_agent_leaves_open(tmp_path):
    text = f"""{KUHN}
    agents = ["omwu", "omwu:eta=2", "cfr+", "cfr+", ["omwu", "cfr"]]
    [settings.omwu]
    eta = [0.5, "auto"]
    optimistic = false
    """
    assert [cell.specs for cell in cells(tmp_path, text, encoding="utf-8-sig", newline="\r\n")] == [
        ("omwu:eta=0.5,optimistic=false",),
        ("omwu:eta=auto,optimistic=false",),
        ("omwu:eta=2,optimistic=false",),
        ("cfr+",),
        ("omwu:eta=0.5,optimistic=false", "cfr"),
        ("omwu:eta=auto,optimistic=false", "cfr"),
    ]


def test_only_cells_that_mention_the_seed_are_repeated(tmp_path, caplog):
    text = 'games = ["kuhn_poker", "add_noise(game=kuhn_poker(),epsilon=1,seed={seed})"]\n'
    made = cells(tmp_path, text + "seeds = [3, 4, 4]")
    assert [cell.seed for cell in made] == [None, 3, 4]
    assert made[1].game.facts["fingerprint"] != made[2].game.facts["fingerprint"]
    assert "runs once" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (KUHN + "ronuds = 5", "Unknown key 'ronuds'. Did you mean 'rounds'?"),
        ('game = "kuhn_poker"', "Did you mean 'games'"),
        ('games = ["kuhn_poker", "leduc_pokr"]', "Did you mean 'leduc_poker'"),
        ('games = ["kuhn_poker(player=3)"]', "Did you mean 'players'"),
        ('games = ["missing.efg"]', "missing.efg"),
        ('games = ["add_noise(seed={seed})"]', "needs seeds"),
        ("games = []", "empty list"),
        ("games = [3]", "not int"),
        ("rounds = 3", "needs games"),
        (KUHN + 'agents = ["omwu:ate=1"]', "Unknown parameter of omwu 'ate'"),
        (KUHN + 'agents = ["omw"]', "Did you mean 'omwu'"),
        (KUHN + "agents = [1]", "must be specs"),
        (KUHN + 'agents = ["saved:path=nowhere"]', "not a saved run"),
        (KUHN + "[settings.lrl-oftrl]\netta = [1]", "Did you mean 'eta'"),
        (KUHN + "[settings.lrl_oftrl]\neta = [1]", "Did you mean 'lrl-oftrl'"),
        (KUHN + "[settings.lrl-oftrl]\nrounds = 5", "Move it above"),
        (KUHN + "[settings.omwu]\neta = [1]", "would have no effect"),
        (KUHN + "[settings]\neta = [1]", "an agent's table"),
        (KUHN + "rounds = 1.5", "whole number"),
        (KUHN + 'alternate = "yes"', "true or false"),
        (KUHN + 'track = ["path_lenght"]', "Did you mean 'path_length'"),
        (KUHN + "rounds = 10,000", "line 2"),
    ],
)
def test_a_mistake_is_named_before_any_work(cli, tmp_path, text, message):
    (path := tmp_path / "grid.toml").write_text(text)
    status, out, err = cli("sweep", path)
    assert (status, out) == (2, "")
    assert message in err
    assert list(tmp_path.iterdir()) == [path]


SEEDED = "random_normal_form(seed={seed})"
THOUSAND = list(range(1, 1001))


@pytest.mark.parametrize(
    "grid",
    [
        {"games": SEEDED, "seeds": range(10**9)},
        {"games": SEEDED, "seeds": range(10**30)},
        {"games": "kuhn_poker", "rounds": np.broadcast_to(1, 10**10)},
        {"games": [SEEDED] * 1000, "seeds": THOUSAND, "rounds": THOUSAND},
        {"games": "kuhn_poker", "agents": "omwu:eta={seed}", "seeds": THOUSAND, "rounds": THOUSAND},
        {
            "games": "kuhn_poker",
            "agents": "dcfr",
            "settings": {"dcfr": dict.fromkeys(["alpha", "negative", "average"], THOUSAND)},
        },
    ],
)
def test_too_many_cells_are_refused_before_they_are_made(grid, tmp_path):
    with pytest.raises(lrl.InputError, match="at most 100,000 cells"):
        lrl.sweep(grid, tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_seeds_that_nothing_mentions_do_not_count_towards_the_limit(tmp_path):
    grid = {"games": "kuhn_poker", "seeds": THOUSAND, "rounds": THOUSAND}
    assert len(cells_of(Grid.checked(grid, tmp_path))) == 1000


@pytest.mark.parametrize(("line", "seeds"), [("seeds = 3", [0, 1, 2]), ("seed = 3", [3])])
def test_a_number_of_seeds_is_a_count_as_in_compare(tmp_path, line, seeds):
    made = cells(tmp_path, f'games = "kuhn_poker"\nstart = "random"\n{line}')
    assert [cell.seed for cell in made] == seeds
