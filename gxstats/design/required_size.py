"""The number of training patients at which a learning curve reaches a target."""

import math
from dataclasses import dataclass

import numpy as np

from gxstats.core import text
from gxstats.core.notes import Note
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Bools, Ints
from gxstats.design.forecast import EXTRAPOLATION_FACTOR, Forecast

#: No size is reported beyond this multiple of the present size.
MAX_EXTRAPOLATION_FACTOR = 10


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RequiredSize(Result):
    """The term ``n``: the total number of training patients.

    Attributes
    ----------
    status
        ``"reached"`` at the present size or below; ``"reachable"`` within twice that;
        ``"extrapolated"`` within ten times; ``"not reachable"`` within ten times (``n`` is
        infinite), as is any target that a flat curve does not meet already; or ``"no signal"``
        (``n`` is NaN).
    sentence
        The answer in words.
    """

    status: str
    sentence: str

    @property
    def n(self) -> float:
        return self.estimates[0].estimate


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RequiredSizes(Result):
    """The term ``n`` for each of several methods; columns ``name`` and ``status``."""

    @property
    def sentence(self) -> str:
        return " ".join(self.details)

    def format_row_label(self, estimate: Estimate) -> str:
        return f"{estimate.extra['name']}: {estimate.extra['status']}"


def solve_required_size(forecast: Forecast, target: float, curve: Result) -> RequiredSize:
    trace, is_error = forecast.trace, forecast.measure.minimize
    goal = f"{forecast.measure.label} {'≤' if is_error else '≥'} {target:g}"
    row, notes = Estimate("n", math.nan), forecast.replace_status_notes(curve.notes)
    status, sentence = "no signal", f"No size can be named for {goal}: the curve shows no signal."
    if trace.has_signal:
        sizes = np.arange(trace.sizes[0], MAX_EXTRAPOLATION_FACTOR * trace.current_size + 1)
        target_loss = forecast.measure.to_loss(target)
        n, lower, upper = (
            _find_first_size(sizes, loss <= target_loss) for loss in forecast.predict_losses(sizes)
        )
        is_flat = forecast.status == "flat"
        if is_flat and n > trace.current_size:  # the fitted gain would be extrapolated noise
            n = upper = math.inf
        row = Estimate(
            "n", n, conf_low=lower, conf_high=upper, conf_level=forecast.conf_level, method="band"
        )
        status = _classify_size(n, trace.current_size)
        if is_flat:
            sentence = _format_flat_sentence(forecast, goal, status == "reached")
        else:
            sentence = _format_sentence(row, goal, sizes, trace.metadata.unit_name)
        if status == "extrapolated":
            notes += (trace.build_extrapolation_note(),)
        if status == "not reachable":
            notes += (Note("not_reachable", sentence),)
    return RequiredSize(
        title=f"Training size for {goal}: {status}",
        details=(*curve.details, *(() if status == "not reachable" else (sentence,))),
        estimates=[row.with_extra(measure=forecast.measure.name, target=target, status=status)],
        notes=notes,
        status=status,
        sentence=sentence,
    )


def _find_first_size(sizes: Ints, reached: Bools) -> float:
    return int(sizes[reached.argmax()]) if reached.any() else math.inf


def _classify_size(n: float, current_size: int) -> str:
    if math.isinf(n):
        return "not reachable"
    if n > EXTRAPOLATION_FACTOR * current_size:
        return "extrapolated"
    return "reachable" if n > current_size else "reached"


def _format_flat_sentence(forecast: Forecast, goal: str, is_reached: bool) -> str:
    size, noun = forecast.trace.current_size, forecast.trace.metadata.unit_name
    value, low, high = forecast.predict_values([size])[:, 0]
    return (
        f"The curve is flat: more {noun}s are unlikely to help. With the present {size:,}, the "
        f"{forecast.measure.label} is {value:.3f} ({text.format_percent(forecast.conf_level)} CI "
        f"{low:.3f} to {high:.3f}), so the estimate {'meets' if is_reached else 'does not meet'} "
        f"the target {goal}."
    )


def _format_sentence(row: Estimate, goal: str, sizes: Ints, noun: str) -> str:
    def format_size(n: float) -> str:
        if math.isinf(n):
            return f"more than {sizes[-1]:,}"
        return f"{n:,} or fewer" if n == sizes[0] else f"{n:,}"

    level = text.format_percent(row.conf_level)
    if math.isfinite(row.estimate):
        return (
            f"The learning curve reaches {goal} with {format_size(row.estimate)} training {noun}s "
            f"({level} CI {format_size(row.conf_low)} to {format_size(row.conf_high)})."
        )
    prefix = f"The fitted curve does not reach {goal} within {sizes[-1]:,} training {noun}s"
    if math.isinf(row.conf_low):
        return f"{prefix}, and nor does its {level} band."
    lower_limit = format_size(row.conf_low)
    return f"{prefix}, though its {level} band does not rule that out from {lower_limit}."
