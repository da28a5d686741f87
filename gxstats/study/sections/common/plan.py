"""The author's statements, the plan's criteria, the verdict and the deviations."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from gxstats.core import text
from gxstats.core.notes import Note
from gxstats.core.result import Estimate
from gxstats.reporting.document import (
    Banner,
    Block,
    Data,
    Facts,
    Mark,
    Paragraph,
    Ref,
    Section,
    Table,
    Text,
)
from gxstats.study.plan.author import REQUIRED_STATEMENTS, STATEMENTS
from gxstats.study.plan.criteria import is_upper_goal
from gxstats.study.plan.schema import Acceptance, Plan
from gxstats.study.sections.common import formatting
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.verdict import MET, NOT_EVALUABLE, Verdict, get_tested_limit


def build_statements_section(
    plan: Plan | None,
    design_facts: Sequence[tuple[str, Text | None]],
    independence: str | None,
    required: Sequence[str] = REQUIRED_STATEMENTS,
) -> Section:
    """``design_facts`` follow the ``required`` statements, which show even if they are missing."""
    statements = plan.get_statements() if plan else {}
    facts: list[tuple[str, Text | None]] = [(STATEMENTS[k][0], statements.get(k)) for k in required]
    facts += design_facts
    if independence:
        facts.append(("Independence", independence))
    optional_keys = [k for k in STATEMENTS if k in statements and k not in (*required, "title")]
    facts += [(STATEMENTS[key][0], statements[key]) for key in optional_keys]
    introduction: Text = "These statements are the author's. The analysis does not check them."
    if plan is None:
        introduction = (
            "The author supplies these statements in a plan: see ",
            Mark("gxstats plan", "code"),
            ".",
        )
    return Section("design", "Intended use and design", [Paragraph(introduction), Facts(facts)])


def build_verdict_banner(verdict: Verdict) -> Banner:
    status, count = verdict.verdict, len(verdict.deviations)
    deviation_text: Text = "No deviation from the plan was detected."
    if count:
        listed = (
            f"{text.format_count(count, 'deviation')} from the plan {'is' if count == 1 else 'are'}"
        )
        deviation_text = (f"{listed} listed in ", Ref("deviations"), ".")
    title = "Not evaluable" if status == NOT_EVALUABLE else f"Acceptance criteria {status}"
    reason = (verdict.reason, " ", deviation_text)
    return Banner(title, reason, "met" if status == MET else "failed")


def build_criteria_table(verdict: Verdict, acceptance: Acceptance, remark: str) -> Table:
    """``remark`` ends the footnote."""
    rows: list[list[Text]] = [
        [
            formatting.format_label(row),
            Mark(row.extra["status"], "met" if row.extra["status"] == MET else "failed"),
            _format_goal(row),
            _format_tested_limit(row),
            formatting.format_value(row),
            formatting.format_fraction(row),
            "" if math.isnan(row.p_value) else text.format_p_value(row.p_value),
        ]
        for row in verdict.estimates
    ]
    has_upper_goal = any(is_upper_goal(row.term) for row in verdict.estimates)
    header = [
        "Criterion",
        "Result",
        "Performance\ngoal",
        "One-sided\nlimit" if has_upper_goal else "Lower confidence\nlimit",
        "Estimate",
        "Fraction",
        "p-value",
    ]
    if not any(row[-1] for row in rows):
        header, rows = header[:-1], [row[:-1] for row in rows]
        if not any(row[-1] for row in rows):
            header, rows = header[:-1], [row[:-1] for row in rows]
    methods = dict.fromkeys(row.method for row in verdict.estimates if row.method)
    footnote = f"One-sided {text.format_percent(1 - acceptance.alpha)} confidence limits"
    footnote += f" ({'; '.join(methods)})." if methods else "."
    no_call_handling = "count as errors" if acceptance.no_calls == "errors" else "are excluded"
    footnote += f" All criteria must be met. Samples with no call {no_call_handling}."
    footnote += remark
    caption = "The plan's acceptance criteria."
    return Table("criteria", caption, header, rows, verdict.tidy(), "ll", footnote)


def build_plan_section(plan: Plan, verdict: Verdict, data: ValidationData[Any] | None) -> Section:
    deviations, outcome = verdict.deviations, "endpoint" if data and data.endpoint else "classes"
    scope = (
        f"The model, cut-off, {outcome}, samples and analyses that were run were compared with the "
        "plan. Deviations in the conduct of the study are for the author to report. "
    )
    blocks: list[Block] = [Paragraph(scope + "No deviation was detected.")]
    if deviations:
        rows: list[list[Text]] = [
            [
                Mark(deviation.key, "code"),
                *(_abbreviate_hash(value) for value in (deviation.planned, deviation.found)),
                Mark("no verdict", "failed") if deviation.voids else "none",
            ]
            for deviation in deviations
        ]
        records = pd.DataFrame(map(dataclasses.asdict, deviations))
        header = ["Key", "Planned", "In this analysis", "Effect on verdict"]
        blocks = [
            Paragraph((scope, Ref("deviations"), " lists every difference.")),
            Table("deviations", "Deviations from the plan.", header, rows, records, "llll"),
        ]
    tables = plan.model_dump(exclude_none=True)
    if data and plan.design.where:
        tables["design"]["where"] = data.choices.planned_filter
    entries = [(f"{t}.{key}", str(value)) for t in tables for key, value in tables[t].items()]
    blocks.append(Data("plan", pd.DataFrame(entries, columns=["key", "value"])))
    return Section("plan", "Adherence to the plan", blocks)


def _format_goal(row: Estimate) -> str:
    goal = row.extra["goal"]
    return ("<\u00a0" if is_upper_goal(row.term) else ">\u00a0") + (
        text.format_percent(goal) if formatting.is_proportion(row.term) else f"{goal:g}"
    )


def _format_tested_limit(row: Estimate) -> str:
    """The confidence limit, with enough digits to distinguish it from the goal."""
    digits, limit = 3, get_tested_limit(row)
    while round(limit, digits) == round(row.extra["goal"], digits) and digits < 10:
        digits += 1
    if not formatting.is_proportion(row.term):
        return text.format_number(limit, digits)
    return formatting.format_proportion(limit, digits - 2)


def _abbreviate_hash(value: str) -> Text:
    is_hash = len(value) == 64 and " " not in value
    return Mark(f"{value[:16]}…", "code") if is_hash else value


def describe_independence(n_shared: int | None, notes: Sequence[Note], *, holdout: bool) -> str:
    by_id_only = any(note.code == "overlap_checked_by_id_only" for note in notes)
    if n_shared is None:
        checked = "The model does not record its development set, so overlap could not be checked."
    elif n_shared:
        checked = (
            f"Checked: {text.format_count(n_shared, 'sample')} in common with the development set."
        )
    else:
        match_basis = "by id" if by_id_only else "by id or by expression profile"
        checked = f"Checked: no sample matches the development set {match_basis}."
    return checked + " The samples are a hold-out from the same study." * holdout
