"""Bagged and per-class learning on joblib's Dask backend, with real worker processes."""

import os

import joblib
import numpy as np

from pgmweave_learn import SPNClassifier, learn_spn
from pgmweave_learn.jobs import run_jobs
from support.learning import noisy_chain, same_circuit


def test_jobs_outlive_a_lost_worker(dask_client, tmp_path):
    flag = tmp_path / "lost"

    def work(number, rows, rng):
        if number == 3 and not flag.exists():
            flag.touch()
            os._exit(1)
        return rows.sum() + rng.random()

    def run(n_jobs):
        jobs = [(number, np.full(1000, number)) for number in range(6)]
        return run_jobs(work, jobs, np.random.default_rng(0), n_jobs)

    with joblib.parallel_config(backend="dask"):
        remote = run(-1)
    assert flag.exists()
    assert remote == run(1)


def test_bags_and_classes_learn_the_same_circuits_on_dask_workers(dask_client):
    bits = noisy_chain(300)

    def learn(n_jobs):
        classifier = SPNClassifier("spn-bt", refine=False, n_jobs=n_jobs)
        bagged = learn_spn(bits, "spn-btb", bags=4, min_rows=100, n_jobs=n_jobs, progress=print)
        return bagged, classifier.fit(bits[:, 1:], bits[:, 0]).circuit_

    def tasks_run():
        return sum(dask_client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = tasks_run()
    with joblib.parallel_config(backend="dask"):
        remote = learn(-1)
    assert tasks_run() > before
    assert all(map(same_circuit, remote, learn(1)))
