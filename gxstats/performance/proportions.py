"""One proportion with its confidence interval."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
lazy from matplotlib.axes import Axes
lazy from scipy.stats import binomtest

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Floats, Ints
from gxstats.plots.forest import plot_forest
from gxstats.stats.intervals import (
    ALTERNATIVES,
    METHODS,
    compute_proportion_limits,
    compute_t_critical,
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Proportion(Result):
    """A proportion, under the term ``proportion``."""

    null: float | None

    def plot(self, ax: Axes | None = None) -> Axes:
        """The estimate and its interval."""
        row = self["proportion"]
        label = f"{row.extra['count']:,} of {row.extra['n']:,}"
        return plot_forest(
            [label], [row], ax=ax, xlabel="Proportion", limits=(0, 1), reference=self.null
        )


def proportion(
    x: int,
    n: int,
    *,
    method: str = "wilson",
    conf_level: float = 0.95,
    alternative: str = "two.sided",
    null: float | None = None,
) -> Proportion:
    r"""A binomial proportion with its confidence interval.

    Parameters
    ----------
    x, n
        The number of successes, and of trials.
    method
        ``wilson``, ``wilson_cc``, ``clopper_pearson``, ``mid_p``, ``jeffreys``, ``agresti_coull``,
        ``likelihood``, ``wald`` or ``wald_cc``.
    conf_level
        The confidence level, such as 0.95.
    alternative
        ``two.sided``; ``greater`` for a lower limit alone; ``less`` for an upper limit alone.
    null
        A value to test, by the exact binomial test.

    Notes
    -----
    Wilson's interval holds every :math:`p` with :math:`|x/n - p| \le z \sqrt{p(1-p)/n}`. It has
    the stated coverage on average over :math:`p`; only ``clopper_pearson`` never falls short. With
    every method the lower limit is exactly 0 at ``x = 0``, and the upper is 1 at ``x = n``.

    The R counterparts are ``DescTools::BinomCI`` and ``binom.test``.

    Examples
    --------
    >>> proportion(8, 10)["proportion"].interval_text()
    '0.4902 to 0.9433'
    """
    x, n = checks.check_integer("x", x), checks.check_integer("n", n, minimum=1)
    if x > n:
        raise InputError(f"x is {x:,}, but there cannot be more successes than n = {n:,} trials.")
    checks.check_choice("method", method, METHODS)
    checks.check_choice("alternative", alternative, ALTERNATIVES)
    conf_level = checks.check_fraction("conf_level", conf_level)
    row = estimate_proportion("proportion", x, n, method, conf_level, alternative=alternative)
    details = [f"{x:,} of {n:,}"]
    if alternative != "two.sided":
        details.append(f"one-sided: the {'lower' if alternative == 'greater' else 'upper'} limit")
    if null is not None:
        null = checks.check_fraction("null", null)
        test = binomtest(x, n, null, alternative.replace(".", "-"))
        row = dataclasses.replace(row, p_value=float(test.pvalue))
        details.append(f"p-value: exact binomial test against {null:g}")
    notes = build_zero_width_notes([row])
    return Proportion(
        title="Proportion", details=tuple(details), estimates=[row], notes=notes, null=null
    )


def estimate_proportion(
    term: str,
    x: int,
    n: int,
    method: str = "wilson",
    conf_level: float = 0.95,
    effective_n: float | None = None,
    *,
    alternative: str = "two.sided",
) -> Estimate:
    """The row for ``x`` of ``n``, with the interval of ``effective_n`` independent trials."""
    rate = x / n if n else math.nan
    size = n if effective_n is None else effective_n
    low, high = compute_proportion_limits(
        x if size == n else rate * size, size, method, conf_level, alternative
    )
    return Estimate(
        term,
        rate,
        math.sqrt(rate * (1 - rate) / size) if n else math.nan,
        float(low),
        float(high),
        conf_level,
        method=METHODS[method],
        extra={"count": x, "n": n},
    )


def estimate_effective_size(values: Floats, patients: Ints | None) -> float:
    """Return the number of independent samples whose mean is as precise as that of ``values``.

    The design effect is estimated from per-patient totals, with Korn and Graubard's
    degrees-of-freedom adjustment. The result is at most the number of samples, and at least the
    size under perfect within-patient correlation, which is also returned when the variance is zero.
    """
    n = len(values)
    if patients is None or n == 0:
        return n
    sizes = np.bincount(patients)
    n_patients, min_size = int(np.count_nonzero(sizes)), n**2 / float(sizes @ sizes)
    centred = values - values.mean()
    totals = np.bincount(patients, centred)
    if n_patients < 2 or np.abs(totals).max() < 1e-12:
        return min_size
    design_effect = (totals @ totals) / (centred @ centred) * n_patients / (n_patients - 1)
    design_effect *= (
        compute_t_critical(0.95, n_patients - 1) / compute_t_critical(0.95, n - 1)
    ) ** 2
    return float(np.clip(n / design_effect, min_size, n))


def build_zero_width_notes(rows: list[Estimate]) -> tuple[Note, ...]:
    """A note if any interval has no width."""
    methods = dict.fromkeys(row.method for row in rows if row.conf_low == row.conf_high)
    return tuple(
        Note(
            "interval_collapsed",
            f"The interval ({method}) has no width, because the data show no variation. That "
            "understates the uncertainty: do not report it.",
        )
        for method in methods
    )
