"""The numbers of any circuit that training changes, and what each kind of step does to them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pgmweave import Categorical, Circuit, ImpossibleEvidenceError, Poisson
from pgmweave.circuit import FAMILIES, SUM
from pgmweave.toolkit import Floats, Ints, ranges, starts_of
from pgmweave_circuit import Passes, Statistics
from pgmweave_learn.data.cases import Cases
from pgmweave_learn.data.families import MIN_VARIANCE, Reals
from pgmweave_learn.data.outliers import gross

# EM lowers no probability below this, so what training never saw stays possible.
_MIN_MASS = 1e-6
_CELLS_FOR_SCALES = 1 << 22


class Values(NamedTuple):
    """`masses` holds the weights of the sums, and then the categorical leaves' probabilities."""

    masses: Floats
    means: Floats
    stds: Floats
    rates: Floats


class Parameters:
    """Reads and writes a circuit's `Values`. Leaves of other families are left as they are.

    *Counts* are one flat array, so that they add up: the flow to each mass, each bell's
    moments of order 0, 1 and 2 about the mean that it started with, and each Poisson's of 0 and 1.
    """

    def __init__(self, circuit: Circuit, cases: Cases, leaves: bool) -> None:
        sums = np.flatnonzero(circuit.kinds == SUM)
        tables = np.flatnonzero((circuit.kinds == Categorical.kind) & leaves)
        bells = [kind for kind, family in FAMILIES.items() if family.form == "bell"]
        self._bells = np.flatnonzero(np.isin(circuit.kinds, bells) & leaves)
        self._poissons = np.flatnonzero((circuit.kinds == Poisson.kind) & leaves)
        self._rates = circuit.parameter_starts[self._poissons]
        degrees, widths = np.diff(circuit.child_starts), np.diff(circuit.parameter_starts)
        self._edges = ranges(circuit.child_starts[sums], degrees[sums])
        self._cells = ranges(circuit.parameter_starts[tables], widths[tables])
        self._means = circuit.parameter_starts[self._bells]
        self._sizes = np.append(degrees[sums], widths[tables])
        self._starts = starts_of(self._sizes)
        self.start = self.read(circuit)
        spreads = _deviations(cases, circuit.leaf_variables[self._bells])
        self.least_stds = np.minimum(self.start.stds, np.sqrt(MIN_VARIANCE) * spreads)

    def narrowest(self, circuit: Circuit) -> Floats:
        """Return, for each Gaussian, the least starting deviation among its variable's."""
        variables, least = (
            circuit.leaf_variables[self._bells],
            np.full(len(circuit.variables), np.inf),
        )
        np.minimum.at(least, variables, self.start.stds)
        return least[variables]

    def read(self, source: Circuit | Passes) -> Values:
        masses = np.append(source.weights[self._edges], source.parameters[self._cells])
        cells = (self._means, self._means + 1, self._rates)
        return Values(masses, *(source.parameters[its] for its in cells))

    def write(self, passes: Passes, values: Values) -> Passes:
        weights, parameters = passes.weights.copy(), passes.parameters.copy()
        weights[self._edges], parameters[self._cells] = np.split(values.masses, [len(self._edges)])
        parameters[self._means] = values.means
        parameters[self._means + 1] = np.maximum(values.stds, self.least_stds)
        parameters[self._rates] = np.maximum(values.rates, np.minimum(self.start.rates, _MIN_MASS))
        return passes.with_parameters(weights, parameters)

    def count(
        self,
        passes: Passes,
        cases: Cases,
        rows: Ints | None = None,
        *,
        hard: bool = False,
        hidden: int | None = None,
    ) -> Floats:
        """Add up the counts of some rows, by default all, with the variable `hidden` left out."""
        total: Any = 0
        done, weights = 0, cases.weights if rows is None else cases.weights[rows]
        for block in cases.blocks(rows):
            if hidden is not None:
                block[:, hidden] = np.nan
            statistics = passes.statistics(block, weights[done : done + len(block)], hard=hard)
            if len(impossible := done + np.flatnonzero(statistics.log_likelihoods == -np.inf)):
                row = impossible[0] if rows is None else rows[impossible[0]]
                raise ImpossibleEvidenceError(
                    f"the circuit gives probability zero to row {row} of the data (counting from "
                    "0), and training cannot change that"
                )
            total, done = total + self._counts(passes, statistics), done + len(block)
        return np.asarray(total)

    def prior(self, smoothing: float) -> Floats:
        """Return counts like the starting values, `smoothing` for each weight or other leaf."""
        masses, means, stds, rates = self.start
        parts = [self._sizes.repeat(self._sizes) * masses, np.ones_like(means), 0 * means, stds**2]
        return smoothing * np.concatenate([*parts, np.ones_like(rates), rates])

    def matched(self, prior: Floats, row: Floats) -> Floats:
        """Add one row's counts by moment matching (Rashwan et al. 2016; Zhao and Gordon 2017).

        A node's weights are Dirichlet, with `prior` as concentrations. Their posterior is a
        mixture: of that, if the row passes the node by, and of that plus 1 on the edge that it
        takes. This returns the Dirichlet of the same means and total variance. Gaussians and
        Poissons simply add their counts.
        """
        before, flows = self._split(prior)[0], self._split(row)[0]
        total, reach = self._totals(before), self._totals(flows)
        passed, taken = (1 - reach) * before / total, (reach * before + flows) / (total + 1)
        means = passed + taken
        squares = (before + 1) * (
            passed / (total + 1) + (taken + flows / (total + 1)) / (total + 2)
        )
        variances, spreads = self._totals(squares - means**2), self._totals(means - squares)
        total = np.divide(spreads, variances, out=total + reach, where=variances > 1e-13)
        return np.append(means * total, (prior + row)[len(before) :])

    def _counts(self, passes: Passes, statistics: Statistics) -> Floats:
        tallies, rows = statistics.leaf_statistics, statistics.node_flows[self._bells]
        moved = passes.parameters[self._means] - self.start.means
        first = tallies[self._means] + moved * rows
        second = tallies[self._means + 1] + moved * (tallies[self._means] + first)
        flows = (statistics.edge_flows[self._edges], tallies[self._cells])
        poissons = (statistics.node_flows[self._poissons], tallies[self._rates])
        return np.concatenate([*flows, rows, first, second, *poissons])

    def fit(self, passes: Passes, counts: Floats, smoothing: float) -> Passes:
        """Take EM's maximising step. Smoothing adds counts in proportion to the starting values."""
        current, counts = self.read(passes), counts + self.prior(smoothing) if smoothing else counts
        flows, rows, first, second, trials, events = self._split(counts)
        flows = np.maximum(flows, 0)
        flows = np.where(self._totals(flows) > 0, flows, current.masses)
        # Holding some masses at a bound that they already meet cannot lower the likelihood.
        least = np.minimum(current.masses, _MIN_MASS)
        held = flows < least * self._totals(flows)
        free = self._normalised(np.where(held, 0, flows)) * (1 - self._totals(least * held))
        reached = rows > 1e-100
        rows = np.where(reached, rows, 1)
        moved = first / rows
        variances = second / rows - moved**2
        means = np.where(reached, self.start.means + moved, current.means)
        stds = np.where(reached, np.sqrt(np.maximum(variances, 0)), current.stds)
        rates = np.divide(events, trials, out=current.rates, where=trials > 1e-100)
        return self.write(passes, Values(np.where(held, least, free), means, stds, rates))

    def origin(self) -> list[Floats]:
        """Return the zero offsets at which gradient ascent starts."""
        return [np.zeros_like(values) for values in self.start]

    def at(self, passes: Passes, offsets: Sequence[Reals]) -> Passes:
        """Move log masses, means (in starting deviations), log deviations and log rates."""
        masses, means, stds, rates = self.start
        log_masses, steps, log_stds, log_rates = (offset.astype(np.float64) for offset in offsets)
        masses = self._normalised(masses * np.exp(log_masses))
        bells = means + steps * stds, stds * np.exp(log_stds)
        return self.write(passes, Values(masses, *bells, rates * np.exp(log_rates)))

    def gradient(self, passes: Passes, counts: Floats) -> list[Floats]:
        """Return the gradient, in the offsets, of the log-likelihood of what was counted."""
        masses, means, stds, rates = self.read(passes)
        flows, rows, first, second, trials, events = self._split(counts)
        moved = means - self.start.means
        residual = first - moved * rows
        return [
            flows - masses * self._totals(flows),
            residual * self.start.stds / stds**2,
            (second - moved * (first + residual)) / stds**2 - rows,
            events - trials * rates,
        ]

    def _split(self, counts: Floats) -> tuple[Floats, ...]:
        flows, bells, poissons = np.split(
            counts, self._starts[-1] + np.array([0, 3 * len(self._bells)])
        )
        return flows, *bells.reshape(3, -1), *poissons.reshape(2, -1)

    def _totals(self, masses: Floats) -> Floats:
        """Return, for each mass, the total of its sum or leaf."""
        return np.add.reduceat(masses, self._starts[:-1], dtype=np.float64).repeat(self._sizes)

    def _normalised(self, masses: Floats) -> Floats:
        return masses / self._totals(masses)


def _deviations(cases: Cases, variables: Ints) -> Floats:
    """Return each variable's standard deviation without gross outliers, or 1 if it has none."""
    columns, places = np.unique(variables, return_inverse=True)
    if not len(columns):
        return np.empty(0)
    rows = np.arange(0, len(cases), -(-len(cases) * len(columns) // _CELLS_FOR_SCALES))
    deviations = np.ones(len(columns))
    for at, values in enumerate(np.vstack([block[:, columns] for block in cases.blocks(rows)]).T):
        usual = values[~(np.isnan(values) | gross(values))]
        if len(usual) and usual.min() < usual.max():
            deviations[at] = usual.std()
    return deviations[places]
