import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from gxstats.selection.pair_search import search_pairs
from tests import oracles


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(("k", "strict"), [(1, True), (1, False), (5, False)])
@pytest.mark.parametrize("seed", range(2))
def test_the_shared_scan_equals_brute_force_in_every_training_set(seed, k, strict, ties):
    x, y = oracles.simulate_study(seed, n=(9, 6), p=50, ties=ties)
    x[:, 0] += 9 * y - 4.5  # separates the classes when paired with almost any gene
    folds = oracles.make_folds(x, y, rows=np.r_[np.arange(len(x)), 2])
    searches = search_pairs(folds, k, strict=strict)
    for search, (train, classes, _, _) in zip(
        searches, oracles.iter_training_sets(folds), strict=True
    ):
        scores, rank_scores, genes = zip(
            *oracles.select_top_pairs(train, classes, k, strict), strict=True
        )
        pairs = search.selected
        assert [set(pair) for pair in zip(pairs.lower, pairs.higher, strict=True)] == list(genes)
        assert pairs.score == pytest.approx(np.array(scores, dtype=float))
        assert pairs.rank_score == pytest.approx(np.array(rank_scores, dtype=float))
        # The rule, applied as it is stored, has the score that it was chosen for.
        lower, higher = train[:, pairs.lower], train[:, pairs.higher]
        votes = np.where(lower == higher, pairs.vote_if_equal, lower < higher)
        assert oracles.compute_mean_difference(votes, classes) == pytest.approx(pairs.score)


def test_the_scan_misses_no_pair_across_blocks_of_genes():
    x, y = oracles.simulate_study(0, n=(22, 19), p=1200)
    x = np.round(x, 1)
    best = max(np.abs(oracles.compute_mean_difference(x < x[:, [g]], y)).max() for g in range(1200))
    assert gx.method("tsp").fit(x, y).tidy()["pair_score"].item() == pytest.approx(best)


@pytest.mark.parametrize("columns", [["A", "B"], ["B", "A"]])
@pytest.mark.parametrize(("positive", "rule"), [(1, "A < B"), (0, "B ≤ A")])
def test_ties_are_handled_identically_in_training_and_prediction(columns, positive, rule):
    X, y = pd.DataFrame({"A": [0, 0, 0, 0], "B": [0, 0, 5, 6]})[columns], [0, 0, 1, 1]
    fit = gx.method("tsp", positive=positive).fit(X, y)
    assert fit.tidy()[["term", "pair_score"]].to_numpy().tolist() == [[rule, 1]]
    assert fit.predict(X).tolist() == y


@pytest.mark.parametrize("columns", ["ABC", "CBA", "BCA"])
def test_tied_pairs_are_ranked_by_their_rank_difference(columns):
    X = pd.DataFrame({"A": [4, 4, 6, 6], "B": [5, 5, 5, 5], "C": [1, 2, 9, 8]})[list(columns)]
    fit = gx.method("tsp").fit(X, [0, 0, 1, 1])
    assert fit.genes_ == ["B", "C"]
    assert fit.tidy()["rank_score"].item() == 4
    assert "3 pairs share the top score" in str(fit)


def test_the_three_ways_to_combine_pairs():
    x, y = oracles.simulate_study(1)
    models = {
        combine: gx.method("ktsp", k=3, combine=combine).fit(x, y)
        for combine in ("majority", "weighted", "mean_difference")
    }
    lower, higher = (x[:, models["majority"].genes_[side::2]] for side in (0, 1))
    weights = np.array(
        [score for score, _, _ in oracles.select_top_pairs(x, y, 3, False)], dtype=float
    )
    scores = {combine: fit.lock().predict(x)["score"].to_numpy() for combine, fit in models.items()}
    assert scores["majority"] == pytest.approx((lower < higher).mean(axis=1))
    assert scores["weighted"] == pytest.approx((lower < higher) @ weights / weights.sum())
    assert scores["mean_difference"] == pytest.approx(higher.mean(axis=1) - lower.mean(axis=1))


def test_genes_are_never_scaled_for_a_pair_rule():
    with pytest.raises(gx.InputError, match="Remove 'scale' from"):
        gx.method("ktsp", preprocess=["scale"])


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_sigint_stops_a_search_between_tiles():
    script = """
import signal, numpy as np, gxstats as gx
from gxstats.selection import pair_search
signal.signal(signal.SIGINT, signal.default_int_handler)
tiles, sizes = pair_search.iter_tiles, []
def record_tiles(*arguments):
    for start, stop in tiles(*arguments):
        sizes.append((stop - start) * stop)
        if len(sizes) == 10:
            print("searching", flush=True)
        yield start, stop
pair_search.iter_tiles = record_tiles
try:
    gx.method("tsp").fit(np.random.default_rng(0).normal(size=(200, 60_000)), np.arange(200) % 2)
except KeyboardInterrupt:
    print(sum(sizes), max(sizes))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout.readline() == "searching\n"
        run.send_signal(signal.SIGINT)
        pairs_seen, largest_tile = map(int, run.communicate(timeout=120)[0].split())
    assert pairs_seen < 60_000**2 / 4
    assert largest_tile < 3_000_000
