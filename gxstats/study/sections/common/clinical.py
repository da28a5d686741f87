"""Bayes thresholds, the treatment interaction and reproducibility, for any kind of outcome."""

from typing import Any

from gxstats.core import text
from gxstats.core.result import Result
from gxstats.reporting.document import Block, Figure, Paragraph, Section, Table, Text
from gxstats.reporting.results import build_result_table, join_sentences
from gxstats.study.sections.common import formatting
from gxstats.study.sections.common.formatting import capitalize_first

EXPLORATORY_CAVEAT = " The groups rest on a cut-off chosen on these data, so they are exploratory."


def build_interaction_section(result: Any, *, is_exploratory: bool) -> Section:
    introduction = (
        "A test predicts response only if the effect of treatment differs between its calls. The "
        "interaction is the ratio of the two effects. It is causal only in a randomised trial."
    )
    introduction += EXPLORATORY_CAVEAT * is_exploratory
    caption = "The effect of treatment by call."
    blocks: list[Block] = [
        Paragraph(introduction),
        build_result_table("treatment_interaction", caption, result, format_details(result)),
        Figure("interaction_plot", caption, result.plot, f"Forest plot. {caption}", (6.0, 1.9)),
    ]
    return Section("interaction", "Treatment by call", blocks)


def build_reproducibility_section(result: Any) -> Section:
    caption = "Repeat measurements against each other (left), and their Bland-Altman plot (right)."
    alt = "A scatter plot of the measurements, and their differences against their means."
    blocks: list[Block] = [
        build_result_table(
            "reproducibility", "Agreement between repeats.", result, format_details(result)
        ),
        Figure(
            "reproducibility_plot", caption, (result.plot_scatter, result.plot), alt, (6.6, 3.0)
        ),
    ]
    return Section("reproducibility", "Reproducibility", blocks)


def format_details(result: Result) -> str:
    return capitalize_first(join_sentences(result.details))


def build_bayes_thresholds_table(
    bayes: Any, conf_level: float, name_suffix: str, caption_suffix: str
) -> Table:
    rows: list[list[Text]] = []
    for result in bayes.results:
        interval_text = formatting.format_interval(result["threshold"])
        rule = result.format_rule()
        rows.append(
            [
                text.format_percent(result["threshold"].extra["prior"]),
                rule.replace(">=", "≥").replace("<=", "≤")
                + (f"\n({interval_text})" if interval_text else ""),
                *(
                    f"{formatting.format_value(result[f'{term}_oob'])}\napparent "
                    f"{formatting.format_value(result[term])}"
                    for term in ("sensitivity", "specificity")
                ),
                *(formatting.format_value(result[term]) for term in ("ppv", "npv")),
            ]
        )
    header = ["Prior", "Positive if", "Sensitivity", "Specificity", "PPV", "NPV"]
    footnote = (
        f"In brackets: the threshold's {text.format_percent(conf_level)} confidence "
        "interval; an infinite limit means that a constant call may be as good. Sensitivity, "
        "specificity and predictive values are out-of-bag estimates, the latter at a prevalence "
        "equal to the prior. Apparent values are from the samples that selected the threshold."
    )
    caption = f"Bayes thresholds by prior{caption_suffix}."
    return Table(
        f"bayes_thresholds{name_suffix}",
        caption,
        header,
        rows,
        bayes.tidy(),
        "ll",
        footnote,
    )
