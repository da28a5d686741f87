import numpy as np

from gxstats.preprocessing.panel import PanelSelector
from gxstats.preprocessing.reference import ReferenceGenes
from gxstats.training.depth_filter import DepthNoiseFilter
from tests.oracles import build_binary_folds

ROWS = np.arange(120)
IS_CASE, FOLD = ROWS % 2 == 1, ROWS % 3
MEANS = np.repeat([20.0, 5000.0], 100)


def compute_masks(depths, labels=IS_CASE):
    """Gene 0 has a low count and is doubled in cases."""
    rng = np.random.default_rng(0)
    means = depths[:, None] * MEANS * rng.gamma(10, 0.1, (len(ROWS), len(MEANS)))
    means[IS_CASE, 0] *= 2
    x = rng.poisson(means).astype(float)
    selector = PanelSelector(ReferenceGenes(scale="unlogged"), x)
    depth_filter = DepthNoiseFilter(selector, x, ROWS, np.arange(len(MEANS)))
    folds = build_binary_folds(x, ROWS, labels, FOLD, 3)
    return depth_filter.restrict_folds(folds, keep_partners=False).eligible


def test_low_count_genes_are_dropped_unless_their_means_differ():
    # By hand: the counting variances differ by 0.8 / 20 against 0.13 in all, or 0.8 / 5000.
    masks = compute_masks(np.where(IS_CASE, 5, 1))
    assert masks[:, 0].all()
    assert masks[:, 1:100].mean() < 0.05
    assert masks[:, 100:].all()


def test_depth_that_is_unrelated_to_the_class_drops_no_gene():
    assert compute_masks(np.where(ROWS < 60, 5, 1)) is None


def test_held_out_labels_do_not_change_the_mask_of_their_fold():
    depths = np.where(IS_CASE, 5, 1)
    original, flipped = compute_masks(depths), compute_masks(depths, IS_CASE ^ (FOLD == 0))
    assert (flipped[0] == original[0]).all()
    assert (flipped[1] != original[1]).any()
