"""Development from files, for the command line and ``verify``."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from gxstats.commands.input_tables import READING_OPTIONS, InputTables
from gxstats.commands.option_syntax import parse_method, parse_scheme
from gxstats.core.errors import InputError, create_unknown_name_error
from gxstats.core.survival_outcome import SurvivalOutcome
from gxstats.core.types import Label, Values
from gxstats.resampling.patients import choose_patient_argument
from gxstats.study.artifacts.provenance import drop_unset_options
from gxstats.study.development.config import DevelopmentConfig
from gxstats.study.development.result import Development
from gxstats.study.development.workflow import run_development
from gxstats.training.cutoffs import Cutoff, cutoff

# The fields of DevelopmentConfig that are built from options with other names.
_DERIVED_FIELDS = {"method", "learning_curve", "characteristics"}
_SURVIVAL_OPTIONS = ("time", "event", "event_value", "horizon", "time_unit", "risk_quantiles")
_CLASS_OPTIONS = (
    *("positive", "negative", "min_sensitivity", "min_specificity"),
    *("prior", "cost_fn", "cost_fp"),
)


class FileOptions(pydantic.BaseModel, extra="allow", frozen=True):
    """The options that name columns, control reading or need parsing.

    Any other option is a field of ``DevelopmentConfig``, and is passed to it unchanged.
    """

    outcome: str | None = None
    time: str | None = None
    event: str | None = None
    event_value: Label | None = None
    time_unit: str | None = None
    risk_quantiles: list[float] = []
    methods: list[str] = []
    preprocess: list[str] = []
    scheme: str | None = None
    min_sensitivity: float | None = None
    min_specificity: float | None = None
    prior: float | None = None
    cost_fn: float | None = None
    cost_fp: float | None = None
    no_learning_curve: bool = False
    patient: str | None = None
    no_patient: bool = False
    site: str | None = None
    covariates: list[str] = []
    id: str | None = None
    where: list[str] = []
    decimal: str | None = None
    orientation: str | None = None
    sheet: str | None = None
    expression_sheet: str | None = None
    strand: str = "unstranded"
    last_cycle: float | None = None

    def build_config(self, n_jobs: int) -> DevelopmentConfig:
        """The configuration without its columns, so that it is checked before a file is read."""
        config_options = self.model_extra or {}
        known = {field.name for field in dataclasses.fields(DevelopmentConfig)} - _DERIVED_FIELDS
        if unknown := sorted(config_options.keys() - known):
            names = sorted(known | FileOptions.model_fields.keys())
            raise create_unknown_name_error("option", unknown[0], names)
        self.check_outcome_options()
        rule = self._build_cutoff()
        methods = [parse_method(text, rule, self.preprocess) for text in self.methods or [""]]
        for method in methods if self.risk_quantiles else ():
            method.set_params(risk_quantiles=self.risk_quantiles).build_spec()
        return DevelopmentConfig(
            method=methods,
            scheme=None if self.scheme is None else parse_scheme(self.scheme),
            learning_curve=not self.no_learning_curve,
            n_jobs=n_jobs,
            **config_options,
        )

    def read_outcome(self, tables: InputTables) -> Values:
        """The column of classes, or the follow-up."""
        if self.outcome is not None:
            return tables.get_column(self.outcome)
        time, event = tables.get_column(self.time), tables.get_column(self.event)
        return SurvivalOutcome(time, event, event_value=self.event_value, time_unit=self.time_unit)

    def check_outcome_options(self) -> None:
        """Require one kind of outcome, and refuse the options of the other kind."""
        if self.outcome is None and (self.time is None or self.event is None):
            raise InputError(
                "Name the outcome: --outcome COL for classes, or both --time COL and --event COL "
                "for time to event."
            )
        options = drop_unset_options(self.model_dump())
        outcome_option, other_kind, other_options = (
            ("--time", "classes", _CLASS_OPTIONS)
            if self.outcome is None
            else ("--outcome", "time to event", _SURVIVAL_OPTIONS)
        )
        if conflicts := [name for name in other_options if name in options]:
            option = conflicts[0].replace("_", "-").replace("quantiles", "quantile")
            raise InputError(
                f"--{option} is for {other_kind}, so it cannot be combined "
                f"with {outcome_option}. Give --outcome for classes, or --time and --event for "
                "time to event."
            )

    def _build_cutoff(self) -> Cutoff | None:
        options = drop_unset_options(
            {
                "sensitivity": self.min_sensitivity,
                "specificity": self.min_specificity,
                "prior": self.prior,
                "cost_fn": self.cost_fn,
                "cost_fp": self.cost_fp,
            }
        )
        return cutoff(**options) if options else None


def develop_files(
    files: Mapping[str, Path], *, n_jobs: int = 1, command: str | None = None, **options: Any
) -> Development:
    """Develop on the files with the roles ``expression`` and ``samples``.

    ``options`` are those of :class:`FileOptions`. ``no_patient`` disables the inference of
    patients; a ``patient`` column is then used as it is.
    """
    file_options = FileOptions(**drop_unset_options(dict(sorted(options.items()))))
    config = file_options.build_config(n_jobs)
    tables = InputTables.read(files, **file_options.model_dump(include=set(READING_OPTIONS)))
    outcome, patients = file_options.read_outcome(tables), tables.get_column(file_options.patient)
    config = dataclasses.replace(
        config,
        patient=choose_patient_argument(patients, file_options.no_patient),
        site=tables.get_column(file_options.site),
        covariates=[tables.get_column(name) for name in file_options.covariates],
        characteristics=tables.samples,
    )
    result = run_development(tables.expression, outcome, config)
    recorded = drop_unset_options(file_options.model_dump()) | {"seed": config.seed}
    return result.replace_provenance(tables.build_provenance("develop", recorded, command))
