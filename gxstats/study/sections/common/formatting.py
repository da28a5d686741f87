"""How estimates are written in a report."""

import math
from collections.abc import Sequence

import pandas as pd

from gxstats.core import text
from gxstats.core.result import Estimate, build_tidy_frame
from gxstats.measures.registry import MEASURES
from gxstats.reporting.document import Table, Text

# Terms that are not registered measures, by scale.
_PROPORTION_TERMS = {
    "ppa",
    "npa",
    "tpf",
    "fpf",
    "risk",
    "survival",
    "risk_difference",
    "low_group_risk",
    "high_group_risk",
    "accuracy",
    "no_call_rate",
    "overall_agreement",
}
_RATIO_TERMS = {"lr_pos", "lr_neg", "dor", "likelihood_ratio", "hazard_ratio"}
_RATIO_TERMS |= {"hazard_ratio_per_sd"}

_LABELS = {
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
    "lr_pos": "likelihood ratio, positive call",
    "lr_neg": "likelihood ratio, negative call",
    "accuracy": "accuracy in this sample",
    "error": "error in this sample",
    "no_call_rate": "no-call rate",
    "low_group_risk": "risk in the lowest group",
    "high_group_risk": "risk in the highest group",
    "hazard_ratio_per_sd": "hazard ratio per SD",
    "kappa": "Cohen's kappa",
}


def is_proportion(term: str) -> bool:
    measure = MEASURES.get(term.removesuffix("_oob"))
    return measure.is_proportion if measure else term in _PROPORTION_TERMS


def is_rank_measure(term: str) -> bool:
    """Whether ``term`` is a measure that ranks the scores, and so depends on no cut-off."""
    return term in MEASURES and MEASURES[term].uses_pairs


def is_predictive_value(term: str) -> bool:
    return term in MEASURES and MEASURES[term].is_predictive_value


def capitalize_first(words: str) -> str:
    return words[:1].upper() + words[1:]


def format_proportion(value: float, digits: int = 1) -> str:
    """A percentage, with more digits where rounding would make it 0 or 100.

    >>> format_proportion(0.8), format_proportion(0.99996), format_proportion(1.0)
    ('80.0%', '99.996%', '100%')
    """
    if math.isnan(value):
        return "undefined"
    if value in (0, 1):
        return f"{value:.0%}"
    while round(100 * value, digits) in (0, 100) and digits < 8:
        digits += 1
    return f"{100 * value:.{digits}f}%"


def format_prevalence(value: float) -> str:
    return text.format_percent(float(f"{value:.4g}"))


def format_label(row: Estimate) -> str:
    words = capitalize_first(_LABELS.get(row.term) or text.format_term(row.term))
    prevalence = row.extra.get("prevalence", math.nan)
    return (
        f"{words} at prevalence {format_prevalence(prevalence)}" if pd.notna(prevalence) else words
    )


def format_value(row: Estimate, number: float | None = None) -> str:
    """The estimate, or another number on its scale."""
    number = row.estimate if number is None else number
    if is_proportion(row.term):
        return format_proportion(number)
    if row.term == "threshold" and math.isfinite(number):
        return text.format_exact(float(f"{number:.4g}"))
    is_ratio = row.term in _RATIO_TERMS
    return text.format_number(number, 2 if is_ratio and 0.1 <= number < 10 else 3)


def format_interval(row: Estimate) -> str:
    if math.isnan(row.conf_low) and math.isnan(row.conf_high):
        return ""
    return f"{format_value(row, row.conf_low)} to {format_value(row, row.conf_high)}"


def format_fraction(row: Estimate) -> str:
    count, n = row.extra.get("count"), row.extra.get("n")
    return f"{count:,.0f}/{n:,.0f}" if pd.notna(count) and pd.notna(n) else ""


def format_with_interval(row: Estimate) -> str:
    return (
        f"{format_value(row)} ({format_interval(row)})"
        if format_interval(row)
        else format_value(row)
    )


def format_stacked_cell(row: Estimate) -> str:
    """The fraction and the estimate, above the interval."""
    if math.isnan(row.estimate):
        return "undefined"
    first = (
        f"{format_fraction(row)} = {format_value(row)}"
        if format_fraction(row)
        else format_value(row)
    )
    if not format_interval(row):
        return first
    return (
        f"{first}\n({format_interval(row)})" if format_fraction(row) else format_with_interval(row)
    )


def build_headline_item(row: Estimate, detail: str = "") -> tuple[str, str, str]:
    """An estimate as a ``Headline`` item: label, value, and interval above ``detail``."""
    limits = (
        f"{text.format_percent(row.conf_level)} CI {format_interval(row)}"
        if format_interval(row)
        else "no interval"
    )
    return format_label(row), format_value(row), f"{limits}\n{detail}".strip()


def build_estimates_table(
    name: str, caption: Text, rows: Sequence[Estimate], conf_level: float, footnote: Text = ""
) -> Table:
    header = [
        "",
        "Fraction",
        "Estimate",
        f"{text.format_percent(conf_level)} CI",
        "Interval method",
    ]
    cells = [
        [format_label(r), format_fraction(r), format_value(r), format_interval(r), r.method]
        for r in rows
    ]
    return Table(name, caption, header, cells, build_tidy_frame(rows), "lrrrl", footnote)


def join_words(words: Sequence[object]) -> str:
    """Words as in a sentence.

    >>> join_words(["age", "grade", "size"])
    'age, grade and size'
    """
    *first, last = map(str, words or [""])
    return f"{', '.join(first)} and {last}" if first else last
