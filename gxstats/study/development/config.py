"""The configuration of a development study, shared by Python, the command line and ``verify``."""

from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from gxstats.core import checks
from gxstats.core.errors import InputError
from gxstats.core.types import Label, Values
from gxstats.training.gene_columns import GeneSelector

MIN_SUBSAMPLES = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class DevelopmentConfig:
    """The keyword arguments of :func:`develop`. Those that need no data are checked here.

    ``develop_files`` passes an option with the name of a field to that field, and records it.
    """

    positive: Label | None = None
    negative: Label | None = None
    horizon: float | None = None
    method: Any = None
    max_genes: int | None = None
    patient: Values = None
    site: Values = None
    genes: GeneSelector = None
    covariates: Values = None
    scheme: object = None
    permutations: int | None = None
    learning_curve: bool = True
    subsamples: int | None = None
    characteristics: pd.DataFrame | None = None
    seed: int = 0
    n_jobs: int = 1

    def __post_init__(self) -> None:
        checks.check_integer("seed", self.seed)
        if self.horizon is not None:
            checks.check_positive("horizon", self.horizon)
        if self.max_genes is not None:
            checks.check_integer("max_genes", self.max_genes, minimum=1)
        if self.permutations is not None:
            checks.check_resample_count("permutations", self.permutations, minimum=0)
        if self.subsamples is not None:
            checks.check_resample_count("subsamples", self.subsamples, minimum=MIN_SUBSAMPLES)
        if self.learning_curve not in (True, False):
            raise InputError(f"learning_curve must be True or False, not {self.learning_curve!r}.")
        if not isinstance(self.characteristics, pd.DataFrame | None):
            raise InputError(
                "characteristics must be a DataFrame indexed by sample, not a "
                f"{type(self.characteristics).__name__}. For one column, pass column.to_frame()."
            )

    def get_scalar_options(self) -> dict[str, Any]:
        """The non-default text, numbers and flags that affect the results, for the provenance."""
        return {
            field.name: value
            for field in fields(self)
            if isinstance(value := getattr(self, field.name), str | int | float)
            and value != field.default
            and field.name != "n_jobs"
        }
