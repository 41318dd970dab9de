"""No-regret learning in games."""

from lrl_agents import _startup  # noqa: F401  # It must come first.
from lrl_agents.adapters.bot import Bot
from lrl_agents.adapters.solver import Solver
from lrl_agents.episodes.agents.loading import load_agent
from lrl_agents.episodes.agents.openspiel import Agent
from lrl_agents.errors import ConvergenceError, InputError, LrlError
from lrl_agents.experiments.checks import CheckError, check_game, check_learner, check_set
from lrl_agents.experiments.compare import compare
from lrl_agents.experiments.comparison import Comparison
from lrl_agents.experiments.evaluate import SeatEvaluation, evaluate
from lrl_agents.experiments.leagues.play import league
from lrl_agents.experiments.leagues.results import League
from lrl_agents.experiments.match import Match, match
from lrl_agents.experiments.plots.grids import plot_grid
from lrl_agents.experiments.plots.outcomes import plot_outcome
from lrl_agents.experiments.plots.runs import (
    plot_history,
    plot_path_length,
    plot_regret,
    plot_swap_regret,
)
from lrl_agents.experiments.suites import suite
from lrl_agents.experiments.sweeps.sweep import Sweep, sweep
from lrl_agents.games.base import Game
from lrl_agents.games.cournot import Cournot, LinearCournot
from lrl_agents.games.custom import ConvexGame
from lrl_agents.games.matrices import sequence_form_game
from lrl_agents.games.normal_form import normal_form_game
from lrl_agents.games.poker.grid import Grid, strategy_grid
from lrl_agents.games.poker.holdem import holdem
from lrl_agents.games.polymatrix import Polymatrix
from lrl_agents.games.routing import Routing
from lrl_agents.interop.loading import load_game
from lrl_agents.interop.openspiel.policy import TreeplexPolicy
from lrl_agents.learners.base import Learner
from lrl_agents.learners.registry import make_learner, on_numpy, register
from lrl_agents.learners.rule import Rule
from lrl_agents.measures.correlated.best import CorrelatedSolution
from lrl_agents.measures.correlated.device import CorrelationDevice
from lrl_agents.measures.evaluate import Evaluation
from lrl_agents.measures.solve import Solution
from lrl_agents.play.batch.results import Batch
from lrl_agents.play.batch.train import train_batch
from lrl_agents.play.run import Run, train
from lrl_agents.play.saving import load_run
from lrl_agents.play.solving import solve
from lrl_agents.sets.base import StrategySet
from lrl_agents.sets.box import Box
from lrl_agents.sets.oracle_set import OracleSet
from lrl_agents.sets.polytope import Polytope
from lrl_agents.sets.product import Product, Simplex
from lrl_agents.sets.theorem_bounds import GameConstants
from lrl_agents.sets.treeplex import Treeplex
from lrl_agents.storage.cache import clear_cache, list_cache, move_cache

__all__ = [
    "Agent",
    "Batch",
    "Bot",
    "Box",
    "CheckError",
    "Comparison",
    "ConvergenceError",
    "ConvexGame",
    "CorrelatedSolution",
    "CorrelationDevice",
    "Cournot",
    "Evaluation",
    "Game",
    "GameConstants",
    "Grid",
    "InputError",
    "League",
    "Learner",
    "LinearCournot",
    "LrlError",
    "Match",
    "OracleSet",
    "Polymatrix",
    "Polytope",
    "Product",
    "Routing",
    "Rule",
    "Run",
    "SeatEvaluation",
    "Simplex",
    "Solution",
    "Solver",
    "StrategySet",
    "Sweep",
    "Treeplex",
    "TreeplexPolicy",
    "check_game",
    "check_learner",
    "check_set",
    "clear_cache",
    "compare",
    "evaluate",
    "holdem",
    "league",
    "list_cache",
    "load_agent",
    "load_game",
    "load_run",
    "make_learner",
    "match",
    "move_cache",
    "normal_form_game",
    "on_numpy",
    "plot_grid",
    "plot_history",
    "plot_outcome",
    "plot_path_length",
    "plot_regret",
    "plot_swap_regret",
    "register",
    "sequence_form_game",
    "solve",
    "strategy_grid",
    "suite",
    "sweep",
    "train",
    "train_batch",
]
