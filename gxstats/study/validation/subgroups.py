"""The cohorts, sites and subgroups of a validation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.result import Estimate, Result
from gxstats.core.types import Bools
from gxstats.study.groups import is_continuous, split_at_median, split_by_level
from gxstats.study.validation.data import ValidationData

POOLED = "All samples"
_MAX_GROUP_COUNT = 60


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Subgroups(Result):
    """Rows with the columns ``factor`` and ``level``; the pooled rows have an empty factor.

    A row whose term ends in ``_heterogeneity`` tests whether a rate is the same at all levels.
    """

    def format_row_label(self, estimate: Estimate) -> str:
        parts = (
            estimate.extra["factor"],
            estimate.extra["level"],
            super().format_row_label(estimate),
        )
        return ", ".join(part for part in parts if part)


def iterate_factors(data: ValidationData[Any]) -> Iterator[tuple[str, dict[str, Bools]]]:
    for role in ("cohort", "site", "by"):
        for name, column in data.get_columns(role).items():
            is_split = role == "by" and is_continuous(column)
            if not is_split and column.nunique() > _MAX_GROUP_COUNT:
                values = column.dropna().unique()
                raise InputError(
                    f"{name} has {len(values):,} different values "
                    f"({format_truncated_list(values, 3)}), but the limit for subgroups is "
                    f"{_MAX_GROUP_COUNT}. Is it an id?"
                )
            groups = split_at_median(column) if is_split else split_by_level(column)
            yield f"{name} (split at the median)" if is_split else str(name), groups
