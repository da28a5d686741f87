"""The results of a learning curve: forecasts, and the number of patients for a target."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks, text
from gxstats.core.errors import InputError
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Floats
from gxstats.design.forecast import EXTRAPOLATION_FACTOR, STATUS_NOTE_CODES, Forecast, LearningTrace
from gxstats.design.required_size import RequiredSize, RequiredSizes, solve_required_size
from gxstats.measures.measure import Measure
from gxstats.measures.registry import MEASURES
from gxstats.plots.learning import plot_learning_curve
from gxstats.resampling.cohort import Cohort

_PLOT_RANGE_FACTOR = 3


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SizeForecast(Result):
    """A measure at each training size; column ``n``."""

    def format_row_label(self, estimate: Estimate) -> str:
        label, n = text.format_term(estimate.term), estimate.extra["n"]
        return f"{label} at n = {n:,}" if estimate.term in MEASURES else label


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LearningCurve(SizeForecast):
    """The result of :func:`learning_curve`.

    The rows are the measure at the present size and at twice that, ``gain_from_doubling``
    (positive is better) and ``plateau``.

    Attributes
    ----------
    status
        ``"signal"`` if the curve still improves, ``"flat"`` if it does not, or ``"no signal"``.
    """

    name: str
    status: str
    forecast: Forecast

    @classmethod
    def from_trace(
        cls, name: str, trace: LearningTrace, measure: Measure, conf_level: float, cohort: Cohort
    ) -> LearningCurve:
        forecast, n, sizes = Forecast(trace, measure, conf_level), trace.current_size, trace.sizes
        gain = _build_row("gain_from_doubling", *forecast.doubling_gain, conf_level, 2 * n)
        limit, low, high = forecast.predict_values([math.inf])[:, 0]
        plateau = _build_row("plateau", limit, low, high, conf_level, math.inf)
        if not trace.has_signal:
            gain, plateau = (Estimate(e.term, math.nan, extra=e.extra) for e in (gain, plateau))
        return cls(
            title=f"Learning curve of {name}",
            details=(
                *cohort.describe_samples(),
                f"{trace.subsamples:,} subsamples at each of {len(sizes)} sizes from {sizes[0]:,} "
                f"to {sizes[-1]:,}; seed {trace.seed.entropy}",
            ),
            estimates=[*_build_forecast_rows(forecast, [n, 2 * n]), gain, plateau],
            notes=(*cohort.notes, *forecast.build_status_notes()),
            name=name,
            status=forecast.status,
            forecast=forecast,
        )

    @property
    def methods_text(self) -> str:
        """What was done, for a methods section."""
        trace = self.forecast.trace
        return (
            f"For the learning curve, the whole method was refitted on {trace.subsamples:,} "
            f"stratified subsamples at each of {len(trace.sizes)} sizes and tested on the other "
            f"{trace.metadata.unit_name}s. An inverse power law was fitted by bounded, weighted "
            "least squares. Its band joins the arcsine interval, a bootstrap of the held-out "
            "losses and an allowance for extrapolation that was calibrated by simulation."
        )

    def points(self) -> pd.DataFrame:
        """The observed value of every measure (columns) at each training size (rows)."""
        trace = self.forecast.trace
        observed = {
            measure.name: trace.get_observed_values(measure) for measure in trace.task.measures
        }
        return pd.DataFrame(observed, index=pd.Index(trace.sizes, name="n"))

    def predict(self, n: int | Sequence[int], *, measure: str | None = None) -> SizeForecast:
        """The forecast for a model trained on ``n`` patients: one size or several."""
        forecast, trace = self._get_forecast(measure), self.forecast.trace
        requested = np.ravel(np.asarray(n, dtype=object))
        sizes = [checks.check_integer("n", size, minimum=int(trace.sizes[0])) for size in requested]
        if not sizes:
            raise InputError("Give at least one size n.")
        is_extrapolation = max(sizes) > EXTRAPOLATION_FACTOR * trace.current_size
        return SizeForecast(
            title=f"Forecast from the learning curve of {self.name}",
            details=self.details,
            estimates=_build_forecast_rows(forecast, sizes),
            notes=deduplicate_notes(
                forecast.replace_status_notes(self.notes),
                [trace.build_extrapolation_note()] if is_extrapolation else [],
            ),
        )

    def required_n(self, **target: float | None) -> RequiredSize:
        """The total number of training patients at which one measure reaches a target.

        The keyword is any term of :func:`resample`, as in ``required_n(auc=0.9)``.
        The interval runs from the size at which the band's better edge reaches the target to that
        at which its worse edge does. See :class:`RequiredSize` for the statuses.
        """
        targets = [(name, value) for name, value in target.items() if value is not None]
        if len(targets) != 1:
            raise InputError("Give exactly one target, such as auc=0.9 or balanced_error=0.1.")
        [(measure, value)] = targets
        return solve_required_size(
            self._get_forecast(measure), checks.check_fraction(measure, value), self
        )

    def plot(self, ax: Axes | None = None, *, measure: str | None = None) -> Axes:
        """The points, the curve and its band, to three times the present size.

        To overlay several curves, pass the same axes.
        """
        forecast, trace = self._get_forecast(measure), self.forecast.trace
        end = trace.current_size * (_PLOT_RANGE_FACTOR if trace.has_signal else 1)
        n = np.union1d(np.geomspace(trace.sizes[0], end, 80).clip(max=end), [trace.current_size])
        estimate, low, high = forecast.predict_values(n)
        level = text.format_percent(forecast.conf_level)
        return plot_learning_curve(
            ax,
            pd.DataFrame(
                {"n": trace.sizes, "estimate": trace.get_observed_values(forecast.measure)}
            ),
            pd.DataFrame({"n": n, "estimate": estimate, "conf_low": low, "conf_high": high}),
            current_size=trace.current_size,
            name=self.name if forecast.status == "signal" else f"{self.name} ({forecast.status})",
            xlabel=f"Training {trace.metadata.unit_name}s",
            ylabel=f"{forecast.measure.label}, with {level} band",
        )

    def _get_forecast(self, measure: str | None) -> Forecast:
        default = self.forecast
        if measure is None or measure == default.measure.name:
            return default
        return Forecast(default.trace, default.trace.task.get_measure(measure), default.conf_level)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LearningCurves(SizeForecast):
    """The curves of several methods; column ``name``. ``curves`` has each by its label."""

    curves: Mapping[str, LearningCurve]

    @classmethod
    def from_curves(cls, curves: Mapping[str, LearningCurve]) -> LearningCurves:
        notes = [
            Note(note.code, f"{name}: {note}") if note.code in STATUS_NOTE_CODES else note
            for name, curve in curves.items()
            for note in curve.notes
        ]
        return cls(
            title=f"Learning curves of {len(curves)} methods",
            details=next(iter(curves.values())).details,
            estimates=[e.with_extra(name=name) for name, c in curves.items() for e in c.estimates],
            notes=deduplicate_notes(notes),
            curves=curves,
        )

    @property
    def methods_text(self) -> str:
        """What was done, for a methods section."""
        return (
            f"{next(iter(self.curves.values())).methods_text} All methods had the same subsamples."
        )

    def format_row_label(self, estimate: Estimate) -> str:
        return f"{estimate.extra['name']}: {super().format_row_label(estimate)}"

    def required_n(self, **target: float) -> RequiredSizes:
        """Each method's :meth:`LearningCurve.required_n`."""
        results = {name: curve.required_n(**target) for name, curve in self.curves.items()}
        extrapolation_notes = [
            n for result in results.values() for n in result.notes if n.code == "extrapolated"
        ]
        return RequiredSizes(
            title=f"Training sizes of {len(results)} methods",
            details=tuple(f"{name}: {result.sentence}" for name, result in results.items()),
            estimates=[result["n"].with_extra(name=name) for name, result in results.items()],
            notes=deduplicate_notes(self.notes, extrapolation_notes),
        )

    def plot(self, ax: Axes | None = None, *, measure: str | None = None) -> Axes:
        """All the curves on one plot."""
        for curve in self.curves.values():
            ax = curve.plot(ax, measure=measure)
        assert ax is not None
        return ax


def _build_forecast_rows(forecast: Forecast, sizes: Sequence[int]) -> list[Estimate]:
    columns: Floats = np.transpose(forecast.predict_values(sizes))
    return [
        _build_row(forecast.measure.name, estimate, low, high, forecast.conf_level, n)
        for n, (estimate, low, high) in zip(sizes, columns, strict=True)
    ]


def _build_row(
    term: str, estimate: float, low: float, high: float, conf_level: float, n: float
) -> Estimate:
    limits = {"conf_low": float(low), "conf_high": float(high), "conf_level": conf_level}
    return Estimate(term, float(estimate), method="inverse power law", extra={"n": n}, **limits)
