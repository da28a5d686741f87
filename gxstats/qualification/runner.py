"""Software qualification: the packaged reference cases, run on this installation."""

import dataclasses
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gxstats.core.notes import Note
from gxstats.core.progress import track_progress
from gxstats.core.result import Estimate
from gxstats.core.text import format_count
from gxstats.io.hashing import hash_file
from gxstats.qualification.cases import REFERENCE_DIRECTORY, Case, Comparison, read_cases, run_case
from gxstats.qualification.report import build_qualification_report
from gxstats.reporting.document import Document
from gxstats.study.artifacts.dossier import Study
from gxstats.study.artifacts.provenance import Provenance
from gxstats.study.sections.common.provenance import build_provenance_record

_MAX_PRINTED_CASES = 10


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Qualification(Study):
    """The outcome of :func:`qualify`. It is true if every case passed.

    Attributes
    ----------
    failed
        The ids of the cases that failed.
    """

    failed: tuple[str, ...]
    rows: tuple[Mapping[str, Any], ...]

    @property
    def passed(self) -> bool:
        return not self.failed

    def __bool__(self) -> bool:
        return self.passed

    def values(self) -> pd.DataFrame:
        """A row for each value: its case, source, expected and obtained values, and tolerance."""
        return pd.DataFrame(list(self.rows))

    def document(self) -> Document:
        record = build_provenance_record(self.provenance, None, None)
        return build_qualification_report(self.values(), self.tidy(), record, self.notes)


def qualify() -> Qualification:
    """Check this installation against results from R packages and published tables.

    The reference cases that come with the package are recomputed by the same code as
    in its own tests. A case passes if each value is within ``abs + rel * |expected|`` of the
    reference. One that raises an error fails, and the others still run.

    Returns
    -------
    Qualification
        With ``passed``, ``failed`` and ``values()``; terms ``cases``, ``values`` and
        ``cases_failed``. ``save(directory)`` writes the software qualification report.

    Examples
    --------
    >>> qualify().save("qualification")  # doctest: +SKIP
    """
    paths = sorted(REFERENCE_DIRECTORY.glob("*.json"))
    cases = [case for path in paths for case in read_cases(path)]
    if not cases:
        raise FileNotFoundError(
            f"{REFERENCE_DIRECTORY} has no reference cases. Install gxstats again."
        )
    rows = [
        row
        for case in track_progress(cases, "Reference cases", len(cases))
        for row in _build_case_rows(case)
    ]
    failed = tuple(dict.fromkeys(f"{r['topic']}/{r['case']}" for r in rows if not r["passed"]))
    details = [
        f"{len(cases) - len(failed):,} of {format_count(len(cases), 'reference case')} passed"
    ]
    details += [f"failed: {case}" for case in failed[:_MAX_PRINTED_CASES]]
    if omitted_count := len(failed[_MAX_PRINTED_CASES:]):
        details.append(f"... and {omitted_count:,} more")
    counts = {"cases": len(cases), "values": len(rows), "cases_failed": len(failed)}
    message = "This installation does not reproduce every reference value. Do not rely on it."
    hashes = {path.stem: hash_file(path) for path in paths}
    return Qualification(
        title="Qualification FAILED" if failed else "Qualification passed",
        details=tuple(details),
        estimates=[Estimate(term, count) for term, count in counts.items()],
        notes=(Note("qualification_failed", message),) if failed else (),
        provenance=Provenance("qualify", fingerprints=hashes, from_files=True),
        failed=failed,
        rows=tuple(rows),
    )


def run_qualification(files: Mapping[str, Path], *, command: str | None = None) -> Qualification:
    """:func:`qualify` for the command line and ``verify``. ``files`` is unused."""
    result = qualify()
    return result.replace_provenance(dataclasses.replace(result.provenance, command=command))


def _build_case_rows(case: Case) -> list[dict[str, Any]]:
    try:
        comparisons = run_case(case) or [Comparison("error", "a value", "none", 0)]
    except Exception as error:  # any failure of the installation belongs in the report
        comparisons = [Comparison("error", "no error", f"{type(error).__name__}: {error}", 0)]
    source = case.source
    common = {
        "topic": case.topic,
        "kind": case.kind,
        "method": str(case.options.get("method", "")),
        "case": case.id,
        "source": " ".join(str(part) for part in (source["name"], source.get("version")) if part),
    }
    return [
        common
        | {
            "statistic": re.sub(r"\[\d+\]", "", comparison.field),
            "value": comparison.field,
            "expected": comparison.expected,
            "obtained": comparison.obtained,
            "tolerance": comparison.allowed,
            "difference": _compute_difference(comparison),
            "passed": comparison.passed,
        }
        for comparison in comparisons
    ]


def _compute_difference(comparison: Comparison) -> float:
    pair = comparison.expected, comparison.obtained
    if all(isinstance(value, int | float) and math.isfinite(value) for value in pair):
        return float(abs(pair[0] - pair[1]))
    return 0.0 if comparison.passed else math.inf
