"""The locked model: an immutable decision rule with its preprocessing and its cut-off."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from gxstats.core import checks
from gxstats.core.alignment import align_samples
from gxstats.core.columns import as_table
from gxstats.core.errors import InputError
from gxstats.core.labels import Classes
from gxstats.core.notes import Note
from gxstats.core.outcomes import OutcomeKind
from gxstats.core.result import Estimate, Result
from gxstats.core.scale import SampleRanges
from gxstats.core.text import format_count, format_exact
from gxstats.core.types import Label, Values
from gxstats.io.attributes import attach_metadata
from gxstats.io.overwriting import write_output
from gxstats.models import explanation
from gxstats.models.bridging import bridge_record
from gxstats.models.calibration import ScoreCalibration
from gxstats.models.decisions import Decision, RiskGroupDecision, Threshold
from gxstats.models.gene_lookup import GeneLookup, GeneMap, is_positional_index, select_merged_genes
from gxstats.models.model_file import ModelRecord, Training, create_document, read_record
from gxstats.models.scorers import WeightedVoteScorer
from gxstats.models.scoring import BRIDGE_ADVICE, score_samples
from gxstats.models.training_summary import summarize_training
from gxstats.models.validity import NoCallReason
from gxstats.plots.models import plot_weights
from gxstats.preprocessing.steps import Impute

_MIN_RELOCK_SAMPLES = 10

_PROFILES_NOT_COMPARED = Note(
    "overlap_checked_by_id_only",
    "Samples were compared with the training set by id only: the data have too few of its genes "
    "to recognise a renamed sample.",
)
_TRAINED_ON_ANOTHER_PLATFORM = Note(
    "overlap_checked_by_id_only",
    "Samples were compared with the training set by id only: it is from another platform, so a "
    "renamed training sample cannot be recognised.",
)
_PATIENTS_NOT_COMPARED = Note(
    "shared_patients_not_checked",
    "The model records its development patients, but these samples name none, so another sample "
    "from one of them would pass unnoticed. Give patient= (--patient).",
)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class LockedModel(Result):
    """A model that cannot change, from ``gx.develop``, ``gx.load_model`` or ``gx.signature``.

    ``tidy()`` has a row for each gene or pair. Its estimate is the weight or, for a rule without
    weights, the difference between the classes' centres.
    """

    record: ModelRecord
    _stored: dict[str, Any] | None

    @classmethod
    def from_record(cls, record: ModelRecord, stored: dict[str, Any] | None = None) -> LockedModel:
        """A file's document is kept as ``stored``, so that no later release changes its hash."""
        table = explanation.tabulate_rule(record)
        estimates = [
            Estimate(
                term,
                estimate,
                method=table.columns[1],
                extra=dict(zip(table.columns[2:], rest, strict=True)),
            )
            for term, estimate, *rest in table.itertuples(index=False, name=None)
        ]
        notes = [Note(code, message) for code, message in record.notes.items()]
        if record.contains_patient_data:
            message = (
                "This model holds patients' expression values. Share it as you would the data."
            )
            notes.append(Note("contains_patient_data", message))
        details = tuple(
            f"{name.lower()}: {text}" for name, text in explanation.describe_model(record)
        )
        return cls(
            title="Locked model",
            details=details,
            estimates=estimates,
            notes=tuple(notes),
            record=record,
            _stored=stored,
        )

    @cached_property
    def _document(self) -> dict[str, Any]:
        return self._stored or create_document(self.record)

    @cached_property
    def hash(self) -> str:
        """The SHA-256 of the model's content: its identity in a plan and in a report."""
        return self._document["sha256"]

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def classes(self) -> Classes:
        if not isinstance(decision := self.record.decision, Threshold):
            raise InputError(
                "The model is prognostic: it has risk groups, not classes. Its outcome is time to "
                "event: give a SurvivalOutcome (--time and --event)."
            )
        return Classes(decision.positive, decision.negative)

    @property
    def outcome_kind(self) -> OutcomeKind:
        """``"binary"`` for a classifier, or ``"survival"`` for a prognostic model."""
        return self.record.outcome_kind

    @property
    def call_labels(self) -> tuple[Label, ...]:
        """The classes or the risk groups, from the lowest scores to the highest."""
        return self.record.decision.labels

    @property
    def horizon(self) -> float | None:
        """The time by which :meth:`predict` gives the ``risk``; None if it gives none."""
        calibration = self.record.risk_calibration
        return calibration.horizon if calibration else None

    @property
    def time_unit(self) -> str | None:
        """The unit of the follow-up times in development, if it was stated."""
        decision = self.record.decision
        return decision.time_unit if isinstance(decision, RiskGroupDecision) else None

    @property
    def genes(self) -> tuple[str, ...]:
        """The genes in use, best first."""
        return tuple(self.record.genes)

    @property
    def covariates(self) -> tuple[str, ...]:
        """The names of the clinical covariates that :meth:`predict` needs."""
        return tuple(self.record.covariates.names) if self.record.covariates else ()

    @property
    def threshold(self) -> float:
        """A score at or above this is called positive, or is in the higher of two risk groups."""
        if len(self.thresholds) > 1:
            raise InputError(f"The model has {len(self.thresholds)} cut-offs: use thresholds.")
        return self.thresholds[0]

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The cut-offs between consecutive ``call_labels``."""
        return tuple(self.record.decision.cutoffs)

    @property
    def training(self) -> Training | None:
        return self.record.training

    def format_row_label(self, estimate: Estimate) -> str:
        return estimate.term

    def display(self, digits: int = 4, most: int | None = None) -> pd.DataFrame:
        """The genes or pairs as text, under the name of their number, like R's coefficients."""
        table = super().display(digits, most)
        if not self.estimates:
            return table
        return table.drop(columns="method").rename(columns={"estimate": self.estimates[0].method})

    def describe(self) -> list[tuple[str, str]]:
        """The method, preprocessing, score and cut-off, each as a heading and a sentence."""
        return explanation.describe_model(self.record)

    def table(self) -> pd.DataFrame:
        """The rule's genes or pairs, with all their coefficients."""
        return explanation.tabulate_rule(self.record)

    def covariate_table(self) -> pd.DataFrame:
        """Each covariate term's ``weight`` in the score, and its ``training_mean``."""
        return explanation.tabulate_covariates(self.record)

    def worked_example(self) -> tuple[pd.DataFrame, str]:
        """An artificial sample's processed values, scored step by step, and the conclusion."""
        return explanation.build_worked_example(self.record)

    def predict(
        self,
        X: Values,
        *,
        covariates: Values = None,
        gene_map: GeneMap | None = None,
        prevalence: float | None = None,
    ) -> pd.DataFrame:
        """Score and call new samples.

        Parameters
        ----------
        X
            Samples by genes, on the scale of the training data. Genes are found by id, and any
            others are ignored. Each sample is checked by itself. A table of several samples that
            are all on another scale is refused.
        covariates
            A table with the model's covariates, matched to ``X`` by sample id. Other columns are
            ignored. A sample with a missing value, an unseen level or a number far outside the
            training range gets no call.
        gene_map
            From the ids of ``X`` to the model's: a dict, a Series or a DataFrame of two columns.
            Ids that map to one gene are averaged. A bridged model has its bridge's map by default.
        prevalence
            The share of the positive class where the test is used. It changes the probabilities,
            by Bayes' rule, and no score or call. The default is the method's prior, usually 0.5.

        Returns
        -------
        DataFrame
            ``score`` (higher is positive) and ``call`` (a class label; missing is no call), and
            ``no_call_reason``. A calibrated model adds the ``probability`` of the positive class
            and the ``prevalence`` that it assumes. A prognostic model's call is the risk group,
            and if it has a horizon it adds the ``risk`` of an event by then. An invalid sample
            has no score, call, probability or risk. ``attrs["notes"]`` holds any caveats.
        """
        calibration = self.get_calibration(prevalence)
        record, data = self.record, self._create_lookup(X, gene_map)
        encoded = None
        if record.covariates:
            has_ids = isinstance(X, pd.DataFrame)
            encoded = record.covariates.encode_samples(covariates, data.table.index, has_ids)
        elif covariates is not None:
            raise InputError(
                "The model was developed without covariates, so it cannot use any. Leave out "
                "covariates= (--samples)."
            )
        scored = score_samples(record, data, encoded)
        scores = np.where(pd.isna(scored.reasons), scored.scores, np.nan)
        rescaled_share = np.mean(scored.reasons == NoCallReason.ANOTHER_SCALE)
        if len(scores) > 1 and np.isnan(scores).all() and rescaled_share > 0.5:
            raise InputError(
                f"The data are on another scale than the model: all {len(scored.reasons):,} "
                f"samples are invalid. {_describe_scales(record, data)}{BRIDGE_ADVICE}"
            )
        calls = np.array(self.call_labels, dtype=object)[record.decision.assign_calls(scores)]
        reasons = scored.reasons.copy()
        reasons[record.rule.is_no_call(scores)] = NoCallReason.NO_CALL_RANGE.value
        calls[pd.notna(reasons)] = None
        predicted = pd.DataFrame(
            {"score": scores, "call": calls, "no_call_reason": pd.array(reasons, "str")},
            index=data.table.index,
        )
        if calibration:
            predicted["probability"] = calibration.compute_probabilities(scores)
            predicted["prevalence"] = calibration.prevalence
        if record.risk_calibration:
            predicted["risk"] = record.risk_calibration.compute_risks(scores)
        return attach_metadata(predicted, scored.notes)

    def get_calibration(self, prevalence: float | None = None) -> ScoreCalibration | None:
        """The map from score to probability, at ``prevalence`` if given; None if there is none."""
        calibration = self.record.calibration
        if prevalence is None:
            return calibration
        if self.outcome_kind != "binary":
            raise InputError(
                "prevalence restates the probability of a class, but this model is prognostic. "
                "Omit prevalence."
            )
        if calibration is None:
            raise InputError(
                "prevalence restates a model's probabilities, but this model has none: it is a "
                "signature, is from release 0.1.0, or was re-locked on another platform. Omit "
                "prevalence, or develop the model again."
            )
        return calibration.with_prevalence(checks.check_fraction("prevalence", prevalence))

    def shared_samples(
        self, X: Values, *, gene_map: GeneMap | None = None, patient: Values = None
    ) -> pd.DataFrame:
        """The samples of ``X`` with a training or bridging sample's id, values or patient.

        ``same_profile`` is missing where ``X`` has too few of the training genes to tell.
        """
        table, patients = as_table("X", X), None
        if patient is not None and self.training and self.training.fingerprints.patients:
            inputs = {"X": table, "patient": patient}
            patients = align_samples(inputs, tables=["X"]).columns["patient"]
        return self.match_training_samples(table, gene_map, patients)

    def match_training_samples(
        self, table: pd.DataFrame, gene_map: GeneMap | None, patients: pd.Series | None
    ) -> pd.DataFrame:
        """:meth:`shared_samples` with ``patients`` already indexed by ids of ``table``."""
        overlap = pd.DataFrame(False, table.index, ["same_id", "same_profile", "same_patient"])
        overlap["same_profile"] = pd.array([None] * len(table), dtype="boolean")
        if not (fingerprint_sets := self.record.fingerprints):
            return attach_metadata(overlap.iloc[:0], [])

        fingerprints, notes = fingerprint_sets[0], []  # only training samples have patients
        overlap["same_id"] = np.any([each.match_ids(table.index) for each in fingerprint_sets], 0)
        if fingerprints.patients and patients is None:
            notes.append(_PATIENTS_NOT_COMPARED)
        elif fingerprints.patients and patients is not None:
            overlap.loc[patients.index, "same_patient"] = fingerprints.match_patients(patients)
        lookup = GeneLookup(table, self._get_gene_map(gene_map))
        bands = [band for each in fingerprint_sets for band in each.bands]
        if usable := [band for band in bands if lookup.has_genes(band.genes)]:
            matches = [band.match_values(lookup.read_values(band.genes)) for band in usable]
            overlap["same_profile"] = pd.array(np.any(matches, axis=0), dtype="boolean")
        if overlap["same_profile"].isna().any():
            notes.append(_PROFILES_NOT_COMPARED)
        elif self.record.bridge and self.training:
            notes.append(_TRAINED_ON_ANOTHER_PLATFORM)
        return attach_metadata(overlap[overlap.any(axis=1).to_numpy(dtype=bool)], notes)

    def bridge_platform(
        self,
        expression: Values,
        *,
        paired_expression: Values = None,
        method: str = "standardize",
        gene_map: GeneMap | None = None,
        scale: str | None = None,
        reference_genes: Sequence[str] | None = None,
    ) -> LockedModel:
        """A new model, with a new hash, for samples from another platform.

        The new values are logged and normalised to reference genes. A frozen linear map for each
        gene then takes them to the scale of the rule, whose weights and cut-off do not change.
        The bridging samples count as development samples, so a validation on them has no verdict.

        Parameters
        ----------
        expression
            At least 20 samples by genes from the new platform, without labels. Unless they are
            paired, they need a similar mix of classes to the training samples.
        paired_expression
            At least 10 of the same samples on the model's own platform, matched by id. They
            replace the training samples as the target of the map.
        method
            ``"standardize"`` matches each gene's mean and SD. ``"combat"`` shrinks these
            estimates over the model's genes, as ``sva::ComBat`` does with a reference batch.
        gene_map
            From the ids of ``expression`` to the model's, as in :meth:`predict`. It is stored.
        scale
            ``"logged"`` (any base, or log ratios), ``"unlogged"``, ``"counts"`` or ``"ct"`` (also
            for delta Ct: higher means less expression). By default it is inferred.
        reference_genes
            The new platform's reference genes. By default they are the model's if at least half
            of those are detected, and otherwise the most stable genes of the bridging samples.

        Notes
        -----
        A linear score omits genes that the platform lacks if they carry at most 10% of it, by
        weight times SD, and says so in a note. Any other absent gene is an error.

        Examples
        --------
        >>> import gxstats as gx
        >>> data = gx.datasets.simulate(30, 30, n_genes=200, effect=2)
        >>> model = gx.method(positive="case").fit(data.expression, data.samples["class"]).lock()
        >>> bridged = model.bridge_platform(35 - data.draw(20, 20, seed=1).expression)  # Ct values
        >>> new = data.draw(5, 5, seed=2)
        >>> bridged.predict(35 - new.expression)["call"].tolist() == new.samples["class"].tolist()
        True
        """
        table, paired = as_table("expression", expression), None
        if paired_expression is not None:
            inputs = {"expression": expression, "paired_expression": paired_expression}
            table, paired_table = align_samples(inputs, tables=inputs).columns.values()
            paired = self._create_lookup(paired_table, None)
        self._check_gene_ids(expression, table, gene_map)
        record = bridge_record(
            self.record,
            self.hash,
            GeneLookup(table, gene_map),
            paired,
            method=method,
            scale=scale,
            reference_genes=reference_genes,
        )
        return LockedModel.from_record(record)

    def relock(
        self,
        threshold: float | Sequence[float],
        *,
        expression: Values = None,
        gene_map: GeneMap | None = None,
    ) -> LockedModel:
        """A new model, with a new hash, that has this cut-off, or these between its risk groups.

        With ``expression`` from another platform, later data are checked against that platform's
        scale, and missing values take its medians. These samples then count as part of the
        development, so a validation on them has no verdict, and the model loses its probabilities
        or risks. The weights never change.
        :meth:`bridge_platform` moves a model to another platform without a new cut-off.
        """
        record = self.record
        if isinstance(record.rule, WeightedVoteScorer) and record.rule.no_call_below:
            raise InputError("This model makes no call near 0, so its cut-off cannot be moved.")
        source = f"re-locked; model {self.hash[:12]} had {self.format_thresholds()}"
        decision = _replace_cutoffs(record.decision, threshold, source, expression is not None)
        changes: dict[str, object] = {"decision": decision, "relocked_from": self.hash}
        if expression is not None:
            changes |= _summarize_new_platform(record, self._create_lookup(expression, gene_map))
        return LockedModel.from_record(record.model_copy(update=changes))

    def format_thresholds(self) -> str:
        return " and ".join(map(format_exact, self.thresholds))

    def to_json(self) -> str:
        return json.dumps(self._document, indent=1, ensure_ascii=False) + "\n"

    def save(self, path: str | Path, overwrite: bool = False) -> Path:
        """Write the model as readable JSON, atomically.

        An existing file that is not this same model is replaced only with ``overwrite=True``.
        """
        return write_output(
            path,
            self.to_json(),
            overwrite=overwrite,
            is_replaceable=self._is_stored_in,
            reason="and is not this model",
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """The weights of the leading genes or pairs."""
        table = self.table()
        # Equal weights would give equal bars, so plot each pair's score instead.
        has_equal_weights = (
            "pair" in table and "pair_score" in table and table["weight"].nunique() == 1
        )
        quantity = "pair_score" if has_equal_weights else table.columns[1]
        direction = self.classes.positive if self.outcome_kind == "binary" else "higher risk"
        return plot_weights(table.iloc[:, 0], table[quantity], direction, ax)

    def _is_stored_in(self, path: Path) -> bool:
        try:
            return read_record(path)[1]["sha256"] == self.hash
        except InputError:
            return False

    def _get_gene_map(self, gene_map: GeneMap | None) -> GeneMap | None:
        """``gene_map``, or by default the one stored by a bridge."""
        if gene_map is None and self.record.bridge and self.record.bridge.gene_map:
            return pd.Series(self.record.bridge.gene_map).explode()
        return gene_map

    def _create_lookup(self, X: Values, gene_map: GeneMap | None) -> GeneLookup:
        table, gene_map = as_table("X", X), self._get_gene_map(gene_map)
        self._check_gene_ids(X, table, gene_map)
        return GeneLookup(table, gene_map)

    def _check_gene_ids(self, X: Values, table: pd.DataFrame, gene_map: GeneMap | None) -> None:
        """Refuse column positions, which could be mistaken for numeric Entrez ids."""
        training = self.training
        if gene_map is None and is_positional_index(table.columns) and training:
            if not training.genes_by_position:
                raise InputError(
                    "The model finds its genes by id, but the data have column numbers only. "
                    "Give a DataFrame whose columns are the gene ids."
                )
            if table is not X and table.shape[1] != training.n_genes:
                raise InputError(
                    f"The data have {format_count(table.shape[1], 'gene')}, but the model was "
                    f"trained on {training.n_genes:,}: genes without ids are matched by position."
                )


def load_model(path: str | Path) -> LockedModel:
    """Read a locked model.

    The file is plain JSON: nothing in it is run. One that was edited, truncated or written in a
    newer format is refused with the reason.

    Parameters
    ----------
    path
        A ``model.json`` from ``gxstats develop`` or :meth:`LockedModel.save`.

    Examples
    --------
    >>> import tempfile
    >>> import gxstats as gx
    >>> data = gx.datasets.golub()
    >>> fit = gx.method(n_genes=10, positive="AML").fit(data.expression, data.samples["class"])
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     model = gx.load_model(fit.lock().save(f"{directory}/model.json"))
    >>> model.hash == fit.lock().hash
    True
    >>> model.predict(data.expression.iloc[[0, -1]])["call"].tolist()
    ['ALL', 'AML']
    """
    return LockedModel.from_record(*read_record(path))


def _replace_cutoffs(
    decision: Decision, threshold: float | Sequence[float], source: str, is_new_platform: bool
) -> Decision:
    values = np.ravel(np.asarray(threshold, dtype=object))
    cutoffs = [checks.check_real("threshold", value) for value in values]
    if not np.isfinite(cutoffs).all():
        raise InputError("The cut-off of a model must be finite.")
    if isinstance(decision, Threshold):
        if len(cutoffs) != 1:
            raise InputError(f"A model of two classes has one threshold, not {len(cutoffs)}.")
        return decision.model_copy(update={"threshold": cutoffs[0], "source": source})
    if not cutoffs or (np.diff(cutoffs) <= 0).any():
        raise InputError(f"threshold must be one or more increasing cut-offs, not {cutoffs}.")
    risk = None if is_new_platform else decision.risk  # it was fitted on the original platform
    return decision.model_copy(update={"cutoffs": cutoffs, "source": source, "risk": risk})


def _describe_scales(record: ModelRecord, data: GeneLookup) -> str:
    if not (record.summary and record.summary.profiles):
        return ""
    profile = record.summary.profiles[0]
    means = profile.means if record.summary.is_log_scale else 2**profile.means - 1
    observed = pd.Series(data.read_optional(profile.genes).ravel()).median()
    return (
        f"Their median value is {observed:.3g}, against about {np.median(means):.3g} in the "
        f"training data (scale: {record.summary.scale}). "
    )


def _summarize_new_platform(record: ModelRecord, data: GeneLookup) -> dict[str, object]:
    if len(data.table) < _MIN_RELOCK_SAMPLES:
        raise InputError(f"expression needs at least {_MIN_RELOCK_SAMPLES} samples.")
    raw, positions = data.read_values(record.required_genes), record.gene_positions
    pipeline = record.preprocessing
    x = pipeline.model_copy(update={"per_gene": []}).apply(raw, positions)
    per_gene = []
    for step in pipeline.per_gene:
        per_gene.append(step.fit(x) if isinstance(step, Impute) else step)
        x = per_gene[-1].apply(x)
    is_complete = ~np.isnan(x).any(axis=1)
    if is_complete.sum() < _MIN_RELOCK_SAMPLES:
        raise InputError("Too few of the new platform's samples have all of the model's genes.")
    x, raw = x[is_complete], raw[is_complete]
    all_rows = np.ones(len(x), dtype=bool)
    summary = summarize_training(
        SampleRanges(raw).infer_scale(),
        raw,
        record.required_genes,
        required=record.required_genes,
        model_genes=record.genes,
        values=x,
        scores=record.rule.score(x),
        groups=[all_rows],
    )
    if training := record.training:
        fingerprints = training.fingerprints.add_ids(data.table.index)
        training = training.model_copy(
            update={
                "fingerprints": fingerprints,
                "merged_genes": select_merged_genes(data.table, record.required_genes),
            }
        )
    return {
        "preprocessing": pipeline.model_copy(update={"per_gene": per_gene}),
        "calibration": None,  # it was fitted to the scores of the original platform
        "summary": summary,
        "training": training,
    }
