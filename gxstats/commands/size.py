"""A sample-size calculation as a report that can be filed and verified."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gxstats.commands.input_tables import InputTables
from gxstats.core import checks, text
from gxstats.core.errors import InputError
from gxstats.core.notes import deduplicate_notes
from gxstats.core.result import Result
from gxstats.design.auc_power import size_auc, size_two_aucs
from gxstats.design.joint_size import size_joint
from gxstats.design.precision_size import size_auc_precision, size_precision
from gxstats.design.riley_size import size_riley
from gxstats.design.size import SampleSize
from gxstats.design.survival_size import size_events, size_risk_precision
from gxstats.design.training_size import size_training
from gxstats.design.validation_size import size_validation
from gxstats.reporting.document import (
    Banner,
    Block,
    Data,
    Document,
    Facts,
    Figure,
    Notes,
    Paragraph,
    Section,
)
from gxstats.reporting.results import build_result_table
from gxstats.study.artifacts.dossier import Study
from gxstats.study.artifacts.provenance import Provenance
lazy from gxstats.commands.develop import FileOptions
lazy from gxstats.commands.option_syntax import parse_method
lazy from gxstats.design.learning import learning_curve
lazy from gxstats.performance.roc.result import roc
lazy from gxstats.resampling.comparison import label_methods
lazy from gxstats.resampling.patients import choose_patient_argument
lazy from gxstats.training.gene_columns import select_gene_columns

_FORMULAS: dict[str, Callable[..., SampleSize]] = {
    "validation": size_validation,
    "precision": size_precision,
    "auc_precision": size_auc_precision,
    "joint": size_joint,
    "auc": size_auc,
    "two_aucs": size_two_aucs,
    "riley": size_riley,
    "events": size_events,
    "risk_precision": size_risk_precision,
    "training": size_training,
}
_METHOD_DESCRIPTIONS = {
    "validation": "The probability of meeting the criteria is summed exactly over the binomial "
    "distributions of the correct calls and, in a cohort, of the number of cases. Patients are "
    "taken as independent. Exact power is saw-toothed in the number of patients, so a size that is "
    "solved for is the one from which the power stays at or above its target.",
    "precision": "Buderer's formula gives the half-width of a Wald interval at expected counts. "
    "About half of all studies of this size get a wider interval.",
    "auc_precision": "The half-width is that of a Wald interval with Hanley and McNeil's variance, "
    "at the expected numbers of cases and controls. A study's own interval may be wider.",
    "joint": "Sensitivity and specificity are each tested one-sidedly, at the level that makes "
    "their confidence rectangle hold jointly. Pepe's sizes come from the normal approximation; the "
    "power of Clopper-Pearson limits is summed exactly.",
    "auc": "Power comes from the normal approximation with Obuchowski's variance of the AUC, which "
    "assumes scores that are normal in each class after some increasing transformation.",
    "two_aucs": "Power comes from the normal approximation to the difference of two correlated "
    "AUCs, with Obuchowski's variances or, from a pilot, DeLong's.",
    "riley": "Each of Riley's criteria sets the width of one 95% interval, for a model that is "
    "well calibrated. The size that meets them all is the largest of theirs.",
    "events": "Schoenfeld's formula gives the number of events for the log-rank test or a Cox "
    "model, under proportional hazards. The number of patients is that number divided by the "
    "probability of an observed event.",
    "risk_precision": "The half-width is that of a Wald interval with Greenwood's variance, for a "
    "constant hazard and censoring that is uniform in time. About half of all studies of this size "
    "get a wider interval.",
    "training": "Dobbin and Simon's model has independent normal genes, of which the informative "
    "ones differ equally between the classes, and a linear classifier on the genes that a t test "
    "picks. Correlated genes and mislabelled samples need more patients. The size is for training "
    "alone; validation needs its own.",
}
_LEARNING_CURVE = "learning_curve"
FOLLOW_UP_OPTIONS = ("time", "event", "event_value", "time_unit")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Sizing(Study):
    """The results of one ``gxstats size`` command: the size, then any learning curve."""

    results: tuple[Result, ...]
    assumptions: Mapping[str, Any]
    methods_text: str

    def summary(self) -> str:
        """Each note is printed once; those from reading a pilot's files come at the end."""
        *earlier, last = self.results
        notes = tuple(n for n in self.notes if all(n not in result.notes for result in earlier))
        return "\n\n".join(map(str, [*earlier, dataclasses.replace(last, notes=notes)]))

    def document(self) -> Document:
        primary, plotted = self.results[0], self.results[-1]
        sentence = getattr(primary, "sentence", "; ".join(primary.details))
        front: list[Block] = [Banner(_format_headline(primary), sentence), Notes(self.notes)]
        names = ("performance", "learning_curve")
        blocks: list[Block] = [
            build_result_table(name, f"{result.title}.", result)
            for name, result in zip(names, self.results, strict=False)
        ]
        caption = f"{plotted.title}. Shading marks the confidence band."
        if isinstance(plotted, SampleSize):
            quantity = plotted.size_curve.quantity
            caption = f"{quantity}, against the number of patients. Grey lines mark this design."
            blocks.append(Data("curve", plotted.curve()))
        blocks.append(Figure("size_plot", caption, plotted.plot, caption))  # type: ignore[attr-defined]
        assumptions = [
            (text.format_term(k), _format_assumption(v)) for k, v in self.assumptions.items()
        ]
        sections = [
            Section("size", "Result", blocks),
            Section(
                "methods",
                "Method and assumptions",
                [Paragraph(self.methods_text), Facts(assumptions)],
            ),
        ]
        seed = self.assumptions.get("seed")
        return self.assemble_document(
            "Sample-size report", plotted.title, front, sections, seed=seed
        )


def size_files(
    files: Mapping[str, Path],
    *,
    calculation: str,
    arguments: Mapping[str, Any],
    columns: Mapping[str, Any] | None = None,
    reading: Mapping[str, Any] | None = None,
    n_jobs: int = 1,
    command: str | None = None,
) -> Sizing:
    """Run ``gx.size_<calculation>``, or a learning curve, with any pilot data read from files.

    ``columns`` names those of the sample table: ``outcome``, and ``scores`` or ``patient``. It can
    also hold a matrix's ``genes`` and, for a learning curve, ``no_patient``, and
    ``FOLLOW_UP_OPTIONS`` in place of ``outcome``.
    ``reading`` holds the options of ``InputTables.read``.
    """
    checks.check_choice("calculation", calculation, [*_FORMULAS, _LEARNING_CURVE])
    recorded = {"calculation": calculation, "arguments": dict(arguments)}
    provenance = Provenance("size", recorded, command=command, from_files=True)
    call_arguments = dict(arguments)
    if files:
        columns, reading = dict(columns or {}), dict(reading or {})
        tables = _call_checked(InputTables.read, {**reading, "files": files})
        recorded |= {"columns": columns, "reading": reading}
        infers_patients = calculation == _LEARNING_CURVE and not columns.get("no_patient")
        unlinked = not (infers_patients or columns.get("patient"))
        provenance = tables.build_provenance("size", recorded, command, unlinked=unlinked)
        call_arguments = _add_pilot_data(calculation, call_arguments, tables, columns)

    if calculation == _LEARNING_CURVE:
        results, methods_text = _run_learning_curve(call_arguments, n_jobs)
    else:
        results = (_call_checked(_FORMULAS[calculation], call_arguments),)
        methods_text = _METHOD_DESCRIPTIONS[calculation]
    return Sizing(
        title=results[0].title,
        estimates=results[0].estimates,
        notes=deduplicate_notes(provenance.notes, *(result.notes for result in results)),
        provenance=provenance,
        results=results,
        assumptions=dict(arguments),
        methods_text=methods_text,
    )


def _run_learning_curve(arguments: dict[str, Any], n_jobs: int) -> tuple[tuple[Result, ...], str]:
    """The required size if there is a ``target``, then the curve; and their methods text."""
    target = arguments.pop("target", None)
    methods = [parse_method(text) for text in arguments.pop("method", [""])]
    method = label_methods(methods) if len(methods) > 1 else methods[0]
    curve = _call_checked(learning_curve, {**arguments, "method": method, "n_jobs": n_jobs})
    if target is None:
        return (curve,), curve.methods_text
    required_size = curve.required_n(**{curve.estimates[0].term: target})
    return (required_size, curve), curve.methods_text


def _add_pilot_data(
    calculation: str, arguments: dict[str, Any], tables: InputTables, columns: Mapping[str, Any]
) -> dict[str, Any]:
    outcome = tables.get_column(columns.get("outcome"))
    outcome_name = getattr(outcome, "name", None)
    if calculation == _LEARNING_CURVE:
        outcome_options = FileOptions.model_validate(
            {name: columns.get(name) for name in ("outcome", *FOLLOW_UP_OPTIONS)}
            | {name: arguments.get(name) for name in ("positive", "negative", "horizon")}
        )
        outcome_options.check_outcome_options()
        outcome = outcome_options.read_outcome(tables)
    if outcome is None:
        raise InputError("Pilot data need --outcome, the column of true classes.")
    if calculation != "two_aucs":
        assert tables.expression is not None
        genes = columns.get("genes")
        X = select_gene_columns(tables.expression, genes, tables.samples, outcome_name)
        arguments = {**arguments, "X": X, "y": outcome, "genes": X.columns}
        if calculation == _LEARNING_CURVE:
            patients = tables.get_column(columns.get("patient"))
            arguments["patient"] = choose_patient_argument(
                patients, bool(columns.get("no_patient"))
            )
        return arguments
    scores = columns.get("scores", ())
    directions = arguments.pop("direction", None) or ["higher"]
    if len(scores) != 2 or len(directions) > 2:
        raise InputError(
            "Give --score twice, the reference test first, and --direction once or once for each."
        )
    classes = {name: arguments.pop(name, None) for name in ("positive", "negative")}
    curves = tuple(
        roc(outcome, tables.get_column(score), direction=direction, **classes)
        for score, direction in zip(scores, (directions[0], directions[-1]), strict=True)
    )
    return {**arguments, "pilot": curves}


def _call_checked(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    """Call ``function``; ``arguments`` that do not match its signature raise ``InputError``."""
    try:
        inspect.signature(function).bind(**arguments)
    except TypeError as error:
        raise InputError(f"Invalid options for {function.__name__}: {error}.") from error
    return function(**arguments)


def _format_headline(result: Result) -> str:
    if isinstance(result, SampleSize):
        return f"{result.n:,} patients" if result.n > 0 else "No size can be given"
    return result.title


def _format_assumption(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
