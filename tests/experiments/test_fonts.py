import io

import matplotlib
import numpy as np
import pytest
from matplotlib.text import Text

import lrl_agents as lrl
from lrl_agents.experiments.plots import fonts

pytestmark = pytest.mark.filterwarnings("error")

IN_ANOTHER_FONT = "の"  # Of the fonts that come with Matplotlib, only STIX has it.


@pytest.fixture(autouse=True)
def _only_matplotlibs_fonts(monkeypatch):
    own = [path for path in fonts._font_files() if path.startswith(matplotlib.get_data_path())]
    monkeypatch.setattr(fonts, "_font_files", lambda: own)
    fonts._family_with.cache_clear()
    fonts._say_once.cache_clear()
    yield
    fonts._family_with.cache_clear()


def drawn_texts(name):
    """The texts of each kind of plot, with `name` for a game, a player and an agent."""

    def agent(strategy_set):
        return lrl.make_learner("cfr", strategy_set)

    agent.__name__ = name
    game = lrl.normal_form_game(np.ones((2, 2, 2)), name=name, player_names=[name, "B"])
    run = lrl.train(game, agent, 3)
    figures = [lrl.plot_regret(run), lrl.plot_outcome(run)]
    figures += [experiment(game, [agent], 3).plot() for experiment in (lrl.compare, lrl.match)]
    for figure in figures:
        figure.savefig(io.BytesIO())
    return [" ".join(text.get_text() for text in figure.findobj(Text)) for figure in figures]


def test_a_font_that_has_the_characters_is_used(caplog):
    assert all(IN_ANOTHER_FONT in text for text in drawn_texts(IN_ANOTHER_FONT))
    assert "font" not in caplog.text.lower()


def test_without_such_a_font_one_line_says_so(caplog):
    assert all(r"\u56da\u4eba" in text for text in drawn_texts("囚人"))
    assert len(caplog.records) == 1
