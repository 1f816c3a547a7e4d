"""Tables of cases, DataFrame in to DataFrame out, beside peers that go a row at a time.

Times are per row and, unless a table says otherwise, on one thread. The peers get their evidence
ready encoded and build no DataFrame. Gaps are from pyAgrum's answers even where bayesian-cpp is
the fastest, since its junction tree is off by up to 0.8 on alarm.
"""

import io
import math
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyagrum

import pgmweave as pw
from case_tables import gappy_table
from harness import Row, per_case, seconds
from peers import Agrum, BayesianCpp, agrum_network
from pgmweave.batch.cases import encode_cases
from pgmweave.batch.decoding import decode_cases
from races import MOST_GAP

SMALL = ("alarm", "insurance", "hailfinder", "hepar2", "win95pts")
LARGE = ("andes", "pathfinder", "pigs", "water", "mildew", "barley", "munin", "diabetes")
SIZES = (1_000, 20_000)
PEER_ROWS, PGMPY_ROWS, LARGE_ROWS = 30, 150, 64
MOSTLY_OBSERVED, FEW_PEER_ROWS = ("andes", "pathfinder", "pigs", "water"), 4
HANDFULS = (1, 8)
BUDGET = 0.15


def run(data: Path, quick: bool) -> Iterator[Row]:
    def load(name: str) -> pw.Network:
        return pw.load(data / "networks" / f"{name}.bif.gz")

    for name in SMALL:
        engine = pw.engine(load(name))
        table = gappy_table(engine.model, max(SIZES))
        yield from beside_peers(name, engine, table)
        if name == "alarm" or not quick:
            yield beside_pgmpy(name, engine)
        yield second_thread(name, engine, table if quick else pd.concat([table] * 5))
    for name in LARGE[:3] if quick else LARGE:
        engine = pw.engine(load(name))
        yield from beside_single_queries(name, engine)
        if name in MOSTLY_OBSERVED:
            table = gappy_table(engine.model, min(SIZES), observed=0.9)
            yield from beside_peers(name, engine, table, FEW_PEER_ROWS, " with 10% gaps")
        for rows in HANDFULS:
            yield from handful(name, engine, rows)


def per_row(query: Callable[..., Any], table: pd.DataFrame, n_jobs: int = 1) -> float:
    query(table, n_jobs=n_jobs)
    return seconds(partial(query, table, n_jobs=n_jobs), BUDGET) / len(table)


def gaps(engine: pw.Engine, table: pd.DataFrame) -> dict[str, Callable[[list[Any]], float]]:
    """For each query, a function from answers for single rows to their distance from ours."""
    codes = encode_cases(engine.model, table)
    unobserved = np.isnan(codes)

    def of_posteriors(answers: list[Any]) -> float:
        ours = engine.predict_proba(table).to_numpy()
        ours = ours[np.repeat(unobserved, engine.model.cardinalities, axis=1)]
        return np.abs(ours - np.concatenate([part for row in answers for part in row])).max()

    def of_states(answers: list[Any]) -> float:
        # Ties may be broken differently, so compare the completions' probabilities.
        ours = engine.score_samples(engine.predict(table))
        codes[unobserved] = np.concatenate(answers)
        return (ours - engine.score_samples(decode_cases(engine.model, codes)).array).abs().max()

    return {
        "predict_proba": of_posteriors,
        "predict": of_states,
        "score_samples": lambda answers: (engine.score_samples(table) - answers).abs().max(),
    }


def observations(network: pw.Network, table: pd.DataFrame) -> list[dict[int, int]]:
    return [
        {at: int(row[at]) for at in np.flatnonzero(~np.isnan(row)).tolist()}
        for row in encode_cases(network, table)
    ]


def beside_peers(
    name: str, engine: pw.Engine, table: pd.DataFrame, peer_rows: int = PEER_ROWS, kind: str = ""
) -> Iterator[Row]:
    network = engine.model
    model, cases = agrum_network(network), observations(network, table.head(10 * peer_rows))
    lazy, shenoy = Agrum(model), Agrum(model, "ShaferShenoyInference")
    # After an MPE, a pyAgrum engine gives wrong probabilities of evidence.
    maximiser = Agrum(model)

    def most_probable(evidence: dict[int, int]) -> list[int] | None:
        try:
            return maximiser.map([at for at in range(model.size()) if at not in evidence], evidence)
        except pyagrum.FatalError:
            return None

    peers = (lazy, shenoy, BayesianCpp(network)) if name in SMALL else (lazy, shenoy)
    rivals = {
        "predict_proba": {each.name: each.marginals for each in peers},
        "predict": {lazy.name: most_probable},
        "score_samples": {each.name: each.log_evidence for each in (lazy, shenoy)},
    }
    for query, asks in rivals.items():
        # pyAgrum's MPE fails for many patterns of evidence, and is timed on the others.
        answered = (row for row, case in enumerate(cases) if asks[lazy.name](case) is not None)
        rows = list(islice(answered, peer_rows))
        peer, theirs, gap = "pyAgrum fails", math.nan, math.nan
        if rows:
            results = {
                who: per_case(asks[who], [(cases[row],) for row in rows], BUDGET) for who in asks
            }
            gap_of = gaps(engine, pw.confirm_gaps(table.iloc[rows]))[query]
            raced = [(time, who, gap_of(answers)) for who, (time, answers) in results.items()]
            theirs, peer, gap = min(its for its in raced if its[2] <= MOST_GAP)
        for size in (size for size in SIZES if size <= len(table)):
            ours = per_row(getattr(engine, query), table.head(size))
            yield Row(f"{query}, per row of {size:,}{kind}", name, ours, peer, theirs, gap)


def beside_pgmpy(name: str, engine: pw.Engine) -> Row:
    """pgmpy writes out the joint of all that is missing, so only three variables are."""
    model = pw.convert(engine.model, "pgmpy")
    table = engine.sample(PGMPY_ROWS).astype(str).iloc[:, 3:]
    with redirect_stderr(io.StringIO()):
        theirs, (filled,) = per_case(partial(model.predict, n_jobs=1), [(table,)], BUDGET)
    score = engine.score_samples
    gap = (score(engine.predict(table)) - score(filled)).abs().max()
    job = f"predict with three columns missing, per row of {PGMPY_ROWS}"
    return Row(job, name, per_row(engine.predict, table), "pgmpy", theirs / len(table), gap)


def single_queries(engine: pw.Engine) -> dict[str, Callable[[dict[Any, Any]], Any]]:
    return {
        "predict_proba": engine.marginals,
        "predict": engine.map,
        "score_samples": engine.log_evidence,
    }


def comparable(network: pw.Network, query: str, answers: list[Any]) -> list[Any]:
    """Return the answers of single queries as `gaps` takes them."""
    if query == "predict":
        return [[network.encode(*item) for item in answer.items()] for answer in answers]
    return [answer.values() for answer in answers] if query == "predict_proba" else answers


def evidence_of(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return [table.iloc[row].dropna().to_dict() for row in range(len(table))]


def beside_single_queries(name: str, engine: pw.Engine) -> Iterator[Row]:
    table, singles = gappy_table(engine.model, LARGE_ROWS), single_queries(engine)
    cases = evidence_of(table)
    for query, gap_of in gaps(engine, table).items():
        theirs, answers = per_case(singles[query], list(zip(cases)), BUDGET)
        gap = gap_of(comparable(engine.model, query, answers))
        for threads, n_jobs in {"one thread": 1, "default threads": -1}.items():
            ours = per_row(getattr(engine, query), table, n_jobs)
            job = f"{query} on large networks, per row of {LARGE_ROWS}, {threads}"
            yield Row(job, name, ours, "our single queries", theirs, gap)


def looped(engine: pw.Engine, query: str, table: pd.DataFrame) -> pd.DataFrame | pd.Series:
    """Answer a table by single queries, with the result in pandas as a batch query's is."""
    cases, variables = evidence_of(table), engine.model.variables
    if query == "score_samples":
        return pd.Series(list(map(engine.log_evidence, cases)), table.index)
    if query == "predict":
        # pandas builds a frame of objects far quicker than the text columns that we return.
        return pd.DataFrame([case | engine.map(case) for case in cases], table.index, dtype=object)
    rows = [np.concatenate(list(engine.marginals(case, variables).values())) for case in cases]
    return pd.DataFrame(np.array(rows), table.index)


def handful(name: str, engine: pw.Engine, rows: int) -> Iterator[Row]:
    """Race a short table against single queries on ready dicts, and on the table's own rows."""
    table, singles = gappy_table(engine.model, rows), single_queries(engine)
    cases = evidence_of(table)
    for query, gap_of in gaps(engine, table).items():
        theirs, answers = per_case(singles[query], list(zip(cases)), BUDGET)
        gap = gap_of(comparable(engine.model, query, answers))
        ours = per_row(getattr(engine, query), table, -1)
        job = f"{query} on large networks, per row of {rows}"
        yield Row(job, name, ours, "our single queries", theirs, gap)
        theirs = seconds(partial(looped, engine, query, table), BUDGET) / rows
        yield Row(
            f"{job}, pandas in and out for both", name, ours, "our single queries", theirs, gap
        )


def second_thread(name: str, engine: pw.Engine, table: pd.DataFrame) -> Row:
    query = engine.predict_proba
    gap = (query(table, n_jobs=2) - query(table, n_jobs=1)).abs().max(axis=None)
    job = f"predict_proba on two threads, per row of {len(table):,}"
    return Row(job, name, per_row(query, table, 2), "one thread", per_row(query, table), gap)
