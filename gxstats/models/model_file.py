"""``model.json``: the schema of a locked model, and its versioned, hashed file."""

import hashlib
import json
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from gxstats.core.errors import InputError
from gxstats.core.outcomes import OutcomeKind
from gxstats.core.record import Record, Vector
from gxstats.core.types import Floats, Ints
from gxstats.io.decoding import read_text
from gxstats.models.calibration import ScoreCalibration
from gxstats.models.covariates import CovariateModel
from gxstats.models.decisions import Decision, RiskGroupDecision
from gxstats.models.fingerprints import Fingerprints
from gxstats.models.migration import migrate_version_1
from gxstats.models.risk import RiskCalibration
from gxstats.models.scorers import PairVoteScorer, Scorer
from gxstats.models.training_summary import TrainingSummary
from gxstats.preprocessing.counts import Cpm
from gxstats.preprocessing.pipeline import Pipeline
from gxstats.preprocessing.reference import ReferenceGenes
from gxstats.preprocessing.steps import Impute

FORMAT = "gxstats model"
FORMAT_VERSION = 2
_KEYS = {"format", "format_version", "sha256", "model"}
_PROBE_VALUE = 1e6  # inside the domain of every step


class Training(Record):
    """For time to event, the positive samples have an event and the negative ones are censored."""

    n_positive: int
    n_negative: int
    n_genes: int
    genes_by_position: bool  # the training matrix had no gene ids
    score_mean: float
    score_sd: float
    fingerprints: Fingerprints
    #: The row count of each required gene that was repeated in the file; None if not recorded.
    merged_genes: dict[str, int] | None = None

    @property
    def sample_count(self) -> int:
        return self.n_positive + self.n_negative


class Bridge(Record):
    """The origin of a model that was bridged to another platform."""

    parent_hash: str
    method: str
    is_paired: bool
    sample_count: int = Field(ge=2)
    #: From the platform's ids to the model's. It applies whenever no other gene map is given.
    gene_map: dict[str, list[str]] | None = None
    #: Of the bridging samples, with one entry for each bridge in the model's history.
    fingerprints: list[Fingerprints]


class ModelRecord(Record):
    """``inputs`` lists every gene that the preprocessing needs, if that is more than ``genes``.

    A field that is None is not written, so a new optional field changes no existing model's hash.
    """

    made_with: str
    name: str
    description: str
    decision: Decision
    contains_patient_data: bool
    settings: dict[str, int | float] = {}  # noqa: RUF012
    tuning: str | None = None
    log_odds_prior: float | None = None
    calibration: ScoreCalibration | None = None
    relocked_from: str | None = None
    bridge: Bridge | None = None
    notes: dict[str, str] = {}  # noqa: RUF012
    preprocessing_description: str
    genes: list[str]
    gene_descriptions: dict[str, str] = {}  # noqa: RUF012
    rule: Scorer
    covariates: CovariateModel | None = None
    figures: dict[str, Vector] = {}  # noqa: RUF012
    preprocessing: Pipeline
    inputs: list[str] = []  # noqa: RUF012
    summary: TrainingSummary | None = None
    training: Training | None = None

    @property
    def outcome_kind(self) -> OutcomeKind:
        return self.decision.outcome_kind

    @property
    def risk_calibration(self) -> RiskCalibration | None:
        return self.decision.risk if isinstance(self.decision, RiskGroupDecision) else None

    @property
    def is_scale_free(self) -> bool:
        """Whether the score depends only on the order of a sample's raw values."""
        return isinstance(self.rule, PairVoteScorer) and all(
            isinstance(step, Impute) for step in self.preprocessing.steps
        )

    @property
    def uses_library_size(self) -> bool:
        return any(isinstance(step, Cpm) for step in self.preprocessing.whole_sample)

    @property
    def required_genes(self) -> list[str]:
        return self.inputs or self.genes

    @property
    def reference_genes(self) -> list[str]:
        panels = [s for s in self.preprocessing.whole_sample if isinstance(s, ReferenceGenes)]
        return [self.inputs[column] for step in panels for column in step.panel_columns]

    @property
    def fingerprints(self) -> list[Fingerprints]:
        """Of all development samples: those of training, then those of any bridge."""
        training = [self.training.fingerprints] if self.training else []
        return training + (self.bridge.fingerprints if self.bridge else [])

    @property
    def gene_positions(self) -> Ints:
        """The index of each of the rule's genes in ``required_genes``."""
        position = {gene: i for i, gene in enumerate(self.required_genes)}
        return np.array([position[gene] for gene in self.genes], dtype=np.intp)

    def compute_scores(self, values: Floats, design: Floats | None) -> Floats:
        """The score of preprocessed gene ``values`` and any encoded covariates."""
        if self.covariates is None or design is None:
            return self.rule.score(values)
        return self.covariates.score(self.rule, values, design)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.calibration and self.outcome_kind != "binary":
            raise ValueError("it has probabilities of a class, but no classes")
        try:
            with np.errstate(all="ignore"):
                sample = np.full((1, len(self.required_genes)), _PROBE_VALUE)
                score = self.rule.score(self.preprocessing.apply(sample, self.gene_positions))
            is_consistent = self._has_consistent_lengths()
        except AssertionError, IndexError, KeyError, ValueError:
            is_consistent = False
        if not is_consistent:
            raise ValueError("its rule, steps and genes have inconsistent lengths")
        if not np.isfinite(score).all():
            raise ValueError("its coefficients give no finite score")
        return self

    def _has_consistent_lengths(self) -> bool:
        """Scoring alone would not show this, since NumPy broadcasts a single number."""
        gene_count = len(self.genes)
        row_count = len(self.rule.lower) if isinstance(self.rule, PairVoteScorer) else gene_count
        summary = dict(vars(self.summary)) if self.summary else {}
        profiles = summary.pop("profiles", [])
        if profiles and not set(profiles[0].genes) <= set(self.required_genes):
            return False
        parts = [
            (vars(self.rule), row_count),
            (self.figures, row_count),
            ({"slopes": self.covariates and self.covariates.gene_slopes}, gene_count),
            (summary, gene_count),
            (dict(summary.get("moments") or {}), gene_count),
            *((vars(step), gene_count) for step in self.preprocessing.per_gene),
            *((vars(step), len(self.inputs)) for step in self.preprocessing.whole_sample),
        ]
        return all(
            np.shape(value)[-1] == length
            for fields, length in parts
            for value in fields.values()
            if isinstance(value, np.ndarray | list)
        )


def hash_content(content: Any) -> str:
    """The SHA-256 of the content, whatever the spacing or the order of keys in the file."""
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def create_document(record: ModelRecord) -> dict[str, Any]:
    """The JSON document of a model's file."""
    content = record.model_dump(mode="json", exclude_none=True)
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "sha256": hash_content(content)}
    return header | {"model": content}


def read_record(path: str | Path) -> tuple[ModelRecord, dict[str, Any]]:
    """The model in the current format version, and the file's own JSON document."""
    text = read_text(path)
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a complete model file: it is truncated, or is not JSON ({error})."
        ) from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a gxstats model. `gxstats develop` writes one as model.json."
        )
    version = stored.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has the newer format version {version}, and this gxstats reads up to "
            f"{FORMAT_VERSION}. Upgrade gxstats."
        )
    is_intact = version in (1, FORMAT_VERSION) and set(stored) == _KEYS
    if not is_intact or stored["sha256"] != hash_content(stored["model"]):
        raise InputError(
            f"{path} was edited or damaged after it was locked: its content no longer matches "
            "its hash. Use the original; `gxstats relock` makes a model with another cut-off."
        )
    try:
        content = migrate_version_1(stored["model"]) if version == 1 else stored["model"]
        return ModelRecord.model_validate(content), stored
    except ValidationError as error:
        first = error.errors()[0]
        location = ".".join(map(str, first["loc"])) or "model"
        raise InputError(f"{path} is not a valid model ({location}: {first['msg']}).") from None
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a valid version 1 model ({error!r}).") from None
