"""Develop and validate gene-expression classifiers and diagnostic tests."""

from gxstats.core.version import __version__ as __version__
lazy from gxstats import datasets
lazy from gxstats.clinical.added_value import added_value
lazy from gxstats.clinical.calibration import calibration
lazy from gxstats.clinical.decision_curve import decision_curve
lazy from gxstats.clinical.reproducibility import reproducibility
lazy from gxstats.clinical.survival.cox import cox
lazy from gxstats.clinical.survival.cumulative_incidence import estimate_cumulative_incidence
lazy from gxstats.clinical.survival.kaplan_meier import kaplan_meier
lazy from gxstats.clinical.survival.result import survival
lazy from gxstats.clinical.treatment_interaction import treatment_interaction
lazy from gxstats.commands.demo import demo
lazy from gxstats.commands.verify import verify
lazy from gxstats.core.errors import InputError
lazy from gxstats.core.notes import Note
lazy from gxstats.core.result import Result
lazy from gxstats.core.survival_outcome import SurvivalOutcome
lazy from gxstats.design.auc_power import size_auc, size_two_aucs
lazy from gxstats.design.joint_size import size_joint
lazy from gxstats.design.learning import learning_curve
lazy from gxstats.design.precision_size import size_auc_precision, size_precision
lazy from gxstats.design.riley_size import size_riley
lazy from gxstats.design.survival_size import size_events, size_risk_precision
lazy from gxstats.design.training_size import size_training
lazy from gxstats.design.validation_size import size_validation
lazy from gxstats.io.readers.expression import read_expression
lazy from gxstats.io.readers.inspection import inspect
lazy from gxstats.io.readers.samples import read_samples
lazy from gxstats.models.locked import LockedModel, load_model
lazy from gxstats.models.signatures import signature
lazy from gxstats.performance.accuracy.agreement import agreement
lazy from gxstats.performance.accuracy.result import accuracy
lazy from gxstats.performance.accuracy.risk_groups import risk_groups
lazy from gxstats.performance.bayes.result import bayes_threshold, bayes_thresholds
lazy from gxstats.performance.comparison.dispatch import compare
lazy from gxstats.performance.concordance import concordance
lazy from gxstats.performance.proportions import proportion
lazy from gxstats.performance.roc.marker_table import marker_table
lazy from gxstats.performance.roc.result import roc
lazy from gxstats.performance.thresholds.best_threshold import best_threshold
lazy from gxstats.preprocessing.pipeline import step
lazy from gxstats.qualification.runner import qualify
lazy from gxstats.reporting.results import report
lazy from gxstats.resampling.comparison import compare_methods
lazy from gxstats.resampling.estimate import resample
lazy from gxstats.resampling.permutation import permutation_test
lazy from gxstats.resampling.schemes import (
    bootstrap,
    holdout,
    kfold,
    leave_one_out,
    leave_one_site_out,
    monte_carlo,
)
lazy from gxstats.selection.gene_table import gene_table
lazy from gxstats.study.development.workflow import develop
lazy from gxstats.study.plan.schema import read_plan, write_plan
lazy from gxstats.study.validation.workflow import validate
lazy from gxstats.training.cutoffs import cutoff
lazy from gxstats.training.estimator import Method, method
lazy from gxstats.training.registry import methods

__all__ = [
    "InputError",
    "LockedModel",
    "Method",
    "Note",
    "Result",
    "SurvivalOutcome",
    "accuracy",
    "added_value",
    "agreement",
    "bayes_threshold",
    "bayes_thresholds",
    "best_threshold",
    "bootstrap",
    "calibration",
    "compare",
    "compare_methods",
    "concordance",
    "cox",
    "cutoff",
    "datasets",
    "decision_curve",
    "demo",
    "develop",
    "estimate_cumulative_incidence",
    "gene_table",
    "holdout",
    "inspect",
    "kaplan_meier",
    "kfold",
    "learning_curve",
    "leave_one_out",
    "leave_one_site_out",
    "load_model",
    "marker_table",
    "method",
    "methods",
    "monte_carlo",
    "permutation_test",
    "proportion",
    "qualify",
    "read_expression",
    "read_plan",
    "read_samples",
    "report",
    "reproducibility",
    "resample",
    "risk_groups",
    "roc",
    "signature",
    "size_auc",
    "size_auc_precision",
    "size_events",
    "size_joint",
    "size_precision",
    "size_riley",
    "size_risk_precision",
    "size_training",
    "size_two_aucs",
    "size_validation",
    "step",
    "survival",
    "treatment_interaction",
    "validate",
    "verify",
    "write_plan",
]
