"""The feature space in which a network's classifiers are linear, as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

import pgmweave as pw
from pgmweave.batch import encode_cases
from pgmweave.tables import Spellings, as_pandas, without_gaps
from pgmweave.toolkit import Floats, Name, array_columns
from pgmweave_dimension.dag import Dag, States
from pgmweave_dimension.indicators import Indicators


class NetworkEmbedding(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Map complete cases to φ(x): sparse 0/1 rows with `dimension(model).rank` columns.

    A column tests some variables of one family for states other than their first. Column 0 tests
    none and is always 1, so a linear model needs no intercept.

    Args:
        model: A Bayesian network or a directed graph. Its CPTs play no part.
        states: As for `dimension`. A variable that still has none takes the sorted values of its
            column in the data given to `fit`.
        max_memory: The limit on the columns' description and on each result.

    Attributes:
        states_: Each variable's states.
        feature_names_in_: The columns given to `fit`, if it was given a DataFrame.
        n_features_out_: The number of columns.
    """

    def __init__(
        self, model: Any, states: States = None, max_memory: float | str | None = None
    ) -> None:
        self.model = model
        self.states = states
        self.max_memory = max_memory

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Lay out the columns. Data is needed only if some variable has no states."""
        structure = pw.convert(self.model, "structure")
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(X := as_pandas(X), pd.DataFrame):
            self.feature_names_in_ = X.columns.to_numpy(dtype=object)
        states = self.states
        if X is not None and (states is None or hasattr(states, "items")):
            given = {} if states is None else dict(states.items())
            states = _states_seen(X, list(structure.parents), {*structure.states, *given}) | given
        self._dag = dag = Dag(structure, states)
        self._indicators = Indicators(dag, self.max_memory)
        self._variables = pw.Model("bayesian", dag.states)
        self.states_ = {variable: tuple(names) for variable, names in dag.states.items()}
        self.n_features_in_ = len(getattr(self, "feature_names_in_", dag.states))
        self.n_features_out_ = self._indicators.width
        return self

    def transform(self, X: Any) -> sparse.csr_matrix:
        """Embed a DataFrame of states, or an array whose columns are as they were for `fit`."""
        check_is_fitted(self)
        variables, X = self._variables, as_pandas(X)
        if hasattr(self, "feature_names_in_"):
            X = _as_frame(X, self.feature_names_in_.tolist())
        elif not isinstance(X, pd.DataFrame) and np.asarray(X).dtype.kind in "OU":
            X = _as_frame(X, _array_headings(list(variables.variables)))
        cases = encode_cases(variables, X)
        missing = np.isnan(cases)
        if missing.any():
            row, position = np.argwhere(missing)[0].tolist()
            label = X.index.tolist()[row] if isinstance(X, pd.DataFrame) else row
            raise pw.QueryError(
                f"row {label!r} has no state for {variables.variables[position]!r}; the embedding "
                "needs complete cases, which an engine's predict() can fill in"
            )
        positions = list(map(variables.index, self._dag.variables))
        return self._indicators.matrix(cases.astype(np.int32, order="C").take(positions, axis=1))

    def weights(self, p: Any, q: Any = None) -> Floats:
        """Return w with w·φ(x) = ln P(x) − ln Q(x), or ln P(x) if there is no `q`.

        The networks must have the same variables and states, in any order, and no zero in a CPT.
        Each of their families must lie within a family of the embedding's graph.
        """
        check_is_fitted(self)
        weights = self._log_weights(pw.convert(p, "network"))
        return weights if q is None else weights - self._log_weights(pw.convert(q, "network"))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name each column after its test, such as "lung=no & tub=no". The first is "1"."""
        check_is_fitted(self)
        tests = [
            [f"{name}={state}" for state in self.states_[name]] for name in self._dag.variables
        ]
        columns = self._indicators.columns()
        names = [" & ".join(tests[node][state] for node, state in its) or "1" for its in columns]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _log_weights(self, network: pw.Network) -> Floats:
        self._check_states(network)
        weights = np.zeros(self.n_features_out_)
        for variable in self._dag.variables:
            family = [*network.parents(variable), variable]
            nodes = sorted(self._dag.nodes[name] for name in family if name in self._dag.nodes)
            if tuple(nodes) not in self._indicators.blocks:
                raise pw.ModelError(
                    f"the family {family} lies within no family of the embedding's graph"
                )
            if not network.cpt(variable).all():
                raise pw.ModelError(
                    f"the CPT of {variable!r} has a zero, so ln P(x) is not finite everywhere; "
                    "weights exist for positive distributions only"
                )
            self._indicators.add_table(weights, nodes, np.log(self._aligned_cpt(network, family)))
        return weights

    def _check_states(self, network: pw.Network) -> None:
        for variable in network.variables:
            self._variables.index(variable)
        for variable, states in self.states_.items():
            if set(network.states(variable)) != set(states):
                raise pw.ModelError(
                    f"{variable!r} has the states {list(network.states(variable))} in the network, "
                    f"but {list(states)} in the embedding"
                )

    def _aligned_cpt(self, network: pw.Network, family: list[Name]) -> Floats:
        """Return a CPT with its axes and states in the embedding's order."""
        names = [name for name in family if name in self._dag.nodes]
        codes = [
            [int(network.encode(name, state)) for state in self.states_[name]] for name in names
        ]
        table = network.cpt(family[-1]).reshape(list(map(len, codes)))[np.ix_(*codes)]
        return table.transpose(np.argsort([self._dag.nodes[name] for name in names]))


def _as_frame(cases: Any, headings: list[Name]) -> pd.DataFrame:
    """Give an array its headings."""
    if isinstance(cases, pd.DataFrame):
        return cases
    array = np.asarray(cases)
    if array.shape[1:] != (len(headings),):
        raise pw.QueryError(
            f"cases must be a DataFrame, or a 2-D array with {len(headings)} columns; "
            f"got the shape {array.shape}"
        )
    return pd.DataFrame(array, columns=pd.Index(headings, tupleize_cols=False))


def _states_seen(cases: Any, variables: list[Name], known: set[Name]) -> dict[Name, list[Name]]:
    """Return the values in the column of each variable whose states are not `known`."""
    if known.issuperset(variables):
        return {}
    frame = _as_frame(cases, _array_headings(variables))
    positions = Spellings(variables).find_all(frame.columns.tolist())
    return {
        variables[position]: _distinct(cells)
        for position, (_, cells) in zip(positions, frame.items(), strict=True)
        if position is not None and variables[position] not in known
    }


def _array_headings(variables: list[Name]) -> list[Name]:
    """Head an array's columns as batch queries would match them."""
    return [variables[at] for at in np.argsort(array_columns(variables, len(variables)))]


def _distinct(cells: pd.Series) -> list[Name]:
    return without_gaps(pd.Categorical(cells).categories.tolist())
