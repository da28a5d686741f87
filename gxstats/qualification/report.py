"""The software qualification report."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gxstats.core import text
from gxstats.core.notes import Note
from gxstats.reporting.document import (
    Banner,
    Block,
    Data,
    Document,
    Facts,
    Mark,
    Notes,
    Paragraph,
    Section,
    Table,
    Text,
)

TOPICS = {
    "proportion_ci": "Intervals for a proportion",
    "two_by_two": "Accuracy and agreement",
    "paired_tests": "Paired comparisons of tests",
    "roc": "ROC curves",
    "multiclass": "Several classes",
    "calibration_utility": "Calibration and net benefit",
    "survival": "Survival",
    "prognostic": "Prognostic scores",
    "sample_size": "Sample size and power",
    "classifiers": "Preprocessing and error estimates",
    "batch": "Batch adjustment and reference genes",
    "lai2006": "Comparison of methods",
}
_SPELLINGS = """Agresti Buderer CI Clopper Coull CPM DeLong Dobbin Haldane Hanley Jeffreys Kaplan LR
McNeil McNemar Meier Newcombe Pearson ROC SE Simon Tango TMM Wald Whitney Wilson Youden"""
_WORDS = {word.lower(): word for word in _SPELLINGS.split()} | {
    "cc": "with continuity correction",
    "chisq": "chi-square",
    "632": ".632",
}
_MAX_LISTED_FAILURES = 200
_PASSED, _FAILED = Mark("pass", "met"), Mark("FAIL", "failed")

_SCOPE = (
    "Each reference case is an input with results from an outside source: an R package, a "
    "published table, or a published formula worked independently. The cases were computed on this "
    "installation when this report was made. A number passes if it is within the tolerance of the "
    "reference; text, and undefined or infinite values, must match exactly.",
    "The tables have a row for each statistic and source. The row counts the values that were "
    "compared, and shows the one that came nearest to failing. Every value, with its case, is in "
    "tables/values.csv and results.json.",
    "This is evidence that the listed computations are right on this installation. It does not "
    "cover gene selection, the fitting of classifiers, resampling or the reading of files, whose "
    "reference data cannot be distributed or which have no single right answer. It is no judgement "
    "on any study's design or data.",
)


def build_qualification_report(
    values: pd.DataFrame, counts: pd.DataFrame, provenance: Mapping[str, Any], notes: Sequence[Note]
) -> Document:
    topics = {topic: rows for topic in TOPICS if len(rows := values[values["topic"] == topic])}
    versions = [(name, version) for name, version in provenance["versions"].items()]
    front: list[Block] = [
        _build_banner(values),
        Notes(notes),
        _build_overview(topics),
        Data("performance", counts),
        Data("values", values.drop(columns=["kind", "method", "statistic", "difference"])),
    ]
    sections = [
        Section("scope", "What was checked", [Paragraph(description) for description in _SCOPE]),
        *_build_failure_sections(values[~values["passed"]]),
        Section("software", "Software", [Facts([*versions, ("System", provenance["platform"])])]),
        *(
            Section(topic, TOPICS[topic], [_build_statistics_table(topic, r)])
            for topic, r in topics.items()
        ),
        _build_provenance_section(provenance),
    ]
    title = f"gxstats {provenance['versions']['gxstats']}"
    return Document(
        "Software qualification report", title, front, sections, notes, None, provenance
    )


def _build_banner(values: pd.DataFrame) -> Banner:
    cases = values.groupby(["topic", "case"])["passed"].all()
    if cases.all():
        description = (
            f"All {len(values):,} values of {len(cases):,} cases agree with their sources."
        )
        return Banner("Passed", description, "met")
    return Banner(
        "Failed", f"{(~cases).sum():,} of {len(cases):,} reference cases failed.", "failed"
    )


def _build_overview(topics: Mapping[str, pd.DataFrame]) -> Table:
    data = pd.DataFrame(
        {
            "topic": topic,
            "cases": rows["case"].nunique(),
            "values": len(rows),
            "cases_failed": rows.loc[~rows["passed"], "case"].nunique(),
        }
        for topic, rows in topics.items()
    )
    rows: list[list[Text]] = [
        [TOPICS[topic], f"{cases:,}", f"{values:,}", f"{failed:,}", _FAILED if failed else _PASSED]
        for topic, cases, values, failed in data.itertuples(index=False)
    ]
    header = ["Topic", "Cases", "Values", "Cases failed", "Result"]
    return Table("topics", "Reference cases by topic.", header, rows, data)


def _build_failure_sections(failed: pd.DataFrame) -> list[Section]:
    if failed.empty:
        return []
    rows = [
        [row.case, row.value, *_format_comparison(row)]
        for row in failed.head(_MAX_LISTED_FAILURES).itertuples()
    ]
    header = ["Case", "Value", "Expected", "Obtained", "Tolerance"]
    shown = f"The first {len(rows):,} of {len(failed):,}." if len(failed) > len(rows) else ""
    table = Table("failures", "Values that failed.", header, rows, None, "llrrr", shown)
    return [Section("failed", "Failures", [table])]


def _build_statistics_table(topic: str, values: pd.DataFrame) -> Table:
    relative_difference = values["difference"] / np.maximum(values["tolerance"], 1e-30)
    # Among exact matches, show a number that has digits to compare.
    digits = values["expected"].map(lambda value: len(_format_value(value)))
    values = values.assign(nearness=relative_difference + 1e-20 * digits)
    rows: list[list[Text]] = []
    for kind, kind_rows in values.groupby("kind", sort=False):
        for (method, source), cases in kind_rows.groupby(["method", "source"], sort=False):
            name = ", ".join(_format_key(str(part)) for part in (kind, method) if part)
            count = text.format_count(cases["case"].nunique(), "case")
            rows.append([f"{name[0].upper()}{name[1:]} ({count}). Source: {source}"])
            for statistic, statistic_rows in cases.groupby("statistic", sort=False):
                nearest = statistic_rows.loc[statistic_rows["nearness"].idxmax()]
                result = _PASSED if statistic_rows["passed"].all() else _FAILED
                rows.append(
                    [
                        _format_key(str(statistic)),
                        f"{len(statistic_rows):,}",
                        *_format_comparison(nearest),
                        result,
                    ]
                )
    header = ["Statistic", "Values", "Expected", "Obtained", "Tolerance", "Result"]
    caption = (
        f"{TOPICS[topic]}. Each row shows its value that came nearest to failing, so neighbouring "
        "rows may be from different cases."
    )
    return Table(f"{topic}_statistics", caption, header, rows, None)


def _format_key(key: str) -> str:
    tokens = text.format_term(key.partition(".")[0]).split() + re.split(
        "[._]", key.partition(".")[2]
    )
    return " ".join(_WORDS.get(word, word) for word in tokens if word)


def _format_comparison(row: Any) -> list[Text]:
    tolerance = f"{row.tolerance:.1e}" if row.tolerance else "exact"
    return [_format_value(row.expected), _format_value(row.obtained), tolerance]


def _format_value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}" if math.isfinite(value) else text.format_number(value)
    return str(value)[:200]


def _build_provenance_section(provenance: Mapping[str, Any]) -> Section:
    hashes = [
        (f"{topic}.json", Mark(source["sha256"], "code"))
        for topic, source in provenance["inputs"].items()
    ]
    command = ("Command", Mark(provenance["command"] or "gx.qualify()", "code"))
    description = (
        "The reference cases are in the package's folder study/qualification/reference, each with "
        "its inputs and the call that gave its expected values. These are their SHA-256 hashes."
    )
    return Section("provenance", "Provenance", [Paragraph(description), Facts([command, *hashes])])
