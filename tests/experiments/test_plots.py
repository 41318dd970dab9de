"""Every value that is drawn can be seen."""

import io

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lrl_agents as lrl
from lrl_agents.experiments.plots.figures import line_style, log_x_axis, log_y_axis, new_figure

pytestmark = pytest.mark.filterwarnings("error")

SIZES = st.integers(-300, 20).map(lambda power: 3 * 10.0**power)


@given(st.lists(st.one_of(SIZES, SIZES.map(np.negative), st.just(0.0)), min_size=1, max_size=6))
def test_zeros_and_negative_values_stay_on_a_log_axis(values):
    axes = new_figure("")[1][0, 0]
    axes.plot([*values, np.nan])
    log_y_axis(axes)
    low, high = axes.get_ylim()
    heights = (axes.transScale + axes.transLimits).transform([(0, y) for y in values])[:, 1]
    assert ((heights >= 0) & (heights <= 1)).all()
    ticks = [tick for tick in axes.get_yticks() if low <= tick <= high]
    assert 2 <= len(ticks) <= 11


def test_a_gap_that_falls_to_zero_shows_its_decades():
    axes = new_figure("")[1][0, 0]
    axes.plot(gaps := [1, 1e-3, 1e-6, 1e-9, 0])
    log_y_axis(axes)
    heights = (axes.transScale + axes.transLimits).transform([(0, y) for y in gaps])[:, 1]
    assert (np.diff(heights) < -0.1).all()
    assert 0 in axes.get_yticks()


@pytest.mark.parametrize(("low", "high"), [(2e-5, 8e-4), (1.3, 60), (1.5e3, 7e4), (1, 1e6)])
def test_a_log_axis_shows_at_least_two_ticks(low, high):
    axes = new_figure("")[1][0, 0]
    axes.plot([low, high], [high, low])
    log_x_axis(axes), log_y_axis(axes)
    for axis in (axes.xaxis, axes.yaxis):
        first, last = axis.get_view_interval()
        assert first <= low < high <= last
        assert sum(first <= tick <= last for tick in axis.get_ticklocs()) >= 2


def test_many_agents_have_styles_of_their_own():
    assert len({tuple(line_style(index).values()) for index in range(56)}) == 56


def test_a_road_map_shows_each_arcs_flow_in_a_lane_of_its_own():
    graph = nx.DiGraph(nx.grid_2d_graph(4, 4))
    nx.set_edge_attributes(graph, [1.0, 1.0], "latency")
    nx.set_node_attributes(graph, {node: node for node in graph}, "pos")
    run = lrl.train(lrl.Routing(graph, [((0, 0), (3, 3), 5.0)]), "ogda", 5)
    figure = lrl.plot_outcome(run)
    figure.savefig(io.BytesIO())
    roads, flows = figure.axes[0].collections[0], run.outcome["total_flow"]
    assert list(roads.get_array()) == pytest.approx(list(flows.values()))
    for ends, (start, end) in zip(flows, roads.get_segments(), strict=True):
        assert np.allclose([start, end], ends, atol=0.2)
        (dx, dy), (x, y) = end - start, start - ends[0]
        assert dx * y - dy * x < 0  # On the right.
    assert len(figure.axes[0].texts) == 16


def test_many_players_get_a_row_each():
    run = lrl.train("random_polymatrix(players=50)", "cfr", 3)
    assert np.array_equal(
        lrl.plot_outcome(run).axes[0].images[0].get_array(), run.average_strategies()
    )


def test_any_column_can_be_plotted():
    run = lrl.train("shapley_variant", "cfr", 9, track={"three": lambda run: [1, 0, -run.rounds]})
    for name, column in run.history.items():
        lines = lrl.plot_history(run, name).axes[0].lines
        assert np.array_equal([line.get_ydata() for line in lines], column.reshape(9, -1).T)
    with pytest.raises(lrl.InputError, match="It has: rounds"):
        lrl.plot_history(run, "tree")
