"""Convert the ``method`` argument to a learner that is bound to one matrix."""

import dataclasses
from typing import Any

import pandas as pd
from sklearn.base import clone

from gxstats.core.errors import InputError
from gxstats.core.labels import Classes, is_same_label
from gxstats.core.outcomes import BinaryOutcome, Outcome, OutcomeKind
from gxstats.core.types import Label
from gxstats.preprocessing.covariates import Covariates
from gxstats.preprocessing.expression import Expression
from gxstats.training.estimator import Method
from gxstats.training.learner import Learner
from gxstats.training.method_spec import MethodSpec, format_joint_name
from gxstats.training.sklearn_learner import (
    SklearnLearner,
    find_nested_methods,
    format_classifier_name,
)
from gxstats.training.tuning import TunedLearner


def bind_method(
    method: Any, X: pd.DataFrame, outcome: Outcome | Classes, covariates: Covariates | None = None
) -> Learner:
    """A name, a ``gx.method``, a list of those or a scikit-learn classifier, ready to train."""
    if not (_is_gxstats_method(method) or isinstance(method, list | tuple)):
        if covariates:
            raise InputError(
                f"{format_classifier_name(method)} is not a gxstats method, so it cannot take "
                "covariates=. Use a method of gx.methods(), or remove the covariates."
            )
        kind, classes = _describe_outcome(outcome)
        if classes is None:
            raise InputError(
                f"{format_classifier_name(method)} is a classifier, but the outcome is of the kind "
                f"{kind!r}. Use a method that gx.methods() lists for it."
            )
        learner = SklearnLearner(method, X)
        for nested in find_nested_methods(method):
            _check_positive_class(nested.build_spec(), classes)
        return learner
    return TunedLearner(
        build_method_specs(method, outcome), Expression.from_table(X), covariates=covariates
    )


def build_method_specs(
    method: Any, outcome: Outcome | Classes | None = None, max_genes: int | None = None
) -> list[MethodSpec]:
    """Build the specs of gxstats methods for ``outcome``, and check their positive class.

    ``max_genes`` replaces a method's default limit, and bounds one that it sets itself.
    """
    methods = list(method) if isinstance(method, list | tuple) else [method]
    if not methods:
        raise InputError("The list of methods is empty.")
    if external := [item for item in methods if not _is_gxstats_method(item)]:
        raise InputError(
            f"{format_classifier_name(external[0])} is not a gxstats method, so it cannot be "
            "locked or take part in a choice among methods. gx.resample and gx.compare_methods "
            "can assess it; gx.signature locks the weights of a linear model that was fitted "
            "elsewhere."
        )
    estimators = [item if isinstance(item, Method) else Method(item) for item in methods]
    kind, classes = _describe_outcome(outcome)
    specs = [_limit_genes(item, max_genes, kind).build_spec(kind) for item in estimators]
    names = [spec.name for spec in specs]
    for index, spec in enumerate(specs):
        if names.count(spec.name) > 1:  # they differ in parameters that the name omits
            specs[index] = dataclasses.replace(spec, name=f"{spec.name} #{index + 1}")
        if classes:
            _check_positive_class(spec, classes)
    return specs


def get_method_name(method: Any, outcome: Outcome | None = None) -> str:
    if _is_gxstats_method(method) or isinstance(method, list | tuple):
        return format_joint_name(build_method_specs(method, outcome))
    return format_classifier_name(method)


def get_positive_class(method: Any) -> Label | None:
    """Return the ``positive`` parameter of a method, or the first that is set in a list."""
    methods = method if isinstance(method, list | tuple) else [method]
    positive_classes = (item.positive for item in methods if isinstance(item, Method))
    return next((positive for positive in positive_classes if positive is not None), None)


def _describe_outcome(
    outcome: Outcome | Classes | None,
) -> tuple[OutcomeKind | None, Classes | None]:
    if isinstance(outcome, Classes):
        return "binary", outcome
    if isinstance(outcome, BinaryOutcome):
        return outcome.kind, outcome.classes
    return None if outcome is None else outcome.kind, None


def _limit_genes(method: Method, max_genes: int | None, kind: OutcomeKind | None) -> Method:
    if max_genes is None:
        return method
    spec, max_genes = method.build_spec(kind), int(max_genes)
    sizes = [setting.get("n_genes") for setting in spec.algorithm.list_settings(max_genes)]
    if any(size is None or size > max_genes for size in sizes):
        raise InputError(
            f"max_genes={max_genes} cannot limit the method {spec.name}, which sets its own gene "
            "count. Remove max_genes, or use the default method or a selector with n_genes='auto'."
        )
    if method.max_genes not in (None, "auto"):
        max_genes = min(max_genes, int(method.max_genes))
    return clone(method).set_params(max_genes=max_genes)


def _check_positive_class(spec: MethodSpec, classes: Classes) -> None:
    if spec.positive is not None and not is_same_label(spec.positive, classes.positive):
        raise InputError(
            f"The positive class is {classes.positive!r}, but the method {spec.name} was "
            f"made with positive={spec.positive!r}."
        )


def _is_gxstats_method(method: Any) -> bool:
    return method is None or isinstance(method, str | Method)
