"""The speed design: the work on the whole matrix does not grow with the folds or the path."""

import numpy as np
import pytest

import gxstats as gx
from gxstats.algorithms import folds, moments

GENE_COUNT = 400
DATA = gx.datasets.simulate(20, 20, n_genes=GENE_COUNT, seed=1)


@pytest.fixture
def passes(monkeypatch):
    """The names of the functions that read most genes of the matrix, one entry per call."""
    calls = []
    compute_moments, get_values = moments._compute_moments, folds.TrainingSet._get_values

    def record_moments(x, *args):
        calls.extend(["moments"] * (x.shape[1] > GENE_COUNT / 2))
        return compute_moments(x, *args)

    def record_copy(training_set, rows, genes):
        calls.extend(["copy"] * (len(genes) > GENE_COUNT / 2))
        return get_values(training_set, rows, genes)

    monkeypatch.setattr(moments, "_compute_moments", record_moments)
    monkeypatch.setattr(folds.TrainingSet, "_get_values", record_copy)
    return calls


@pytest.mark.parametrize("name", [None, "t+dlda", "moderated_t+nmc", "snr+lda"])
@pytest.mark.parametrize(("inner_folds", "max_genes"), [(2, 10), (10, 100)])
@pytest.mark.parametrize("missing_fraction", [0, 0.02])
def test_training_makes_one_pass_to_tune_and_one_to_refit(
    passes, name, inner_folds, max_genes, missing_fraction
):
    is_missing = np.random.default_rng(0).random(DATA.expression.shape) < missing_fraction
    method = gx.method(name, inner_folds=inner_folds, max_genes=max_genes, positive="case")
    method.fit(DATA.expression.mask(is_missing), DATA.samples["class"])
    assert passes == ["moments", "moments"]


def test_resampling_makes_two_passes_per_training_set(passes):
    scheme = gx.kfold(4, repeats=2)
    method = gx.method(max_genes=50, positive="case")
    gx.resample(method, DATA.expression, DATA.samples["class"], scheme=scheme, n_jobs=1)
    assert passes == ["moments"] * 2 * (8 + 1)  # 8 splits and the final fit
