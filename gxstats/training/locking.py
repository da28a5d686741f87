"""Convert a trained method to a locked model."""

from collections.abc import Iterable

import numpy as np

from gxstats.algorithms.cox_scores import compute_cox_scores
from gxstats.core.notes import Note
from gxstats.core.outcomes import BinaryOutcome, Outcome
from gxstats.core.survival_outcome import require_survival
from gxstats.core.text import format_count, format_percent
from gxstats.core.types import Bools, Floats, Ints
from gxstats.core.version import __version__
from gxstats.io.attributes import get_gene_descriptions
from gxstats.models.decisions import Decision, RiskGroupDecision, Threshold
from gxstats.models.fingerprints import Fingerprints
from gxstats.models.gene_lookup import is_positional_index, select_merged_genes
from gxstats.models.locked import LockedModel
from gxstats.models.model_file import ModelRecord, Training
from gxstats.models.scorers import NeighbourScorer
from gxstats.models.training_summary import (
    compute_row_means,
    convert_to_log_scale,
    summarize_training,
)
from gxstats.preprocessing.counts import Cpm
from gxstats.preprocessing.panel import PANEL_SIZE
from gxstats.preprocessing.pipeline import Pipeline
from gxstats.preprocessing.reference import ReferenceGenes
from gxstats.preprocessing.steps import Impute
from gxstats.stats.risk_sets import RiskSets
from gxstats.training.tuning import TrainedMethod

_FINGERPRINT_CANDIDATES = 300
_MIN_LEVEL_Z = 4
_SCALE_NAMES = {"logged": "logged values", "ct": "Ct values", "intensities": "unlogged values"}


def lock_model(
    trained: TrainedMethod,
    table: object,
    patients: Iterable[object] = (),
) -> LockedModel:
    """Freeze a method that was trained on all the rows of its matrix, the user's ``table``."""
    spec, expression, outcome = trained.spec, trained.expression, trained.outcome
    genes = [str(gene) for gene in expression.genes[trained.columns]]
    values, pipeline = trained.preprocess_rows(trained.rows), _build_pipeline(trained)
    scorer, strata = trained.fit.scorer, outcome.get_strata()
    n_negative, n_positive = np.bincount(strata, minlength=2).tolist()
    gene_scores, is_binary = scorer.score(values), isinstance(outcome, BinaryOutcome)
    scores, _ = trained.predict(trained.rows)
    required_columns = _find_required_columns(trained, pipeline)
    required = [str(gene) for gene in expression.genes[required_columns]]
    step = next((item for item in pipeline.steps if isinstance(item, ReferenceGenes)), None)
    panel_columns = required_columns[step.panel_columns] if step else required_columns[:0]
    notes = _collect_notes(trained)
    if step and not step.genes:
        notes += _check_reference_level(trained, panel_columns)
    descriptions = get_gene_descriptions(table)
    prior = float(strata.mean()) if spec.prior == "sample" else spec.prior
    gives_log_odds = is_binary and (spec.algorithm.gives_log_odds or trained.covariates)
    is_upper_group = strata == 1 if is_binary else _find_upper_half(gene_scores)
    stores_reference_sample = any(
        isinstance(step, Cpm) and step.tmm and step.reference == "sample" for step in pipeline.steps
    )
    record = ModelRecord(
        made_with=f"gxstats {__version__}",
        name=spec.name,
        description=spec.algorithm.label,
        decision=_build_decision(trained),
        contains_patient_data=isinstance(scorer, NeighbourScorer) or stores_reference_sample,
        settings=dict(trained.fit.setting),
        tuning=_describe_tuning(trained),
        notes={note.code: note.message for note in notes},
        log_odds_prior=prior if gives_log_odds else None,
        preprocessing_description=_describe_preprocessing(trained),
        genes=genes,
        gene_descriptions={gene: descriptions[gene] for gene in genes if gene in descriptions},
        rule=scorer,
        covariates=trained.covariates.model if trained.covariates else None,
        figures=dict(trained.fit.columns),
        preprocessing=pipeline,
        inputs=required if pipeline.whole_sample else [],
        summary=summarize_training(
            trained.scale,
            expression.values,
            expression.genes,
            required=required,
            model_genes=genes,
            values=values,
            scores=gene_scores,
            groups=[~is_upper_group, is_upper_group],
        ),
        training=Training(
            n_positive=n_positive,
            n_negative=n_negative,
            n_genes=len(expression.genes),
            genes_by_position=is_positional_index(
                expression.genes[np.argsort(expression.positions)]
            ),
            score_mean=float(scores.mean()),
            score_sd=float(scores.std(ddof=1)),
            fingerprints=_compute_fingerprints(trained, patients, panel_columns),
            merged_genes=select_merged_genes(table, required),
        ),
    )
    return LockedModel.from_record(record)


def _build_decision(trained: TrainedMethod) -> Decision:
    spec, outcome = trained.spec, trained.outcome
    if isinstance(outcome, BinaryOutcome):
        return Threshold(
            positive=outcome.classes.positive,
            negative=outcome.classes.negative,
            threshold=trained.threshold,
            source=(
                f"chosen on the inner folds' held-out scores for {spec.cutoff}"
                if spec.cutoff
                else "the rule's own"
            ),
        )
    assert trained.risk_groups is not None
    levels = [format_percent(round(quantile, 3)) for quantile in spec.risk_quantiles]
    quantiles = f"{' and '.join(levels)} quantile{'s' * (len(levels) > 1)}"
    return RiskGroupDecision(
        cutoffs=trained.risk_groups.cutoffs,
        source=f"the {'median' if levels == ['50%'] else quantiles} of the inner folds' held-out "
        "scores",
        time_unit=require_survival(outcome).time_unit,
        risk=trained.risk_calibration,
    )


def _find_upper_half(scores: Floats) -> Bools:
    """Split by rank: a small group's means, as of one censored patient, would disclose values."""
    return scores.argsort(kind="stable").argsort() >= len(scores) // 2


def _build_pipeline(trained: TrainedMethod) -> Pipeline:
    fixed, learnt = trained.prepared.fixed_steps, trained.learnt
    trailing_steps = list(learnt.per_gene)
    if trained.spec.preprocess == "auto" or trained.prepared.only_imputes:
        trailing_steps = [
            Impute().fit(trained.preprocess_rows(trained.rows))
        ]  # for NaN in new data
    if learnt.whole_sample:
        return learnt.model_copy(
            update={"whole_sample": [*fixed, *learnt.whole_sample], "per_gene": trailing_steps}
        )
    fixed_pipeline = Pipeline.from_steps(fixed, trained.columns)
    return Pipeline(
        whole_sample=fixed_pipeline.whole_sample,
        per_gene=[*fixed_pipeline.per_gene, *trailing_steps],
    )


def _find_required_columns(trained: TrainedMethod, pipeline: Pipeline) -> Ints:
    """The columns of the expression matrix that new data must have."""
    if not pipeline.whole_sample:
        return trained.columns
    if any(step.needs_whole_sample for step in trained.prepared.fixed_steps):
        return np.arange(len(trained.expression.genes))
    return trained.prepared.columns[trained.input_columns]


def _describe_preprocessing(trained: TrainedMethod) -> str:
    panels = (step for step in trained.learnt_steps if isinstance(step, ReferenceGenes))
    steps = [
        (next(panels) if isinstance(step, ReferenceGenes) else step).describe()
        for step in trained.steps
    ]
    if trained.spec.preprocess != "auto":
        return "; ".join(steps) or "none"
    steps = list(dict.fromkeys([*steps, Impute().describe()]))
    scale_name = _SCALE_NAMES.get(trained.scale, trained.scale)
    is_normalised = any(isinstance(step, ReferenceGenes) for step in trained.steps)
    if not (is_normalised or trained.spec.algorithm.votes_by_pairs):
        steps.append("too few genes to normalise, so samples must be comparable as given")
    return f"chosen automatically for {scale_name}: {'; '.join(steps)}"


def _describe_tuning(trained: TrainedMethod) -> str | None:
    tuning = trained.tuning
    if tuning is None or len(tuning.settings) < 2:
        return None
    text = trained.spec.algorithm.tuning_template.format(
        setting_count=len(tuning.settings), fold_count=tuning.n_folds
    )
    return text + (
        " (the error of the gene score without covariates)" if trained.covariates else ""
    )


def _collect_notes(trained: TrainedMethod) -> list[Note]:
    notes, tuning = [*trained.expression.notes, *trained.fit.notes], trained.tuning
    if tuning and tuning.n_folds < trained.spec.inner_folds:
        cause = (
            "the smaller class has too few patients"
            if isinstance(trained.outcome, BinaryOutcome)
            else "too few patients have an event"
        )
        message = (
            f"Tuning used {tuning.n_folds} inner folds, not {trained.spec.inner_folds}, as "
            f"{cause} to put one in each."
        )
        notes.append(Note("fewer_inner_folds", message))
    if not len(trained.columns):
        result = (
            "its score is that of the covariates"
            if trained.covariates
            else "every sample gets one score"
        )
        notes.append(Note("no_genes", f"The model kept no gene, so {result}."))
    elif trained.covariates and trained.spec.algorithm.compares_genes:
        message = (
            "The pairs were chosen without regard to the covariates, because adjusting each gene "
            "would change its order within a sample. Only their score's weight is adjusted."
        )
        notes.append(Note("pairs_not_adjusted", message))
    if trained.expression.has_missing:
        n_missing = int(np.isnan(trained.expression.values).sum())
        message = (
            f"The training data have {format_count(n_missing, 'missing value')}, imputed in each "
            "fold."
        )
        notes.append(Note("training_values_imputed", message))
    return notes


def _check_reference_level(trained: TrainedMethod, panel_columns: Ints) -> list[Note]:
    """A note if the reference genes of a small matrix, chosen automatically, follow the outcome.

    The data cannot tell a signature whose genes move together from a difference in input.
    """
    if len(trained.expression.genes) >= 2 * PANEL_SIZE:
        return []
    logged = convert_to_log_scale(trained.expression.values[:, panel_columns], trained.scale)
    levels = np.nan_to_num(compute_row_means(logged - compute_row_means(logged.T)))
    if not (finding := _describe_level_association(levels, trained.outcome)):
        return []
    message = (
        f"The reference genes, chosen from only {len(trained.expression.genes)} genes, {finding}. "
        "Normalisation removed that as a difference in input. If it is the signal, name true "
        "reference genes with "
        "gx.step('reference_genes', genes=...) or, for values that are normalised already, pass "
        "preprocess=['impute'] (--preprocess impute)."
    )
    return [Note("reference_genes_differ", message)]


def _describe_level_association(levels: Floats, outcome: Outcome) -> str:
    """A predicate about the reference genes; empty if their level is unrelated to the outcome."""
    if not isinstance(outcome, BinaryOutcome):
        risk_sets = [RiskSets.from_outcome(outcome)]
        scores = compute_cox_scores(levels[:, None], np.arange(len(levels)), risk_sets, None)
        z = scores.z.item()
        return f"predict the time to event (Cox score z = {z:.1f})" * (abs(z) > _MIN_LEVEL_Z)
    positive, negative = levels[outcome.is_positive], levels[~outcome.is_positive]
    difference = abs(positive.mean() - negative.mean())
    variance = positive.var() / len(positive) + negative.var() / len(negative)
    if difference <= _MIN_LEVEL_Z * np.sqrt(variance) + 1e-9:
        return ""
    return f"differ between the classes by {difference:.2g} log units on average"


def _compute_fingerprints(
    trained: TrainedMethod, patients: Iterable[object], panel_columns: Ints
) -> Fingerprints:
    """The required genes come first, since a validation's matrix may have no others."""
    expression, sampled_columns = trained.expression, trained.prepared.columns
    sampled_columns = sampled_columns[:: 1 + len(sampled_columns) // _FINGERPRINT_CANDIDATES]
    model_columns = trained.columns[:_FINGERPRINT_CANDIDATES]
    columns = list(dict.fromkeys([*model_columns, *panel_columns, *sampled_columns]))
    genes = [str(gene) for gene in expression.genes[columns]]
    values = expression.values.take(columns, axis=1)
    return Fingerprints.from_samples(expression.samples, genes, values, patients)
