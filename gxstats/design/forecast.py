"""From held-out losses at several training sizes to a fitted curve and its band."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gxstats.core.errors import InputError
from gxstats.core.notes import Note
from gxstats.core.sample_metadata import SampleMetadata
from gxstats.core.splits import stratify_patients
from gxstats.core.types import Floats, Ints
from gxstats.design.power_law import PowerLaw, fit_power_law
from gxstats.design.subsamples import MIN_SIZE_COUNT
from gxstats.measures.measure import Measure
from gxstats.measures.summary import PredictionSummary
from gxstats.measures.tasks import TaskSpec, get_task
from gxstats.resampling.loop import BAND, Seed
from gxstats.stats.intervals import compute_z_critical

#: Beyond this multiple of the present size, a forecast is flagged as an extrapolation.
EXTRAPOLATION_FACTOR = 2
#: A curve is flat if doubling the present size is forecast to gain less than this.
FLAT_GAIN = 0.005
STATUS_NOTE_CODES = ("no_signal", "flat_curve")
_BOOTSTRAP_REPLICATES = 400


@dataclass(frozen=True)
class LearningTrace:
    """Each patient's held-out predictions at each training size."""

    metadata: SampleMetadata
    sizes: Ints
    subsamples: int
    summaries: list[PredictionSummary]
    seed: Seed

    @property
    def task(self) -> TaskSpec:
        return get_task(self.metadata.outcome)

    @property
    def current_size(self) -> int:
        return self.metadata.n_patients

    @property
    def inflation(self) -> float:
        """Nadeau and Bengio's factor at the largest size."""
        return 1 + self.current_size / int(self.sizes[-1])

    @cached_property
    def has_signal(self) -> bool:
        """Whether the fitted discrimination at the largest size exceeds 0.5, one-sided at 5%."""
        sizes, measure = self.sizes.astype(float), self.task.discrimination
        losses = measure.to_loss(self.get_observed_values(measure))
        value = measure.from_loss(fit_power_law(sizes, losses[None], sizes)(sizes[-1:])).item()
        null_error = np.sqrt(self.inflation / (4 * measure.count_trials(self.summaries[-1])))
        return bool(value - measure.chance_value > compute_z_critical(0.9) * null_error)

    def build_no_signal_note(self) -> Note:
        message = (
            "There is no signal to extrapolate: at the largest training size the "
            f"{self.task.discrimination.label} does not differ significantly from 0.5. More "
            "patients may reveal a weak signal, but these data cannot say how many: use the "
            "interval of any forecast, not its estimate."
        )
        return Note("no_signal", message)

    def build_extrapolation_note(self) -> Note:
        message = (
            f"This extrapolates to more than twice the present {self.current_size:,} "
            f"{self.metadata.unit_name}s. Go by the interval, and trace the curve again as they "
            "accrue."
        )
        return Note("extrapolated", message)

    def get_observed_values(self, measure: Measure) -> Floats:
        return np.array([measure.compute_value(summary) for summary in self.summaries])

    def bootstrap_values(self, measure: Measure) -> Floats:
        """Return bootstrap replicates (rows) of each size's value (columns), without refitting."""
        return measure.compute_replicates(self.summaries, self._bootstrap_weights)

    @cached_property
    def _bootstrap_weights(self) -> Floats:
        rng = self.seed.spawn_child(BAND).create_generator()
        stratum = stratify_patients(self.metadata.outcome.get_strata(), self.metadata.patients)[1]
        weights = np.empty((_BOOTSTRAP_REPLICATES, len(stratum)))
        for level in np.unique(stratum):
            n = np.count_nonzero(stratum == level)
            weights[:, stratum == level] = rng.multinomial(
                n, np.full(n, 1 / n), _BOOTSTRAP_REPLICATES
            )
        return weights[:, self.metadata.units.patient]


@dataclass(frozen=True)
class Forecast:
    """The fitted curve of one measure. Internally it is a loss between 0 and 1."""

    trace: LearningTrace
    measure: Measure
    conf_level: float

    @cached_property
    def _power_laws(self) -> PowerLaw:
        """The fit to the observed losses, then those to the replicates."""
        values = np.vstack(
            [
                self.trace.get_observed_values(self.measure),
                self.trace.bootstrap_values(self.measure),
            ]
        )
        is_defined = ~np.isnan(values[0])
        if np.count_nonzero(is_defined) < MIN_SIZE_COUNT:
            raise InputError(
                f"The {self.measure.label} is undefined at most training sizes, because one "
                "class was never called or no pair was comparable. Choose another measure."
            )
        losses, sizes = (
            self.measure.to_loss(values[:, is_defined]),
            self.trace.sizes[is_defined].astype(float),
        )
        return fit_power_law(sizes, np.where(np.isnan(losses), losses[0], losses), weights=sizes)

    @property
    def parameters(self) -> tuple[float, float, float]:
        law = self._power_laws
        return float(law.plateau[0]), float(law.scale[0]), float(law.decay[0])

    @cached_property
    def status(self) -> str:
        """``"no signal"``, ``"flat"`` or, for a curve that still improves, ``"signal"``."""
        if not self.trace.has_signal:
            return "no signal"
        return "flat" if self.doubling_gain[0] < FLAT_GAIN else "signal"

    @cached_property
    def doubling_gain(self) -> tuple[float, float, float]:
        """The improvement from the present size to twice that, and its limits."""
        return self.estimate_gain(self.trace.current_size, 2 * self.trace.current_size)

    def build_status_notes(self) -> tuple[Note, ...]:
        if self.status != "flat":
            return (self.trace.build_no_signal_note(),) if self.status == "no signal" else ()
        gain, _, upper_limit = self.doubling_gain
        message = (
            f"The curve is flat: more {self.trace.metadata.unit_name}s are unlikely to help. "
            f"Twice as many are forecast to improve the {self.measure.label} by {gain:.3f} (upper "
            f"confidence limit {upper_limit:.3f})."
        )
        return (Note("flat_curve", message),)

    def replace_status_notes(self, notes: Sequence[Note]) -> tuple[Note, ...]:
        """A curve's ``notes`` for this measure, which can be flat where another is not."""
        other_notes = [note for note in notes if note.code not in STATUS_NOTE_CODES]
        return (*other_notes, *self.build_status_notes())

    def predict_values(self, n: Sequence[float] | Floats) -> Floats:
        """Three rows: the forecast at each size, and its lower and upper limits."""
        fitted, optimistic, pessimistic = map(self.measure.from_loss, self.predict_losses(n))
        return np.stack(
            [fitted, np.minimum(optimistic, pessimistic), np.maximum(optimistic, pessimistic)]
        )

    def predict_losses(self, n: Sequence[float] | Floats | Ints) -> tuple[Floats, Floats, Floats]:
        """The fitted loss at each size, and the lower and upper limits of its band."""
        n, largest = np.asarray(n, dtype=float), float(self.trace.sizes[-1])
        fitted = self._power_laws(n)[0].clip(0, 1)
        anchor = np.where(n < largest, fitted, self._power_laws(np.array([largest]))[0].clip(0, 1))
        lower, upper = self.measure.compute_loss_limits(
            anchor, self.trace.summaries[-1], self.trace.inflation, self.conf_level
        )
        lower_margin, upper_margin = self._compute_error_margins(largest, np.maximum(n, largest))
        lower = np.maximum(fitted - np.hypot(anchor - lower, lower_margin), 0)
        # The upper limit of the loss does not increase with the training size.
        upper = np.minimum(fitted + np.hypot(upper - anchor, upper_margin), upper)
        return fitted, lower, upper

    def estimate_gain(self, start: float, end: float) -> tuple[float, float, float]:
        """The improvement from one size to a larger, and its limits.

        The lower limit is 0: a curve levels off once the right genes are found, however steeply
        it has risen, and no pilot shows when that will be.
        """
        before, after = self._power_laws(np.array([start, end], dtype=float))[0]
        lower_margin = self._compute_error_margins(start, np.array([end], dtype=float))[0].item()
        gain, unit = before - after, self.measure.range_width
        return unit * gain, 0.0, unit * min(gain + lower_margin, before)

    def _compute_error_margins(self, start: float, n: Floats) -> tuple[Floats, Floats]:
        """Return the lower and upper error margins of the change in loss from ``start`` to n."""
        before = self._power_laws(np.array([start]))
        z, decreases = compute_z_critical(self.conf_level), before[1:] - self._power_laws(n)[1:]
        noise = z * np.sqrt(self.trace.inflation) * decreases.std(axis=0)
        # With gene selection a curve can steepen beyond the pilot, which no power law does. In
        # benchmarks/backtest_learning_curve.py, a 95% band had to let the loss fall as 1/n.
        model_error = z / compute_z_critical(0.95) * before[0] * (1 - start / n)
        return np.hypot(noise, model_error), noise
