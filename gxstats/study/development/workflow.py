"""Development: tune, estimate, refit and lock."""

import dataclasses
from typing import Any

import pandas as pd

from gxstats.clinical.survival.confounding import build_survival_confounding_notes
from gxstats.core.alignment import align_samples
from gxstats.core.errors import InputError
from gxstats.core.notes import Note, deduplicate_notes
from gxstats.core.outcomes import Outcome, require_binary
from gxstats.core.patients import select_patient_columns
from gxstats.core.survival_outcome import SurvivalOutcome
from gxstats.core.text import format_count
from gxstats.core.types import Label, Values
from gxstats.design.learning import compute_learning_curve
from gxstats.io.attributes import get_notes, get_patient_columns
from gxstats.io.readers.samples import create_repeated_patient_notes
from gxstats.models.locked import LockedModel
from gxstats.preprocessing.expression import Expression
from gxstats.resampling.cohort import Cohort, build_cohort, resolve_positive_class
from gxstats.resampling.comparison import compare_learners
from gxstats.resampling.covariate_comparison import compare_with_covariates
from gxstats.resampling.estimate import resample_learner
from gxstats.resampling.panel_sizes import estimate_panels
from gxstats.resampling.patients import get_declared_patients
from gxstats.resampling.permutation import permute_learner
from gxstats.stats.confounding import build_confounding_notes
from gxstats.study.artifacts.provenance import Provenance, drop_unset_options
from gxstats.study.characteristics import select_describable_columns
from gxstats.study.design_checks import is_site_column
from gxstats.study.development.config import MIN_SUBSAMPLES, DevelopmentConfig
from gxstats.study.development.result import Development
from gxstats.training.binding import build_method_specs
from gxstats.training.calibration import calibrate_model
from gxstats.training.covariates import CovariateLearner
from gxstats.training.diagnostics import TrainingDiagnostics
from gxstats.training.gene_columns import GeneSelector
from gxstats.training.locking import lock_model
from gxstats.training.method_spec import MethodSpec
from gxstats.training.tuning import TrainedMethod, TunedLearner

_DEFAULT_PERMUTATIONS = 99
_DEFAULT_SUBSAMPLES = 30
_MAX_CELLS_TO_PERMUTE = 2_000_000


def develop(
    X: Values,
    y: Values,
    *,
    positive: Label | None = None,
    negative: Label | None = None,
    horizon: float | None = None,
    method: Any = None,
    max_genes: int | None = None,
    patient: Values = None,
    site: Values = None,
    genes: GeneSelector = None,
    covariates: Values = None,
    scheme: object = None,
    permutations: int | None = None,
    learning_curve: bool = True,
    subsamples: int | None = None,
    characteristics: pd.DataFrame | None = None,
    seed: int = 0,
    n_jobs: int = 1,
) -> Development:
    """Develop a classifier or a prognostic signature: estimate its performance, fit it and lock it.

    Parameters
    ----------
    X, y, positive, negative, patient, site, genes, scheme, seed, n_jobs
        As in :func:`resample`. With a :class:`SurvivalOutcome` as ``y``, the model's calls are risk
        groups, and the report has their cross-validated Kaplan-Meier curves.
    horizon
        For time to event, the time by which the model predicts the risk of an event, and at which
        the AUC and the Brier score are estimated. Without it there is a score and no risk.
    method
        A name, a :func:`method`, or None for the default. Of a list, each training set takes the
        one with the lowest inner error, so the estimate is that of the whole procedure; the methods
        are also compared one by one. Other classifiers cannot be locked, and are refused.
    max_genes
        The maximum number of genes in the score, not counting reference genes; by default the
        method's own limit: 200, or 1,000 for the default for time to event. The report shows the
        performance of smaller panels.
    covariates
        Clinical columns that enter the score beside the genes, as in :func:`resample`. The report
        then compares the covariates alone, the genes alone and both, and the permutation test is
        of what the genes add.
    permutations
        The number of permutations, each a pass of 10-fold cross-validation; 0 skips the test.
        By default 99 if the method is fast and ``X`` has at most two million values, else 0.
    learning_curve, subsamples
        Whether to compute a learning curve, and the number of subsamples of each size: by default
        30, or 10 for a slow method.
    characteristics
        A table of the patients, indexed by sample, to summarise in the report. It is not used
        for training. A column of patient ids in it groups the samples, unless ``patient`` is given.

    Returns
    -------
    Development
        With ``.model``, ``.report(path)`` and ``.save(directory)``.

    Examples
    --------
    >>> import gxstats as gx
    >>> data = gx.datasets.simulate(20, 20, n_genes=100, effect=2)
    >>> study = gx.develop(data.expression, data.samples["class"], positive="case", permutations=0)
    >>> new = data.draw(1, 1, seed=1)
    >>> study.model.predict(new.expression)["call"].tolist() == new.samples["class"].tolist()
    True
    """
    config = DevelopmentConfig(
        positive=positive,
        negative=negative,
        horizon=horizon,
        method=method,
        max_genes=max_genes,
        patient=patient,
        site=site,
        genes=genes,
        covariates=covariates,
        scheme=scheme,
        permutations=permutations,
        learning_curve=learning_curve,
        subsamples=subsamples,
        characteristics=characteristics,
        seed=seed,
        n_jobs=n_jobs,
    )
    return run_development(X, y, config)


def run_development(X: Values, y: Values, config: DevelopmentConfig) -> Development:
    """The workflow of :func:`develop`, ``gxstats develop`` and ``verify``."""
    declared_patients = get_declared_patients(config.patient)
    table = _drop_named_columns(config.characteristics, y, declared_patients)
    cohort = build_cohort(
        X,
        y,
        positive=resolve_positive_class([config.method], config.positive),
        negative=config.negative,
        patient=config.patient,
        site=config.site,
        genes=config.genes,
        covariates=config.covariates,
        table=table,
        horizon=config.horizon,
    )
    specs = build_method_specs(config.method, cohort.outcome, config.max_genes)
    learner = TunedLearner(specs, Expression.from_table(cohort.X), covariates=cohort.covariates)
    is_quick = all(spec.is_quick for spec in specs)
    characteristics = _align_characteristics(table, cohort)
    notes = _check_undeclared_sites(characteristics, cohort) if config.site is None else []
    if config.patient is False:
        notes += _check_ungrouped_patients(table, y, cohort)

    run_options: dict[str, Any] = {"seed": config.seed, "n_jobs": config.n_jobs}
    resampling = resample_learner(
        learner.copy_with_panels(), cohort, scheme=config.scheme, **run_options
    )
    assert isinstance(resampling.final, TrainedMethod)
    model = lock_model(resampling.final, X, cohort.patient_ids)
    model = calibrate_model(model, resampling.final)
    panels = estimate_panels(resampling, cohort)
    if panels:
        panels[learner.list_gene_limits()[-1]] = resampling
    comparison = covariate_comparison = permutation = curve = None
    details = [*resampling.details, _describe_model(model, specs)]
    if cohort.covariates:
        covariates_only = CovariateLearner(
            cohort.covariates, resampling.final.spec.prior, resampling.final.spec.cutoff
        )
        covariate_comparison = compare_with_covariates(
            resampling, covariates_only, learner.without_covariates(), cohort, config.n_jobs
        )
        details.append(f"{covariate_comparison.verdict}. {covariate_comparison.format_evidence()}")
    if len(specs) > 1:
        learners = learner.split_by_method()
        comparison = compare_learners(learners, cohort, scheme=config.scheme, **run_options)
    # If the cohort cannot be permuted or subsampled, a note replaces that analysis.
    try:
        if count := _resolve_permutation_count(config, cohort, is_quick):
            permutation = permute_learner(learner, cohort, n_permutations=count, **run_options)
    except InputError as error:
        notes.append(Note("no_permutation_test", f"No permutation test was run. {error}"))
    try:
        if config.learning_curve:
            count = int(config.subsamples or (_DEFAULT_SUBSAMPLES if is_quick else MIN_SUBSAMPLES))
            curve = compute_learning_curve(learner, cohort, subsamples=count, **run_options)
    except InputError as error:
        notes.append(Note("no_learning_curve", f"No learning curve was traced. {error}"))

    options = {"method": learner.name, **_get_outcome_options(cohort.outcome), "seed": config.seed}
    if config.scheme is not None:
        options["scheme"] = resampling.scheme
    provenance = Provenance.from_values(
        "develop",
        config.get_scalar_options() | options,
        expression=X,
        outcome=y,
        patient=declared_patients,
        site=config.site,
        covariates=cohort.covariates.build_design() if cohort.covariates else None,
    )
    reader_notes = get_notes(y, table)
    return Development(
        title=f"Development of {learner.name}",
        details=tuple(details),
        estimates=resampling.estimates,
        notes=deduplicate_notes(resampling.notes, model.notes, notes, reader_notes),
        provenance=dataclasses.replace(provenance, notes=reader_notes),
        model=model,
        resampling=resampling,
        panels=panels,
        comparison=comparison,
        covariate_comparison=covariate_comparison,
        permutation=permutation,
        learning_curve=curve,
        cohort=cohort,
        characteristics=characteristics,
        prior=resampling.final.spec.prior,
        diagnostics=TrainingDiagnostics.from_trained(resampling.final, model),
    )


def _get_outcome_options(outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, SurvivalOutcome):
        return drop_unset_options({"time_unit": outcome.time_unit})
    return {"positive": require_binary(outcome).classes.positive}


def _resolve_permutation_count(config: DevelopmentConfig, cohort: Cohort, is_quick: bool) -> int:
    if config.permutations is not None:
        return int(config.permutations)
    return _DEFAULT_PERMUTATIONS if is_quick and cohort.X.size <= _MAX_CELLS_TO_PERMUTE else 0


def _describe_model(model: LockedModel, specs: list[MethodSpec]) -> str:
    prefix = f"{model.name} with " if len(specs) > 1 else ""
    return f"locked model: {prefix}{format_count(len(model.genes), 'gene')}; hash {model.hash[:16]}"


def _drop_named_columns(table: pd.DataFrame | None, *columns: Values) -> pd.DataFrame | None:
    """``table`` without the outcome and the patient ids, which are not characteristics."""
    names = [column.name for column in columns if isinstance(column, pd.Series)]
    names += [name for y in columns if isinstance(y, SurvivalOutcome) for name in y.column_names]
    return None if table is None else table.loc[:, ~table.columns.isin(names)]


def _align_characteristics(table: pd.DataFrame | None, cohort: Cohort) -> pd.DataFrame:
    """The columns of ``table`` that the report may summarise, in the cohort's row order."""
    if table is None:
        return pd.DataFrame(index=cohort.ids)
    table = table.loc[:, ~table.columns.isin(cohort.X.columns)]
    table = table.drop(columns=select_patient_columns(table).columns)
    aligned = align_samples(
        {"X": cohort.X.iloc[:, :0], "characteristics": table}, tables=["X", "characteristics"]
    )
    table = aligned.columns["characteristics"].reindex(cohort.ids)
    return table[select_describable_columns(table)]


def _check_undeclared_sites(characteristics: pd.DataFrame, cohort: Cohort) -> list[Note]:
    """Confounding notes for columns that are named like a site but were not passed as ``site``."""
    outcome = cohort.outcome
    return [
        note
        for name, column in characteristics.items()
        if is_site_column(name)
        for note in (
            build_survival_confounding_notes(outcome.follow_up, column, str(name))
            if isinstance(outcome, SurvivalOutcome)
            else build_confounding_notes(cohort.is_positive, column, str(name))
        )
    ]


def _check_ungrouped_patients(table: pd.DataFrame | None, y: Values, cohort: Cohort) -> list[Note]:
    """A note if patient ids repeat in ``table``, or in the file that ``y`` was read from."""
    notes = [] if table is None else create_repeated_patient_notes(table)
    if not notes and (patient_columns := get_patient_columns(y)) is not None:
        notes = create_repeated_patient_notes(patient_columns.reindex(cohort.ids))
    return notes
