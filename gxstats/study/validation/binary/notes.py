"""The notes of a validation, grouped by the report section that they concern."""

from collections.abc import Iterator, Mapping, Sequence

from gxstats.core.labels import is_same_label
from gxstats.core.notes import Note
from gxstats.core.result import Result
from gxstats.performance.proportions import build_zero_width_notes
from gxstats.stats.confounding import build_confounding_notes
from gxstats.study.validation.binary.index_test_results import IndexTestResults
from gxstats.study.validation.data import ValidationData
from gxstats.study.validation.notes import HOLDOUT_NOTE, assign_section, group_by_section
from gxstats.study.validation.settings import Settings

#: The section, and the name in a note, of each further analysis.
_SECTIONS = {
    "subgroups": ("subgroups", ""),
    "calibration": ("calibration", "Calibration"),
    "decision_curve": ("calibration", "Net benefit"),
    "probability_thresholds": ("bayes", ""),
    "added_value": ("added_value", "Added value"),
    "survival": ("survival", "Survival"),
    "concordance": ("survival", "Concordance"),
    "treatment_interaction": ("interaction", "Treatment interaction"),
    "reproducibility": ("reproducibility", "Reproducibility"),
}
# A subgroup such as age may be a true risk factor, so only a very strong association counts.
_MIN_CRAMERS_V = {"site": 0.3, "cohort": 0.3, "named_as_site": 0.3, "by": 0.8}


def collect_notes_by_section(
    results_by_test: Sequence[IndexTestResults],
    comparisons: Mapping[str, Mapping[str, Result]],
    analyses: Mapping[str, Result],
    data: ValidationData | None,
    settings: Settings,
) -> dict[str, tuple[Note, ...]]:
    section_notes = list(_collect_design_notes(settings, data))
    if data is not None:
        section_notes += _collect_sample_notes(data)
    for results in results_by_test:
        section_notes += _collect_test_notes(
            results, f"{results.test.name}: " if len(results_by_test) > 1 else ""
        )
    reported = {
        n for f in results_by_test for part in (f.accuracy, f.roc) if part for n in part.notes
    }
    for other_test, pair in comparisons.items():
        for result in pair.values():
            section_notes += assign_section(
                result, "comparison", f"Comparison with {other_test}", exclude=reported
            )
    for name, result in analyses.items():
        if name in _SECTIONS:
            section_notes += assign_section(result, *_SECTIONS[name])
        else:
            section_notes += assign_section(result, "curve_details", result.title, exclude=reported)
    return group_by_section(section_notes)


def _collect_design_notes(
    settings: Settings, data: ValidationData | None
) -> Iterator[tuple[str, Note]]:
    if settings.holdout:
        yield "design", HOLDOUT_NOTE
    if settings.agreement:
        message = (
            "There is no reference standard. Agreement with a comparator does not show that "
            "either test is right."
        )
        yield "design", Note("no_reference_standard", message)
    if settings.probability and settings.sampling != "cohort" and not (data and data.calibration):
        message = (
            "The sampling is not declared a cohort. Calibration, and net benefit without a stated "
            "prevalence, hold only where the positive class is as common as in these samples."
        )
        yield "calibration", Note("prevalence_by_design", message)


def _collect_sample_notes(data: ValidationData) -> Iterator[tuple[str, Note]]:
    samples, model = data.samples, data.model
    yield from (("flow", note) for note in samples.notes)
    yield from (("cohorts", note) for note in data.notes)
    for role, min_cramers_v in _MIN_CRAMERS_V.items():
        for name, column in data.get_columns(role).items():
            if role != "by" or 2 * column.nunique() <= len(column):
                notes = build_confounding_notes(
                    samples.is_positive, column, str(name), min_cramers_v=min_cramers_v
                )
                yield from (("cohorts", note) for note in notes)
    if model is not None and not is_same_label(model.classes.negative, samples.classes.negative):
        message = (
            f"The model's negative class is {model.classes.negative!r}; here it is "
            f"{samples.classes.negative!r}."
        )
        yield "cohorts", Note("other_negative_class", message)


def _collect_test_notes(results: IndexTestResults, label: str) -> Iterator[tuple[str, Note]]:
    test = results.test
    yield from (("accuracy", note) for note in test.notes)
    if results.exploratory:
        message = (
            f"No cut-off was given for {test.name}, so one was chosen on these data. Everything "
            "that rests on it is exploratory, and its apparent accuracy is optimistic."
        )
        yield "accuracy", Note("exploratory_cutoff", message)
    for result, section, name in (
        (results.accuracy, "accuracy", ""),
        (results.risk_groups, "risk_groups", "Risk groups"),
        (results.predictive, "predictive_values", ""),
    ):
        yield from assign_section(result, section, (label + name).removesuffix(": "))
    if results.bayes:
        for note in results.bayes.notes:
            prefix = "" if note.code == "threshold_chosen_on_data" else label
            yield "bayes", note.with_prefix(f"{prefix}Bayes thresholds: ")
    if results.roc is not None:
        # Only the plain DeLong interval can collapse, and the report does not quote it then.
        collapsed = build_zero_width_notes([results.roc["auc_delong"]])
        yield from assign_section(results.roc, "roc", f"{label}ROC curve", exclude=collapsed)
