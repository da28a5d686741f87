"""Slow reference implementations of the selectors and rules, from their definitions."""

import itertools
from fractions import Fraction

import numpy as np
from scipy import optimize, stats
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import gxstats as gx
from gxstats.algorithms.folds import CachedMatrix, Folds
from gxstats.core.labels import Classes
from gxstats.core.outcomes import BinaryOutcome
from gxstats.core.splits import assign_stratified_folds

BINARY_METHODS = gx.methods().query("outcomes.str.contains('binary')").index.tolist()


def simulate_study(seed, n=(13, 10), p=30, ties=False):
    """Unbalanced classes, a few shifted genes and some correlation. With ties: few levels."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat([False, True], n))
    x = rng.normal(size=(len(y), p)) + 0.5 * rng.normal(size=(len(y), 1)) + rng.normal(size=p)
    x[:, rng.choice(p, 3, replace=False)] += np.outer(y, [1.2, -1, 0.8])
    return (np.round(1.5 * x) if ties else x), y


def make_folds(x, y, k=3, rows=None):
    rows = np.arange(len(x)) if rows is None else rows
    fold = assign_stratified_folds(y[rows], k, np.random.default_rng(0), rows)
    return build_binary_folds(x, rows, y[rows], fold, k)


def build_binary_folds(x, rows, is_positive, fold, count):
    return Folds(CachedMatrix(x), rows, BinaryOutcome(is_positive, Classes(1, 0)), fold, count)


def iter_training_sets(folds):
    """Each set's training values and classes, its held-out values, and which rows those are."""
    x = folds.matrix.values[folds.rows]
    for f in range(folds.count):
        yield (
            x[folds.fold != f],
            folds.is_positive[folds.fold != f],
            x[folds.fold == f],
            folds.fold == f,
        )


def _enumerate_splits(values):
    return [values > level for level in [-np.inf, *np.unique(values)]]


def _compute_entropy(y):
    return stats.entropy([y.sum(), (~y).sum()]) if len(y) else 0.0


def _count_median_votes(g, y):
    nearer_positive = np.abs(g - np.median(g[~y])) - np.abs(g - np.median(g[y]))
    return (nearer_positive[y] > 0).sum() + (nearer_positive[~y] < 0).sum()


GENE_STATISTICS = {
    "t": lambda g, y: stats.ttest_ind(g[y], g[~y]).statistic,
    "welch": lambda g, y: stats.ttest_ind(g[y], g[~y], equal_var=False).statistic,
    "snr": lambda g, y: (g[y].mean() - g[~y].mean()) / (g[y].std(ddof=1) + g[~y].std(ddof=1)),
    "pearson": lambda g, y: np.corrcoef(g, y)[0, 1],
    "spearman": lambda g, y: np.corrcoef(stats.rankdata(g), y)[0, 1],
    "wilcoxon": lambda g, y: np.sign(g[y][:, None] - g[~y]).sum(),
    "tnom": lambda g, y: max(max((c == y).sum(), (c != y).sum()) for c in _enumerate_splits(g)),
    "info_gain": lambda g, y: max(
        _compute_entropy(y)
        - c.mean() * _compute_entropy(y[c])
        - (~c).mean() * _compute_entropy(y[~c])
        for c in _enumerate_splits(g)
    ),
    "median_vote": _count_median_votes,
}


def compute_pooled_covariance(x, y):
    centred = x - np.where(y[:, None], x[y].mean(axis=0), x[~y].mean(axis=0))
    return centred.T @ centred / (len(x) - 2)


def compute_mean_difference(x, y):
    return x[y].mean(axis=0) - x[~y].mean(axis=0)


def compute_fisher_weights(x, y):
    return np.linalg.pinv(compute_pooled_covariance(x, y), rcond=1e-12) @ compute_mean_difference(
        x, y
    )


def compute_projected_t(x, y, genes):
    chosen = x[:, list(genes)]
    z = chosen @ (
        compute_mean_difference(chosen, y) / np.diag(compute_pooled_covariance(chosen, y))
    )
    return (z[y].mean() - z[~y].mean()) / np.sqrt(
        compute_pooled_covariance(z[:, None], y).item() or 1
    )


def select_forward(x, y, size):
    order = []
    while len(order) < size:
        candidates = [g for g in range(x.shape[1]) if g not in order]
        order.append(max(candidates, key=lambda g: compute_projected_t(x, y, [*order, g])))
    return order


def select_floating(x, y, max_size):
    """The best subset of each size, by sequential floating forward search."""

    def score_subset(genes):
        return compute_projected_t(x, y, sorted(genes))

    best, size = {0: set()}, 0
    while size < max_size:
        larger = [best[size] | {g} for g in range(x.shape[1]) if g not in best[size]]
        size += 1
        best[size] = max([*larger, best.get(size, larger[0])], key=score_subset)
        while size > 2:
            smaller = max((best[size] - {g} for g in best[size]), key=score_subset)
            if score_subset(smaller) <= score_subset(best[size - 1]):
                break
            size -= 1
            best[size] = smaller
    return best


def select_greedy_pairs(x, y, size):
    order = []
    while len(order) < size:
        candidates = [g for g in range(x.shape[1]) if g not in order]
        best = max(candidates, key=lambda g: compute_projected_t(x, y, [g]))
        candidates.remove(best)
        order += [best, max(candidates, key=lambda g: compute_projected_t(x, y, [best, g]))]
    return order


def select_from_all_pairs(x, y, size):
    order = []
    pairs = itertools.combinations(range(x.shape[1]), 2)
    for pair in sorted(pairs, key=lambda pair: -compute_projected_t(x, y, pair)):
        if not set(pair) & set(order):
            order += sorted(pair, key=lambda g: -compute_projected_t(x, y, [g]))
    return order[:size]


def eliminate_recursively(x, y, compute_weights):
    remaining, dropped = list(range(x.shape[1])), []
    while len(remaining) > 1:
        dropped.append(remaining.pop(int(np.abs(compute_weights(x[:, remaining], y)).argmin())))
    return remaining + dropped[::-1]


def fit_svm(x, y, cost=100):
    return SVC(kernel="linear", C=cost, class_weight="balanced", tol=1e-10).fit(x, y)


def select_top_pairs(x, y, k, strict):
    """The k greedy disjoint pairs as (score, rank score, genes), in exact arithmetic."""

    def compute_class_difference(values):
        return Fraction(int(values[y].sum()), int(y.sum())) - Fraction(
            int(values[~y].sum()), int((~y).sum())
        )

    twice_ranks, rows = 2 * stats.rankdata(x, axis=1), []
    for a, b in itertools.combinations(range(x.shape[1]), 2):
        below, above = (
            compute_class_difference(x[:, a] < x[:, b]),
            compute_class_difference(x[:, a] > x[:, b]),
        )
        score = max(abs(below), abs(above)) if strict else abs(below - above) / 2
        rows.append(
            (
                score,
                abs(compute_class_difference(twice_ranks[:, a] - twice_ranks[:, b])) / 2,
                {a, b},
            )
        )
    selected = []
    for row in sorted(rows, key=lambda row: (-row[0], -row[1])):
        if len(selected) < k and not any(row[2] & other[2] for other in selected):
            selected.append(row)
    return selected


def _score_linear(weights, x, y, new, centre=np.mean):
    return (new - (centre(x[y], axis=0) + centre(x[~y], axis=0)) / 2) @ weights


def _compute_similarity(a, b, metric):
    if metric == "correlation":
        a, b = a - a.mean(), b - b.mean()
    length = np.linalg.norm(a) * np.linalg.norm(b)
    return a @ b / length if length > 1e-12 else 0.0


def score_nearest_centroid(x, y, new, metric="euclidean", centre="mean"):
    middle = getattr(np, centre)
    negative, positive = middle(x[~y], axis=0), middle(x[y], axis=0)
    if metric in ("cosine", "correlation"):
        return [
            _compute_similarity(u, positive, metric) - _compute_similarity(u, negative, metric)
            for u in new
        ]
    covariance = compute_pooled_covariance(x, y)
    if metric == "euclidean":
        covariance = np.diag(covariance).mean() * np.eye(len(covariance))
    inverse = np.linalg.pinv(covariance, rcond=1e-12)
    return [
        ((u - negative) @ inverse @ (u - negative) - (u - positive) @ inverse @ (u - positive)) / 2
        for u in new
    ]


def score_gaussian(x, y, new, independent):
    def log_density(members):
        covariance = np.atleast_2d(np.cov(members.T))
        covariance = np.diag(np.diag(covariance)) if independent else covariance
        return stats.multivariate_normal(members.mean(axis=0), covariance).logpdf(new)

    return log_density(x[y]) - log_density(x[~y])


def score_nearest_neighbors(x, y, new, k, metric="euclidean"):
    weights, votes = np.where(y, 1 / y.sum(), 1 / (~y).sum()), []
    for u in new:
        distances = np.array(
            [
                ((u - v) ** 2).sum()
                if metric == "euclidean"
                else -_compute_similarity(u, v, metric)
                for v in x
            ]
        )
        near = distances <= np.sort(distances)[k - 1] + 1e-10
        votes.append(weights[near & y].sum() / weights[near].sum())
    return votes


def score_ridge_logistic(x, y, new):
    weights = np.where(y, 1 / y.sum(), 1 / (~y).sum())
    scale = np.sqrt(np.diag(np.atleast_2d(np.cov(x.T, aweights=weights, bias=True))))
    model = LogisticRegression(class_weight="balanced", tol=1e-12, solver="newton-cholesky")
    return model.fit(x / scale, y).decision_function(new / scale)


def score_weighted_vote(x, y, new):
    weights = np.array([GENE_STATISTICS["snr"](g, y) for g in x.T])
    votes = weights * (new - (x[y].mean(axis=0) + x[~y].mean(axis=0)) / 2)
    return votes.sum(axis=1) / np.abs(votes).sum(axis=1)


RULE_SCORES = {
    "nmc": score_nearest_centroid,
    "dlda": lambda x, y, new: _score_linear(
        compute_mean_difference(x, y) / np.diag(compute_pooled_covariance(x, y)), x, y, new
    ),
    "fld": lambda x, y, new: _score_linear(compute_fisher_weights(x, y), x, y, new),
    "ccp": lambda x, y, new: _score_linear(GENE_STATISTICS["t"](x, y), x, y, new),
    "golub": score_weighted_vote,
    "naive_bayes": lambda x, y, new: score_gaussian(x, y, new, independent=True),
    "qda": lambda x, y, new: score_gaussian(x, y, new, independent=False),
    "knn": score_nearest_neighbors,
    "svm": lambda x, y, new, cost: fit_svm(x, y, cost).decision_function(new),
    "logistic": score_ridge_logistic,
}


def solve_liknon(x, y, costs):
    """The weights, the intercept and the objective of the whole linear programme."""
    signs, (n, p) = np.where(y, 1.0, -1.0)[:, None], x.shape
    margins = np.hstack([signs * x, -signs * x, np.eye(n), signs])
    bounds = [(0, None)] * (2 * p + n) + [(None, None)]
    solved = optimize.linprog([*np.ones(2 * p), *costs, 0], -margins, -np.ones(n), bounds=bounds)
    return solved.x[:p] - solved.x[p : 2 * p], solved.x[-1], solved.fun
