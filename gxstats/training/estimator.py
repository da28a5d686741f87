"""The scikit-learn classifier that implements every method name."""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import estimator_html_repr
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d
lazy from matplotlib.axes import Axes

from gxstats.algorithms.decision_rule import Prior
from gxstats.core import checks
from gxstats.core.columns import as_matrix, as_table
from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.notes import deduplicate_notes
from gxstats.core.outcomes import OutcomeKind
from gxstats.core.survival_outcome import is_horizon_analysis
from gxstats.core.text import format_count
from gxstats.core.types import Floats, Label, Values
from gxstats.io.attributes import get_notes
from gxstats.models.fingerprints import select_patient_ids
from gxstats.models.gene_lookup import GeneLookup
from gxstats.models.locked import LockedModel
from gxstats.models.scoring import score_samples
from gxstats.models.validity import NoCallReason
from gxstats.preprocessing.expression import Expression
from gxstats.preprocessing.pipeline import parse_preprocess_argument
from gxstats.training import registry
from gxstats.training.calibration import LazyCalibratedModel
from gxstats.training.cutoffs import Cutoff
from gxstats.training.diagnostics import TrainingDiagnostics
from gxstats.training.gene_columns import GeneSelector, select_gene_columns
from gxstats.training.locking import lock_model
from gxstats.training.measured_samples import align_measured_samples, align_measured_survival
from gxstats.training.method_spec import MethodSpec
from gxstats.training.risk import resolve_risk_quantiles
from gxstats.training.tuning import TunedLearner

P = ParamSpec("P")

_MIN_PROBABILITY_MARGIN = 1e-9
_SPARSE_REASONS = (NoCallReason.NO_VALUES.value, NoCallReason.TOO_FEW_VALUES.value)
_OPTIONS = (
    *("prior", "metric", "centre", "k", "combine", "cost"),
    *("penalty", "alpha", "standardize", "shrinkage", "no_call_below"),
)


class Method(ClassifierMixin, BaseEstimator):
    """A classifier that preprocesses, selects its genes and tunes itself, all within ``fit``.

    The default method averages the settings that do well in inner cross-validation. Any other
    takes the one with the minimum balanced error, or the middle one of a tie. The result is
    refitted on all the training samples.

    Parameters
    ----------
    name
        ``"selector+rule"`` or a whole method; ``gx.methods()`` lists them. None is the default.
    n_genes, max_genes
        A number of genes, or ``"auto"`` to tune it up to ``max_genes``. That is None for all
        genes, and by default 1,000 for ``averaged_ridge`` and 200 for other methods.
    preprocess
        ``"auto"``, ``"none"`` or a list of :func:`step`.
    positive, negative
        The classes. ``positive`` may be left out only for 0/1 and boolean labels.
    random_state
        The seed of the inner folds in ``fit``. When resampling, that function's seed is used.
    cutoff
        A :func:`cutoff` rule, in place of the rule's own cut-off.
    risk_quantiles
        For time to event, the quantiles of the inner held-out scores that separate the risk
        groups: by default the median. ``(1/3, 2/3)`` gives three groups.
    inner_folds
        For tuning; fewer where a class has fewer patients.
    prior
        The probability of the positive class: 0.5 unless given, or ``"sample"`` for its share of
        the training samples. ``svm``, ``knn``, ``liknon`` and the logistic models take it as
        class weights.
    metric, centre
        For ``nmc``: ``"euclidean"``, ``"cosine"``, ``"correlation"`` or ``"mahalanobis"``, and
        ``"mean"`` or ``"median"``. ``knn`` takes the first three metrics.
    k, combine
        The neighbours of ``knn`` or the pairs of ``ktsp``, tuned unless given. Pairs combine by
        ``"majority"``, ``"weighted"`` votes or their ``"mean_difference"``.
    cost
        C of ``svm`` and ``svm_rfe`` (100), and of ``liknon`` (tuned from 0.1 to 100).
    penalty, alpha, standardize
        glmnet's lambda, alpha and standardize, for ``lasso``, ``elastic_net``, ``logistic`` and
        ``ridge``.
    shrinkage
        pamr's threshold, for ``pam``; tuned unless given.
    no_call_below
        The minimum prediction strength at which ``golub`` calls (0.3).

    Attributes
    ----------
    genes_ : list
        The genes in use, best first.
    tuning_ : DataFrame
        The inner curve. Its minimum error is optimistic: :func:`resample` gives an unbiased one.

    Examples
    --------
    >>> import gxstats as gx
    >>> data = gx.datasets.simulate(20, 20, n_genes=50, n_informative=2, effect=4)
    >>> fit = gx.method("t+dlda", n_genes=2, positive="case")
    >>> fit = fit.fit(data.expression, data.samples["class"])
    >>> set(fit.genes_) == set(data.informative)
    True
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        n_genes: int | str = "auto",
        preprocess: Any = "auto",
        positive: Label | None = None,
        negative: Label | None = None,
        random_state: int = 0,
        max_genes: int | str | None = "auto",
        cutoff: Cutoff | None = None,
        inner_folds: int = 10,
        prior: Prior | None = None,
        metric: str | None = None,
        centre: str | None = None,
        k: int | None = None,
        combine: str | None = None,
        cost: float | None = None,
        penalty: float | None = None,
        alpha: float | None = None,
        standardize: bool | None = None,
        shrinkage: float | None = None,
        no_call_below: float | None = None,
        risk_quantiles: Sequence[float] | None = None,
    ) -> None:
        self.name = name
        self.n_genes = n_genes
        self.preprocess = preprocess
        self.positive = positive
        self.negative = negative
        self.random_state = random_state
        self.max_genes = max_genes
        self.cutoff = cutoff
        self.inner_folds = inner_folds
        self.prior = prior
        self.metric = metric
        self.centre = centre
        self.k = k
        self.combine = combine
        self.cost = cost
        self.penalty = penalty
        self.alpha = alpha
        self.standardize = standardize
        self.shrinkage = shrinkage
        self.no_call_below = no_call_below
        self.risk_quantiles = risk_quantiles

    def build_spec(self, kind: OutcomeKind | None = None) -> MethodSpec:
        """Validate the parameters for a kind of outcome; by default the first that it supports."""
        has_classes = self.positive is not None or self.negative is not None
        if kind is None and self.risk_quantiles is not None:
            kind = "survival"
        kind = kind or ("binary" if has_classes else registry.find_outcome_kinds(self.name)[0])
        name = registry.normalize_method_name(self.name, kind)
        options = {o: getattr(self, o) for o in _OPTIONS if getattr(self, o) is not None}
        algorithm = registry.create_algorithm(name, self.n_genes, self.max_genes, options, kind)
        if not isinstance(self.cutoff, Cutoff | None):
            raise InputError("cutoff must be a rule such as gx.cutoff(sensitivity=0.9).")
        for parameter in ("cutoff", "positive", "negative"):
            if kind != "binary" and getattr(self, parameter) is not None:
                raise InputError(
                    f"{parameter}= is for two classes, but the method {name!r} is used with a "
                    f"{kind} outcome. Remove {parameter}=."
                )
        if self.cutoff and name == "golub" and self.no_call_below != 0:
            raise InputError(
                "golub makes no call near its cut-off: to move that, set no_call_below=0."
            )
        displayed_options: dict[str, object] = (
            {"n_genes": self.n_genes} if self.n_genes != "auto" else {}
        )
        displayed_options |= options | ({"cutoff": self.cutoff} if self.cutoff else {})
        option_text = ", ".join(f"{option}={value}" for option, value in displayed_options.items())
        return MethodSpec(
            name=f"{name} ({option_text})" if option_text else name,
            algorithm=algorithm,
            preprocess=parse_preprocess_argument(self.preprocess),
            n_genes=None if self.n_genes == "auto" else int(self.n_genes),
            prior=options.get("prior", 0.5),
            cutoff=self.cutoff,
            inner_folds=checks.check_integer("inner_folds", self.inner_folds, minimum=2),
            positive=self.positive,
            is_quick=registry.is_quick(name) and self.preprocess in ("auto", "none"),
            risk_quantiles=resolve_risk_quantiles(self.risk_quantiles, kind),
        )

    def fit(
        self,
        X: Values,
        y: Values,
        groups: Values = None,
        *,
        genes: GeneSelector = None,
        horizon: float | None = None,
    ) -> Method:
        """Train on samples by genes. ``groups`` names patients, whose samples stay in one fold.

        As in :func:`develop`, an outcome or a clinical column in ``X`` is an error, and ``genes``
        selects the gene columns. With a :class:`SurvivalOutcome`, the calls are risk groups, and
        with a ``horizon`` ``lock().predict`` also gives the risk of an event by then.
        """
        is_survival = is_horizon_analysis(y, horizon)
        spec = self.build_spec("survival" if is_survival else "binary")
        seed = checks.check_seed(self.random_state)
        if not is_survival:
            y = _check_labels(y, allow_multiclass=self.negative is not None)
        features = as_table("X", _check_features(X, min_samples=2))
        matrix = select_gene_columns(features, genes, None, getattr(y, "name", None))
        inputs = {"X": matrix if isinstance(X, pd.DataFrame) else matrix.to_numpy()}
        inputs["groups"] = groups
        samples = (
            align_measured_survival(y, inputs, horizon)
            if is_survival
            else align_measured_samples(y, inputs, self.positive, self.negative)
        )
        table, patients = samples.columns["X"], samples.columns.get("groups")
        table = table.set_axis(matrix.columns, axis=1)  # an array keeps its column indices
        if len(spec.algorithm.list_settings(table.shape[1])) == 1:
            table = table.copy()  # calibration is deferred, and the caller may modify X first
        trained = TunedLearner([spec], Expression.from_table(table)).train(
            np.arange(len(table)),
            samples.outcome,
            None if patients is None else pd.factorize(patients)[0],
            seed,
        )
        self._model = lock_model(trained, X, select_patient_ids(groups, patients))
        self._calibrated = LazyCalibratedModel(self._model, trained)
        self._diagnostics = TrainingDiagnostics.from_trained(trained, self._model)
        self._columns = features.columns
        self._is_gene = self._columns.isin(matrix.columns)
        self._incomplete_rows = set(_hash_incomplete_rows(table)) - {None}
        self.notes_ = deduplicate_notes(get_notes(X, y), samples.notes, self._model.notes)
        self.genes_ = table.columns[trained.genes].tolist()
        self.tuning_ = self._diagnostics.tuning
        self.classes_, self._sign = _sort_classes(self._model)
        self.n_features_in_ = len(self._columns)
        self.__dict__.pop("feature_names_in_", None)
        if pd.api.types.is_string_dtype(self._columns):
            self.feature_names_in_ = self._columns.to_numpy(dtype=object)
        return self

    def decision_function(self, X: Values) -> Floats:
        """The score minus the cut-off, with scikit-learn's sign: above 0 means ``classes_[1]``.

        For time to event it is the score itself, which is higher for an earlier event.
        """
        scores = self._compute_scores(X)
        if self._model.outcome_kind != "binary":
            return scores
        margin = scores - self._model.threshold
        return self._sign * np.where(margin == 0, np.finfo(float).tiny, margin)

    def predict(self, X: Values) -> np.ndarray:
        """Each sample's call. An invalid sample is an error; ``lock().predict`` abstains."""
        scores = self._compute_scores(X)
        return self.classes_[:: self._sign][self._model.record.decision.assign_calls(scores)]

    @available_if(lambda self: self.cutoff is None)
    def predict_proba(self, X: Values) -> Floats:
        """Calibrated probabilities of ``classes_``, at the method's ``prior``.

        They are those of ``lock().predict``, except that one on the other side of 0.5 than its
        call is moved to 0.5: scikit-learn requires the larger one to match :meth:`predict`. For
        that reason a method with a ``cutoff`` has only ``lock().predict``.
        """
        scores, calibration = self._compute_scores(X), self.lock().record.calibration
        if calibration is None:
            raise InputError(
                "predict_proba needs two classes. For time to event, lock().predict(X) gives the "
                "risk at the horizon."
            )
        risks = calibration.compute_probabilities(scores)
        risks = np.where(
            scores >= self._model.threshold,
            np.maximum(risks, 0.5 + _MIN_PROBABILITY_MARGIN),
            np.minimum(risks, 0.5 - _MIN_PROBABILITY_MARGIN),
        )
        return np.column_stack([1 - risks, risks])[:, :: self._sign]

    def lock(self) -> LockedModel:
        """The fitted model, to save, apply and validate."""
        check_is_fitted(self)
        return self._calibrated.get_model()

    def tidy(self) -> pd.DataFrame:
        """A row for each gene or pair, with its weight."""
        check_is_fitted(self)
        return self._model.tidy()

    def summary(self) -> str:
        """The fitted model as it prints."""
        return self._build_display_model().summary()

    def plot(self, ax: Axes | None = None, *, kind: str | None = None) -> Axes:
        """The ``"tuning"`` curve, the top ``"pair"``, a ``"heatmap"`` or the ``"weights"``."""
        check_is_fitted(self)
        return self._diagnostics.plot(ax, kind)

    def __repr__(self) -> str:
        return self.summary() if hasattr(self, "genes_") else super().__repr__()

    def _repr_html_(self) -> str:
        is_fitted = hasattr(self, "genes_")
        return self._build_display_model()._repr_html_() if is_fitted else estimator_html_repr(self)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _build_display_model(self) -> LockedModel:
        model = self.lock()
        title = "Fitted classifier" if model.outcome_kind == "binary" else "Fitted prognostic model"
        return dataclasses.replace(model, title=title, notes=self.notes_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = self.preprocess == "auto"
        return tags

    def _compute_scores(self, X: Values) -> Floats:
        check_is_fitted(self)
        record, table = self._model.record, _check_features(X, min_samples=1)
        if not isinstance(table, pd.DataFrame):
            if table.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {table.shape[1]} features, but Method is expecting "
                    f"{self.n_features_in_} features as input: genes without ids go by position."
                )
            table = pd.DataFrame(table, columns=self._columns, copy=False)
        scored = score_samples(record, GeneLookup(table))
        is_invalid = pd.notna(scored.reasons)
        if is_invalid.any() and self._incomplete_rows and table.columns.equals(self._columns):
            # scikit-learn requires predict to accept the rows that fit imputed.
            digests = _hash_incomplete_rows(table.loc[:, self._is_gene])
            was_imputed = [digest in self._incomplete_rows for digest in digests]
            is_invalid &= ~(np.isin(scored.reasons, _SPARSE_REASONS) & was_imputed)
        if is_invalid.any():
            details = "; ".join(
                f"{reason}: "
                f"{format_truncated_list(table.index[is_invalid & (scored.reasons == reason)])}"
                for reason in pd.unique(scored.reasons[is_invalid])
            )
            raise InputError(
                f"X has {format_count(int(is_invalid.sum()), 'invalid sample')} ({details}). "
                "Remove these rows, or use lock().predict(X), which gives them no call."
            )
        return scored.scores


def _hash_incomplete_rows(table: pd.DataFrame) -> list[bytes | None]:
    """A digest of each row that has both missing and measured values; None for other rows."""
    return [
        hashlib.blake2b(np.nan_to_num(row, nan=np.inf).tobytes(), digest_size=8).digest()
        if 0 < np.isnan(row).sum() < len(row)
        else None
        for row in as_matrix(table)
    ]


def _sort_classes(model: LockedModel) -> tuple[np.ndarray, int]:
    """The labels in scikit-learn's order, and 1 if the positive one is last, else -1.

    Risk groups stay in the order of their scores.
    """
    labels = list(model.call_labels)
    label_array = np.array(labels)
    sign = 1 if model.outcome_kind != "binary" or label_array[1] > label_array[0] else -1
    if label_array.tolist() != labels:  # NumPy converts [2, "not 2"] to strings
        label_array = np.array(labels, dtype=object)
    return label_array[::sign], sign


def _check_features(X: Values, *, min_samples: int) -> Values:
    if isinstance(X, pd.DataFrame):
        return X
    try:
        return check_array(
            X, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=min_samples
        )
    except ValueError as error:
        raise InputError(str(error)) from None


def _check_labels(y: Values, *, allow_multiclass: bool) -> Values:
    """Reject non-binary labels with the messages that scikit-learn's checks match."""
    if isinstance(y, pd.Series | pd.DataFrame | pd.api.extensions.ExtensionArray | list):
        return y
    if y is None:
        raise InputError("Method requires y to be passed, but the target y is None.")
    try:
        y = column_or_1d(y, warn=True)
        with np.errstate(invalid="ignore"):  # it casts an infinite label before refusing it
            kind = type_of_target(y, raise_unknown=True) if y.dtype.kind != "O" else "binary"
    except ValueError as error:
        raise InputError(str(error)) from None
    if kind == "continuous":
        raise InputError("Unknown label type: y is continuous, but it must hold two classes.")
    if kind == "multiclass" and not allow_multiclass and y.dtype.kind != "U":
        raise InputError(
            f"Only binary classification is supported, but y has the classes {np.unique(y)}. "
            "Choose two with positive= and negative=."
        )
    return y


def _wrap_with_validation[**P](constructor: Callable[P, Method]) -> Callable[P, Method]:
    """Validate parameters at construction, which scikit-learn forbids in ``__init__``."""

    @functools.wraps(constructor, assigned=("__doc__", "__module__"), updated=())
    def method(*args: P.args, **kwargs: P.kwargs) -> Method:
        estimator = constructor(*args, **kwargs)
        estimator.build_spec()
        return estimator

    method.__qualname__, method.__signature__ = "method", inspect.signature(constructor)  # type: ignore[attr-defined]
    return method


method = _wrap_with_validation(Method)
