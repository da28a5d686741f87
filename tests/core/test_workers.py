import multiprocessing
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from threadpoolctl import threadpool_info, threadpool_limits

import gxstats as gx
from gxstats.core import workers

DATA = gx.datasets.simulate(20, 20, n_genes=100, effect=0.7)
X, Y = DATA.expression, DATA.samples["class"] == "case"
SCHEME = gx.kfold(5, repeats=2)


def compute_scores(method="t+nmc", **options):
    return gx.resample(method, X, Y, scheme=SCHEME, **options).predictions()["score"].tolist()


def run_parallel_analyses(**options):
    null = gx.permutation_test("t+nmc", X, Y, n_permutations=4, **options).null
    curve = gx.learning_curve("t+nmc", X, Y, sizes=4, subsamples=10, **options)
    return compute_scores(**options), null.tolist(), curve.tidy().to_csv()


@pytest.fixture(scope="module")
def local_cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        yield cluster


def test_one_and_two_workers_give_the_same_numbers_without_side_effects():
    before, state = X.copy(), np.random.get_state()[1].copy()
    assert run_parallel_analyses(n_jobs=1) == run_parallel_analyses(n_jobs=2)
    assert compute_scores(seed=1) != compute_scores(seed=0)
    assert X.equals(before)
    assert (np.random.get_state()[1] == state).all()


def test_blas_is_limited_to_one_thread_and_then_restored():
    def get_thread_counts(shared, task):
        return {pool["num_threads"] for pool in threadpool_info()}

    with threadpool_limits(2):
        assert workers.run_tasks(get_thread_counts, None, range(4), n_jobs=2, label="") == [{1}] * 4
        assert get_thread_counts(None, None) == {2}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_same_scores_in_a_forked_child_and_from_two_threads():
    expected, context = compute_scores(n_jobs=2), multiprocessing.get_context("fork")
    child = context.Process(
        target=lambda: os._exit(compute_scores(n_jobs=2) != expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: compute_scores(), range(2))) == [expected] * 2


def make_classifier_requiring(sample):
    class Fragile(RidgeClassifier):
        def fit(self, X, y):
            if sample not in X.index:
                raise ZeroDivisionError("it broke")
            return super().fit(X, y)

    return Fragile()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_error_names_the_failing_fold(n_jobs):
    table = gx.resample("t+nmc", X, Y, scheme=gx.kfold(repeats=1)).predictions()
    fold = table.set_index("sample").loc[X.index[0], "fold"]
    expected = rf"In fold {fold} of repeat 1 \(Fragile\): ZeroDivisionError: it broke"
    with pytest.raises(workers.TaskError, match=expected):
        gx.resample(
            make_classifier_requiring(X.index[0]), X, Y, scheme=gx.kfold(repeats=1), n_jobs=n_jobs
        )


@pytest.mark.parametrize("n_jobs", [0, -2, 1.5, "2", 10**6])
def test_invalid_n_jobs_raises(n_jobs):
    with pytest.raises(gx.InputError, match="n_jobs"):
        compute_scores(n_jobs=n_jobs)


def test_cluster_gives_the_same_numbers(local_cluster):
    with workers.cluster(local_cluster.scheduler_address):
        remote = run_parallel_analyses()
    assert remote == run_parallel_analyses()


def test_joblib_dask_backend_runs_remotely_and_serializes_the_data_once(local_cluster):
    sent = []

    class Data:
        def __reduce__(self):
            sent.append(1)
            return np.ones, (10_000,)

    with local_cluster.get_client() as client, joblib.parallel_config("dask", client=client):
        results = workers.run_tasks(
            lambda data, i: (data.sum() + i, os.getpid()), Data(), range(30), n_jobs=1, label=""
        )
    totals, processes = zip(*results, strict=True)
    assert totals == tuple(range(10_000, 10_030))
    assert os.getpid() not in processes
    assert len(sent) == 1


def test_error_names_the_failing_fold_on_a_cluster(local_cluster):
    with (
        workers.cluster(local_cluster.scheduler_address),
        pytest.raises(workers.TaskError, match=r"In fold \d of repeat \d .*it broke"),
    ):
        compute_scores(make_classifier_requiring(X.index[0]))


def test_worker_killed_midway_changes_no_number(local_cluster, tmp_path):
    parent_pid = os.getpid()

    class Fatal(RidgeClassifier):
        """The worker that starts the fifth fit exits immediately."""

        def fit(self, X, y):
            with (tmp_path / "fits").open("ab", buffering=0) as log:
                log.write(b".")
                if log.tell() == 5 and os.getpid() != parent_pid:
                    (tmp_path / "died").touch()
                    os._exit(1)
            return super().fit(X, y)

    with workers.cluster(local_cluster.scheduler_address):
        remote = compute_scores(Fatal())
    assert (tmp_path / "died").exists()
    assert remote == compute_scores(RidgeClassifier())


def test_unreachable_scheduler_raises_input_error(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as reserved:  # ours, and not listening
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(gx.InputError, match="No Dask scheduler"), workers.cluster(address):
            pass


def test_scheduler_without_workers_raises_input_error():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as empty,
        empty.get_client() as client,
        joblib.parallel_config("dask", client=client, wait_for_workers_timeout=0.1),
        pytest.raises(gx.InputError, match="has no workers"),
    ):
        compute_scores()
