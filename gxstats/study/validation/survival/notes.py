"""The notes of a validation with time to event, by the report section that they concern."""

from collections.abc import Iterator, Mapping, Sequence

from gxstats.core.notes import Note
from gxstats.core.result import Result
from gxstats.core.text import format_count
from gxstats.study.validation.notes import HOLDOUT_NOTE, assign_section, group_by_section
from gxstats.study.validation.settings import Settings
from gxstats.study.validation.survival.cohort import SurvivalData
from gxstats.study.validation.survival.index_test_results import PrognosticResults
from gxstats.study.validation.survival.site_effects import is_explained_by_site

#: The section, and the name in a note, of each analysis whose notes no other one repeats.
_SECTIONS = {
    "group_risks": ("survival", ""),
    "cumulative_incidence": ("survival", "Cumulative incidence"),
    "hazard_ratios": ("hazards", ""),
    "calibration": ("calibration", "Calibration"),
    "decision_curve": ("calibration", "Net benefit"),
    "treatment_interaction": ("interaction", "Treatment interaction"),
    "reproducibility": ("reproducibility", "Reproducibility"),
}
_CURVE_NOTE_CODES = ("one_group", "beyond_follow_up")
_COMPETING_NOTE = Note(
    "competing_events",
    "There are competing events. Risks are cumulative incidences; hazard ratios and concordance "
    "are cause-specific. The ROC curve, accuracy, calibration, net benefit and restricted means "
    "are omitted, because they would treat a competing event as censoring.",
)


def collect_notes_by_section(
    results_by_test: Sequence[PrognosticResults],
    comparisons: Mapping[str, Mapping[str, Result]],
    analyses: Mapping[str, Result],
    data: SurvivalData,
    settings: Settings,
) -> dict[str, tuple[Note, ...]]:
    notes = [("design", HOLDOUT_NOTE)] * settings.holdout
    notes += [("flow", note) for note in data.samples.notes]
    notes += [("cohorts", note) for note in data.notes]
    notes += _collect_cohort_notes(results_by_test[0], data, settings)
    reported: set[Note] = set()
    for results in results_by_test:
        name = results.test.name if len(results_by_test) > 1 else ""
        notes += [("flow", note) for note in results.test.notes]
        for result, section in (
            (results.concordance, "discrimination"),
            (results.roc, "discrimination"),
            (results.accuracy, "accuracy"),
        ):
            notes += assign_section(result, section, name, exclude=reported)
            reported.update(result.notes if result else ())
        notes += assign_section(results.bayes, "bayes", "Bayes thresholds", exclude=reported)
    for other, pair in comparisons.items():
        for comparison in pair.values():
            notes += assign_section(comparison, "comparison", f"Comparison with {other}", reported)
    for key, (section, name) in _SECTIONS.items():
        notes += assign_section(analyses.get(key), section, name, exclude=reported)
    notes += [("survival", n) for n in analyses["survival"].notes if n.code in _CURVE_NOTE_CODES]
    if calibration := analyses.get("calibration"):
        notes += _check_calibration(calibration)
    return group_by_section(notes)


def _check_calibration(calibration: Result) -> Iterator[tuple[str, Note]]:
    """A test may rank patients well, and so meet its goals, with risks that are wrong."""
    ratio = calibration["observed_over_expected"]
    if ratio.conf_low > 1 or ratio.conf_high < 1:
        predicted, observed = (calibration[f"{k}_risk"].estimate for k in ("expected", "observed"))
        message = (
            f"The predicted risks are too {'low' if ratio.estimate > 1 else 'high'} for these "
            f"patients: {predicted:.1%} on average, against an observed {observed:.1%}."
        )
        yield "calibration", Note("miscalibrated", message)


def _collect_cohort_notes(
    results: PrognosticResults, data: SurvivalData, settings: Settings
) -> Iterator[tuple[str, Note]]:
    cohort = results.cohort
    if cohort.is_competing.any():
        yield "survival", _COMPETING_NOTE
    if results.is_exploratory:
        message = (
            f"No cut-off was given for {cohort.name}. Its curves and groups split the patients at "
            "the median score, for description only."
        )
        yield "survival", Note("exploratory_cutoff", message)
    if count := int((~cohort.has_score).sum()):
        message = (
            f"{format_count(count, 'patient')} had no result. The risks, hazard "
            "ratios, concordance and curves are those of the other patients."
        )
        yield "flow", Note("no_calls", message)
    for name, column in data.get_site_columns(None).items():
        if is_explained_by_site(cohort, column, settings.conf_level):
            message = (
                f"Survival differs by {name}, and {cohort.name} predicts it between its levels but "
                "not within them: the test may measure the site or batch."
            )
            yield "cohorts", Note("outcome_confounded", message)
