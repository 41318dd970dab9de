"""What a league found: payoffs by seating and by pair, and the ratings."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lrl_agents._support.arrays import Floats, frozen
from lrl_agents._support.files import PathLike
from lrl_agents._support.tables import table_lines
from lrl_agents._support.text import csv_bytes, printable
from lrl_agents.episodes.returns import half_width_of
from lrl_agents.errors import cause_of
from lrl_agents.experiments.leagues.ratings import TOLERANCE, nash_mixture
from lrl_agents.experiments.plots.figures import new_figure, plot_text, png_bytes
from lrl_agents.experiments.plots.fonts import with_fonts
from lrl_agents.experiments.plots.heat_map import MOST_LABELLED, heat_map
from lrl_agents.storage.folder import Folder, open_folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROUNDING = 1e-13
"""A difference below this share of the payoffs is a tie."""
_MOST_PRINTED_COLUMNS, _MOST_NAMED_ROWS = 12, 60


@dataclass(frozen=True, eq=False)
class Meeting:
    """One seating. Everything is by seat."""

    entrants: tuple[str, ...]
    payoffs: Floats
    half_widths: Floats
    """Of the confidence intervals; 0 where it is exact."""
    returns: Floats | None = None
    """If it was sampled, a row for each deal."""

    @property
    def exact(self) -> bool:
        return self.returns is None

    def row(self) -> dict[str, Any]:
        columns = {
            "entrant": self.entrants,
            "payoff": self.payoffs.tolist(),
            "half_width": self.half_widths.tolist(),
        }
        row = {f"{name}_{i}": x for name, each in columns.items() for i, x in enumerate(each)}
        episodes = 0 if self.returns is None else len(self.returns)
        return row | {"exact": self.exact, "episodes": episodes}


@dataclass(frozen=True, eq=False, repr=False)
class League:
    """The arrays are in the order of `entrants`, with NaN where a seating is missing."""

    game_name: str
    players: int
    entrants: tuple[str, ...]
    seatings: dict[tuple[str, ...], Meeting]
    """By the names in seat order."""
    failures: dict[tuple[str, ...], Exception]
    trained: dict[str, str]
    """For each entrant that was a learner, how it was trained."""
    confidence: float
    seed: int
    bounds: tuple[float, ...]
    """Of a sampled return."""
    is_constant_sum: bool

    def _scores(self, own: str, other: str) -> Any:
        """The payoff of `own` among `other`s, averaged over its seats: on each deal, or exactly."""
        total: Any = 0.0
        for seat in range(self.players):
            seating = (other,) * seat + (own,) + (other,) * (self.players - 1 - seat)
            if (meeting := self.seatings.get(seating)) is None:
                return np.nan
            total = (
                total + (meeting.payoffs if meeting.returns is None else meeting.returns.T)[seat]
            )
        return total / self.players

    def _half_width(self, scores: Any, bounds: tuple[float, ...]) -> float:
        """Each deal is one sample, since the seatings that share it are not independent."""
        if np.ndim(scores):
            return float(half_width_of(scores, self.confidence, bounds))
        return np.nan if np.isnan(scores) else 0.0

    @cached_property
    def _noise(self) -> float:
        return _ROUNDING * np.abs([each.payoffs for each in self.seatings.values()]).max(initial=0)

    @cached_property
    def _table(self) -> Floats:
        pairs = itertools.product(self.entrants, repeat=2)
        scores = itertools.starmap(self._scores, pairs)
        cells = [(np.mean(each), self._half_width(each, self.bounds)) for each in scores]
        payoffs, half_widths = np.array(cells).T.reshape(2, len(self.entrants), -1)
        payoffs[np.abs(payoffs) <= self._noise] = 0
        if self.is_constant_sum:  # In self-play, the mean over the seats is the same on every deal.
            np.fill_diagonal(half_widths, 0 * np.diag(half_widths))
        return frozen(np.array([payoffs, half_widths]))

    @property
    def payoffs(self) -> Floats:
        """`[i, j]` is what `i` gets when `j` has every other seat, averaged over `i`'s seats."""
        return self._table[0]

    @property
    def half_widths(self) -> Floats:
        """Of the confidence intervals of `payoffs`; 0 where they are exact."""
        return self._table[1]

    @cached_property
    def advantages(self) -> Floats:
        """`(payoffs - payoffs.T) / 2`, from which the ratings come."""
        table = (self.payoffs - self.payoffs.T) / 2
        table[np.abs(table) <= self._noise] = 0
        np.fill_diagonal(table, 0)
        return frozen(table)

    @cached_property
    def _rated(self) -> list[int]:
        """Those with the most missing results are left out, until the rest have all theirs."""
        missing = np.isnan(self.advantages).astype(float)
        np.fill_diagonal(missing, np.isnan(self.payoffs).all(axis=1))
        absent, rated = np.isnan(np.diag(self.payoffs)) / 2, list(range(len(self.entrants)))
        while (counts := missing[np.ix_(rated, rated)].sum(axis=1)).any():
            del rated[np.argmax((counts + absent[rated]) * (counts > 0))]
        return rated

    @cached_property
    def _averaging(self) -> tuple[Floats, Floats]:
        mixture, ratings = np.full((2, len(self.entrants)), np.nan)
        if rated := self._rated:
            table = self.advantages[np.ix_(rated, rated)]
            mixture[rated] = nash_mixture(table)
            ratings[rated] = table @ mixture[rated]
            ratings[ratings > -TOLERANCE * np.abs(table).max()] = 0
        return mixture, ratings

    @property
    def mixture(self) -> dict[str, float]:
        """Each entrant's weight in the equilibrium of `advantages` with the greatest entropy."""
        return dict(zip(self.entrants, self._averaging[0].tolist(), strict=True))

    @property
    def ratings(self) -> dict[str, float]:
        """Each entrant's advantage over `mixture`. The best have 0, and the unrated NaN."""
        return dict(zip(self.entrants, self._averaging[1].tolist(), strict=True))

    def _rating_half_width(self, name: str) -> float:
        reach = (self.bounds[-1] - self.bounds[0]) / 2 if self.bounds else 0.0
        total = 0.0
        for other, weight in self.mixture.items():
            if other != name and weight > 0:
                advantages = (self._scores(name, other) - self._scores(other, name)) / 2
                total += weight * self._half_width(advantages, (-reach, reach))
        return total

    def standings(self) -> list[dict[str, Any]]:
        """A row for each entrant, best first.

        `half_width` is for its advantage over this `mixture`. Other deals may give another one.
        """
        ratings, mixture = self.ratings, self.mixture
        order = sorted(ratings, key=lambda x: (np.isnan(ratings[x]), -ratings[x], -mixture[x]))
        return [
            {
                "entrant": name,
                "rating": ratings[name],
                "half_width": np.nan if np.isnan(ratings[name]) else self._rating_half_width(name),
                "weight": mixture[name],
                "trained": self.trained.get(name, ""),
            }
            for name in order
        ]

    def pairs(self) -> list[dict[str, Any]]:
        """A row for each entry of `payoffs`."""
        names = itertools.product(self.entrants, repeat=2)
        cells = zip(names, *self._table.reshape(2, -1).tolist(), strict=True)
        return [
            {"entrant": own, "opponent": other, "payoff": payoff, "half_width": half_width}
            for (own, other), payoff, half_width in cells
        ]

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each seating that was played."""
        return [meeting.row() for meeting in self.seatings.values()]

    def summary(self) -> dict[str, Any]:
        failures = self.failures.items()
        return {
            "game": self.game_name,
            "entrants": self.entrants,
            "confidence": self.confidence,
            "seed": self.seed,
            "payoffs": self.payoffs,
            "half_widths": self.half_widths,
            "standings": self.standings(),
            "seatings": self.rows(),
            "failures": [{"entrants": each, "error": cause_of(error)} for each, error in failures],
        }

    def _method(self) -> str:
        sampled = [len(x.returns) for x in self.seatings.values() if x.returns is not None]
        parts = [f"{len(self.seatings) - len(sampled):,} exact"] * (
            len(sampled) < len(self.seatings)
        )
        if sampled:
            level = f"{100 * self.confidence:g}% intervals"
            parts.append(f"{len(sampled):,} sampled on {sampled[0]:,} deals, with {level}")
        parts += [f"{len(self.failures):,} failed"] * bool(self.failures)
        return f"Seatings: {'; '.join(parts) or 'none'}."

    def _lines(self) -> Iterator[str]:
        yield from (printable(self.game_name), self._method(), "")
        standings = self.standings()
        rows = [
            (x["entrant"], _figure(x["rating"], x["half_width"]), _figure(round(x["weight"], 4), 0))
            for x in standings
        ]
        yield from table_lines(["Entrant", "Rating", "Weight"], rows)
        if len(self.entrants) <= _MOST_PRINTED_COLUMNS:
            yield from ("", "Payoff of the row against the column, averaged over seats")
            cells = zip(self.entrants, *self._table, strict=True)
            table = [(name, *map(_figure, *numbers)) for name, *numbers in cells]
            yield from table_lines(["", *self.entrants], table)
        causes = {cause_of(error): each for each, error in reversed(self.failures.items())}
        notes = [f"{name} is {how}." for name, how in self.trained.items()]
        notes += [f"Failed, first in {' vs '.join(x)}: {cause}" for cause, x in causes.items()]
        yield from map(printable, [""] * bool(notes) + notes)

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def plot(self) -> "Figure":
        """A heat map of `payoffs` beside the ratings, best first."""
        standings = self.standings()
        names = [row["entrant"] for row in standings]
        order = [self.entrants.index(name) for name in names]
        payoffs, half_widths = (each[np.ix_(order, order)] for each in self._table)
        width = 6.0 + (0.8 * len(names) if len(names) <= MOST_LABELLED else 8)
        height = 2.2 + min(0.5 * len(names), 12)
        title = f"{self.game_name}. {self._method()}"
        figure, ((table, bars),) = new_figure(title, 1, 2, (width / 2, height))
        table.get_gridspec().set_width_ratios([width - 5, 2.5])
        shares = [each.payoffs.mean() for each in self.seatings.values()]
        even = shares[0] if shares and self.is_constant_sum else None
        heat_map(table, payoffs, names, [*zip(names)], half_widths, even)
        table.set_title("Payoff of the row, averaged over seats", fontsize="medium")
        table.set_xlabel("Against" if len(names) <= MOST_LABELLED else "Against, in the same order")
        if len(names) > _MOST_NAMED_ROWS:
            shown = range(0, len(names), -(-len(names) // _MOST_NAMED_ROWS))
            table.set_yticks(shown, [plot_text(names[row], 24) for row in shown])
        ratings, errors = ([row[key] for row in standings] for key in ("rating", "half_width"))
        bars.errorbar(ratings, range(len(names)), xerr=errors, fmt="o", markersize=4)
        bars.set(ylim=table.get_ylim(), yticks=[], xlabel="Advantage over the mixture")
        bars.set_title("Nash-averaged rating", fontsize="medium")
        bars.axvline(0, color="0.6", linewidth=0.8, zorder=0)
        bars.grid(alpha=0.3)
        return with_fonts(figure)

    def write(self, folder: Folder) -> None:
        folder.write(
            "league", {"league.csv": csv_bytes(self.rows()), "payoffs.csv": csv_bytes(self.pairs())}
        )
        folder.write("league", {"ratings.csv": csv_bytes(self.standings())})
        folder.write("league", {"league.png": png_bytes(self.plot())})

    def save(self, directory: PathLike, *, overwrite: bool = False) -> None:
        """Write `league.csv` (`rows`), `payoffs.csv` (`pairs`), `ratings.csv` and `league.png`."""
        with open_folder(directory, overwrite) as folder:
            self.write(folder)


def _figure(value: float, half_width: float) -> str:
    if np.isnan(value):
        return "-"
    return f"{value + 0.0:.4g}" + (f" ± {half_width:.2g}" if half_width else "")
