"""The analysis settings of a validation: its checked arguments, with defaults from its plan."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.performance.bayes.rules import DENSITIES
from gxstats.performance.proportions import METHODS
from gxstats.study.plan.schema import Plan
from gxstats.study.validation.config import ValidationConfig

SAMPLING = ("cohort", "case_control")
_MAX_PROPORTION_COUNT = 20


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The values in effect. A validation from Python records them by field name."""

    agreement: bool
    holdout: bool
    sampling: str | None
    prevalence: tuple[float, ...]
    prior: tuple[float, ...]
    cost_fn: float
    cost_fp: float
    density: str
    probability: bool
    margin: float | None
    curve_details: bool
    no_calls: str
    interval_method: str
    conf_level: float
    seed: int

    @property
    def first_prevalence(self) -> float | None:
        """The prevalence for analyses that take only one."""
        return self.prevalence[0] if self.prevalence else None


def resolve_settings(config: ValidationConfig, plan: Plan | None) -> Settings:
    """Priors and prevalences extend the plan's; other arguments override the plan's."""
    sampling, method, margin = config.sampling, config.interval_method, config.margin
    if sampling is not None:
        sampling = checks.check_choice("sampling", str(sampling).replace("-", "_"), SAMPLING)
    if method is None:
        method = plan.acceptance.method if plan else "wilson"
    plan = plan or Plan()
    analysis = plan.analysis
    cost_fn = analysis.cost_fn if config.cost_fn is None else config.cost_fn
    cost_fp = analysis.cost_fp if config.cost_fp is None else config.cost_fp
    conf_level = plan.acceptance.conf_level if config.conf_level is None else config.conf_level
    settings = Settings(
        agreement=bool(config.agreement or plan.design.comparator),
        holdout=bool(config.holdout or plan.design.holdout),
        sampling=sampling or plan.design.sampling,
        prevalence=_merge_proportions("prevalence", analysis.prevalence, config.prevalence),
        prior=_merge_proportions("prior", analysis.priors, config.prior),
        cost_fn=checks.check_positive("cost_fn", cost_fn),
        cost_fp=checks.check_positive("cost_fp", cost_fp),
        density=checks.check_choice("density", config.density, DENSITIES),
        probability=bool(config.probability),
        margin=analysis.margin if margin is None else checks.check_fraction("margin", margin),
        curve_details=bool(config.curve_details),
        no_calls=plan.acceptance.no_calls,
        interval_method=checks.check_choice("interval_method", method, METHODS),
        conf_level=checks.check_fraction("conf_level", conf_level),
        seed=checks.check_integer("seed", config.seed),
    )
    if settings.agreement and (settings.prevalence or settings.prior or settings.probability):
        raise InputError(
            "Predictive values, Bayes thresholds and calibration need the true class. Against a "
            "comparator, leave out prevalence, prior and probability."
        )
    if not settings.prior and (config.cost_fn, config.cost_fp) != (None, None):
        raise InputError("Costs set a Bayes threshold, which also needs prior= (--prior).")
    return settings


def as_list(value: Any) -> list[Any]:
    """None, one value or several, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _merge_proportions(name: str, planned: list[float], argument: Any) -> tuple[float, ...]:
    values = dict.fromkeys(checks.check_fraction(name, v) for v in [*planned, *as_list(argument)])
    checks.check_integer(
        f"The number of values of {name}", len(values), maximum=_MAX_PROPORTION_COUNT
    )
    return tuple(values)
