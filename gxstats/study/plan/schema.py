"""The validation plan: what is to be shown, written down before the data are seen."""

import hashlib
import json
import math
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

from gxstats.core.errors import InputError, create_unknown_name_error
from gxstats.io.decoding import read_text
from gxstats.io.overwriting import write_output
from gxstats.io.paths import PathLike
from gxstats.study.plan.author import Author
from gxstats.study.plan.criteria import list_goal_names
from gxstats.study.plan.toml_file import FORMAT_VERSION, format_plan
from gxstats.study.validation.population import parse_condition
lazy from gxstats.models.gene_lookup import parse_gene_map
lazy from gxstats.models.locked import LockedModel, load_model
lazy from gxstats.performance.proportions import proportion

Proportion = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0, lt=math.inf)]
Count = Annotated[int, Field(ge=1)]


class _PlanTable(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False
    )


class Design(_PlanTable):
    reference_standard: str | None = Field(
        default=None, description="How the true class was established.", examples=["Histology"]
    )
    comparator: str | None = Field(
        default=None,
        description="Instead of a reference standard: another test. Gives percent agreement.",
        examples=["The cleared assay"],
    )
    sampling: Literal["cohort", "case_control"] | None = Field(
        default=None,
        description='"cohort" or "case_control". Only a cohort has predictive values of its own.',
        examples=["cohort"],
    )
    holdout: bool = Field(
        default=False,
        description="True if the samples were split off the development study.",
        examples=[False],
    )
    outcome: str | None = Field(
        default=None, description="The column of true classes.", examples=["class"]
    )
    time: str | None = Field(
        default=None,
        description="For time to event, instead of outcome: the column of follow-up times.",
        examples=["time"],
    )
    event: str | None = Field(
        default=None, description="The column of event statuses.", examples=["event"]
    )
    event_value: str | int | bool | None = Field(
        default=None, description="The status that marks the event, if not 1.", examples=["relapse"]
    )
    competing: list[str | int] | None = Field(
        default=None, description="The statuses that mark competing events.", examples=[["death"]]
    )
    horizon: Positive | None = Field(
        default=None, description="The time at which risks and accuracy are judged.", examples=[5]
    )
    time_unit: str | None = Field(
        default=None, description="The unit of the times and the horizon.", examples=["years"]
    )
    where: list[str] | None = Field(
        default=None,
        description="The analysis population, as COLUMN=VALUE or COLUMN!=VALUE conditions.",
        examples=[["cohort=test", "qc!=failed"]],
    )
    patient: str | Literal[False] | None = Field(
        default=None,
        description="The column that links a patient's samples; false if all are independent.",
        examples=["patient"],
    )
    site: str | None = Field(
        default=None,
        description="The column of sites or batches, which must not be confounded with class.",
        examples=["hospital"],
    )

    @pydantic.field_validator("where")
    @classmethod
    def _check_conditions(cls, conditions: list[str] | None) -> list[str] | None:
        for condition in conditions or ():
            parse_condition(condition)
        return conditions

    @pydantic.model_validator(mode="after")
    def _check_single_standard(self) -> Self:
        if self.reference_standard and self.comparator:
            raise ValueError("give reference_standard or comparator, not both")
        return self


class PlannedTest(_PlanTable):
    model_hash: str | None = Field(
        default=None,
        pattern="^[0-9a-f]{64}$",
        description="The hash of the locked model, which fixes its genes, weights and cut-off.",
        examples=["64 characters, as in model.json"],
    )
    score: str | None = Field(
        default=None,
        description="Without a model: the column of scores or calls.",
        examples=["marker"],
    )
    threshold: float | None = Field(
        default=None, description="The cut-off. A score equal to it is positive.", examples=[0.5]
    )
    direction: Literal["higher", "lower"] | None = Field(
        default=None,
        description='Whether "higher" or "lower" scores are positive.',
        examples=["higher"],
    )
    positive: str | int | bool | None = Field(
        default=None, description="The label of the positive class.", examples=["case"]
    )
    negative: str | int | bool | None = Field(
        default=None,
        description='Of more than two classes: the negative one, or "rest".',
        examples=["control"],
    )
    positive_call: str | int | bool | None = Field(
        default=None, description="The positive label in a column of calls.", examples=["detected"]
    )
    no_call: str | int | float | bool | None = Field(
        default=None, description="The label that stands for no result.", examples=["invalid"]
    )
    gene_map_hash: str | None = Field(
        default=None,
        pattern="^[0-9a-f]{64}$",
        description="The hash of the gene map, from `gxstats plan --model FILE --gene-map FILE`.",
        examples=["0" * 64],
    )


class Acceptance(_PlanTable):
    sensitivity: Proportion | None = Field(
        default=None,
        description="Each lower confidence limit must exceed its goal; all goals must be met.",
        examples=[0.75],
    )
    specificity: Proportion | None = Field(
        default=None,
        description="Against a comparator, these two are percent agreement.",
        examples=[0.75],
    )
    auc: Proportion | None = Field(
        default=None, description="The area under the ROC curve.", examples=[0.7]
    )
    ppv: Proportion | None = Field(
        default=None, description="Predictive values need cohort sampling.", examples=[0.4]
    )
    npv: Proportion | None = Field(
        default=None, description="The negative predictive value.", examples=[0.9]
    )
    concordance: Proportion | None = Field(
        default=None, description="For time to event: Harrell's concordance.", examples=[0.6]
    )
    hazard_ratio: Positive | None = Field(
        default=None, description="The highest risk group against the lowest.", examples=[1.5]
    )
    risk_difference: Annotated[float, Field(ge=0, lt=1)] | None = Field(
        default=None, description="The difference of their risks at the horizon.", examples=[0.1]
    )
    high_group_risk: Proportion | None = Field(
        default=None, description="The highest group's risk at the horizon.", examples=[0.3]
    )
    low_group_risk: Proportion | None = Field(
        default=None,
        description="The lowest group's risk. Its upper limit must be below the goal.",
        examples=[0.1],
    )
    brier: Proportion | None = Field(
        default=None,
        description="The Brier score at the horizon. Its upper limit must be below the goal.",
        examples=[0.2],
    )
    alpha: Annotated[float, Field(gt=0, lt=0.5)] = Field(
        default=0.025, description="The one-sided level of each test.", examples=[0.025]
    )
    method: str = Field(
        default="clopper_pearson",
        description="The interval for a proportion.",
        examples=["clopper_pearson"],
    )
    no_calls: Literal["errors", "excluded"] = Field(
        default="errors",
        description='Samples with no call or no result count as "errors", or are "excluded".',
        examples=["errors"],
    )
    missing_outcomes: Literal["excluded"] | None = Field(
        default=None,
        description='Unless "excluded", the goals must hold if samples with no outcome are errors.',
        examples=["excluded"],
    )

    @pydantic.field_validator("method")
    @classmethod
    def _check_interval_method(cls, method: str) -> str:
        proportion(1, 2, method=method)
        return method

    @property
    def conf_level(self) -> float:
        """The two-sided level whose lower limits are the one-sided limits at ``alpha``."""
        return round(1 - 2 * self.alpha, 12)

    def goals(self) -> dict[str, float]:
        """The performance goal of each measure that has one."""
        return self.model_dump(include=list_goal_names(), exclude_none=True)


class Analysis(_PlanTable):
    prevalence: list[Proportion] = Field(
        default=[], description="Prevalences at which to give predictive values.", examples=[[0.1]]
    )
    priors: list[Proportion] = Field(
        default=[], description="Priors for Bayes thresholds.", examples=[[0.01, 0.5]]
    )
    cost_fn: Positive = Field(
        default=1.0, description="The cost of a false negative.", examples=[1.0]
    )
    cost_fp: Positive = Field(
        default=1.0, description="The cost of a false positive.", examples=[1.0]
    )
    margin: Proportion | None = Field(
        default=None, description="The margin of non-inferiority to other tests.", examples=[0.1]
    )
    subgroups: list[str] = Field(
        default=[], description="Columns that define subgroups.", examples=[["sex", "stage"]]
    )
    adjust: list[str] = Field(
        default=[], description="Columns of standard factors to adjust for.", examples=[["age"]]
    )


class Size(_PlanTable):
    n_cases: Count | None = Field(
        default=None,
        description="Planned number in the positive class (see `gxstats size`).",
        examples=[60],
    )
    n_controls: Count | None = Field(
        default=None, description="Planned number in the negative class.", examples=[120]
    )
    n_patients: Count | None = Field(
        default=None, description="For time to event: planned patients.", examples=[300]
    )
    n_events: Count | None = Field(default=None, description="Planned events.", examples=[100])
    rationale: str | None = Field(
        default=None, description="How the size was chosen.", examples=[""]
    )


class Plan(_PlanTable):
    """A validation plan, with the tables of ``plan.toml`` as attributes."""

    test: PlannedTest = PlannedTest()
    acceptance: Acceptance = Acceptance()
    design: Design = Design()
    size: Size = Size()
    analysis: Analysis = Analysis()
    study: Author = Author()

    @property
    def hash(self) -> str:
        """SHA-256 of what the plan says; comments and layout do not count."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()

    def get_statements(self) -> dict[str, str]:
        """What the author has written, by key, without the keys left blank."""
        written = self.study.model_dump() | {
            "reference_standard": self.design.reference_standard or self.design.comparator,
            "size_rationale": self.size.rationale,
        }
        return {key: text.strip() for key, text in written.items() if text and text.strip()}


def read_plan(path: PathLike) -> Plan:
    """Read and check a validation plan. All its mistakes are reported together, by key.

    Examples
    --------
    >>> import tempfile, gxstats as gx
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = gx.write_plan(f"{directory}/plan.toml", threshold=0.2, sensitivity=0.75)
    ...     gx.read_plan(path).acceptance.goals()
    {'sensitivity': 0.75}
    """
    text = read_text(path)
    try:
        content = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # The quoted line shows what an editor hides: curly quotes, or a no-break space.
        lines = [text.split("\n")[int(n) - 1] for n in re.findall(r"at line (\d+),", str(error))]
        quoted = "".join(f" The line is {line[:100]!r}." for line in lines[-1:])
        raise InputError(f"The plan {path} is not valid TOML: {error}.{quoted}") from error
    return parse_plan(content, f"The plan {path}")


def write_plan(
    path: PathLike,
    *,
    model: Any = None,
    gene_map: Any = None,
    overwrite: bool = False,
    **entries: Any,
) -> Path:
    """Write a commented validation plan, with every key shown and the given ones filled in.

    Parameters
    ----------
    path
        The TOML file to write.
    model
        A locked model, or the path of one. Its hash is filled in, with its cut-off and positive
        class, or its horizon and time unit.
    gene_map
        With ``model``: the gene map that the validation will use. Its hash is filled in.
    overwrite
        Whether to replace an existing file with other content.
    **entries
        Any key of the plan, without its table: ``threshold=0.2``, ``sensitivity=0.75``,
        ``intended_use="..."``. An unknown key is an error.

    Returns
    -------
    pathlib.Path
        The file written. :func:`read_plan` has an example.
    """
    entries = {key: value for key, value in entries.items() if value is not None}
    if model is not None:
        entries = _add_model_entries(entries, model, gene_map)
    elif gene_map is not None:
        raise InputError("gene_map= (--gene-map) requires model= (--model).")
    for key in ("where", "competing"):
        if isinstance(entries.get(key), str | int):
            entries[key] = [entries[key]]
    tables = _map_keys_to_tables()
    content: dict[str, dict[str, Any]] = {}
    for key, value in entries.items():
        if key not in tables:
            raise create_unknown_name_error("key", key, tables)
        content.setdefault(tables[key], {})[key] = list(value) if type(value) is tuple else value
    text = format_plan(parse_plan(content, "The plan"))
    inputs = [model] if isinstance(model, str | Path) else []
    return write_output(path, text, overwrite=overwrite, inputs=inputs)


def resolve_plan(plan: Any) -> Plan | None:
    """A plan from a ``Plan``, a path or a mapping with the structure of the file."""
    if plan is None or isinstance(plan, Plan):
        return plan
    return parse_plan(plan, "The plan") if isinstance(plan, Mapping) else read_plan(plan)


def parse_plan(content: Mapping[str, Any], name: str) -> Plan:
    content = dict(content)
    if (version := str(content.pop("format_version", 1))) != str(FORMAT_VERSION):
        raise InputError(
            f"{name} has format_version {version}, but this gxstats reads {FORMAT_VERSION}. "
            "If a later release wrote it, upgrade gxstats."
        )
    try:
        return Plan.model_validate(content)
    except pydantic.ValidationError as error:
        by_key = {_format_error_key(detail): _explain_error(detail) for detail in error.errors()}
        listing = "".join(f"\n  {key}: {problem}" for key, problem in by_key.items())
        count = "a mistake" if len(by_key) == 1 else f"{len(by_key)} mistakes"
        raise InputError(f"{name} has {count}:{listing}") from error


def hash_gene_map(gene_map: Any, genes: Collection[str]) -> str:
    """SHA-256 of the pairs that involve ``genes``; their order and a header row do not count."""
    model_genes = set(genes)
    pairs = {
        (source, target)
        for source, targets in parse_gene_map(gene_map).items()
        for target in targets or [""]
        if source in model_genes or target in model_genes
    }
    return hashlib.sha256(json.dumps(sorted(pairs)).encode()).hexdigest()


def _add_model_entries(entries: dict[str, Any], model: Any, gene_map: Any) -> dict[str, Any]:
    locked = model if isinstance(model, LockedModel) else load_model(model)
    model_entries: dict[str, Any] = {"model_hash": locked.hash}
    if locked.outcome_kind == "binary":
        model_entries |= {"threshold": locked.threshold, "positive": locked.classes.positive}
    else:
        entries = _add_time_scale(entries, locked)
    if gene_map is not None:
        model_entries["gene_map_hash"] = hash_gene_map(gene_map, locked.genes)
    if repeated := model_entries.keys() & entries.keys():
        raise InputError(f"The model determines {' and '.join(sorted(repeated))}: leave that out.")
    return entries | model_entries


def _add_time_scale(entries: dict[str, Any], model: LockedModel) -> dict[str, Any]:
    """A prognostic model's horizon and time unit, which ``entries`` may repeat but not change."""
    if unused := sorted(entries.keys() & {"threshold", "positive"}):
        raise InputError(f"The model determines the risk groups: leave {unused[0]} out.")
    locked = {key: value for key in ("horizon", "time_unit") if (value := getattr(model, key))}
    for key, value in locked.items():
        if entries.get(key, value) != value:
            raise InputError(f"The model's {key} is {value}, not {entries[key]}: leave it out.")
    return entries | locked


def _map_keys_to_tables() -> dict[str, str]:
    return {key: table for table, part in Plan() for key in type(part).model_fields}


def _format_error_key(detail: Mapping[str, Any]) -> str:
    positions = [f"[{step + 1}]" for step in detail["loc"] if isinstance(step, int)]
    return ".".join(detail["loc"][:2]) + "".join(positions)


def _explain_error(detail: Mapping[str, Any]) -> str:
    value, location, tables = detail["input"], detail["loc"], _map_keys_to_tables()
    if detail["type"] == "extra_forbidden":
        if location[-1] in tables:
            return f"This key belongs under [{tables[location[-1]]}]."
        known = [key for key, table in tables.items() if table == location[0]]
        return str(
            create_unknown_name_error(
                "key" if known else "table", location[-1], known or Plan.model_fields
            )
        )
    if detail["type"] == "value_error":
        return str(detail["ctx"]["error"])
    if detail["type"] == "string_pattern_mismatch":
        return f"Must be the 64 characters of a hash, not {value!r}."
    if detail["type"] == "model_type":
        return f"Must be a table, written [{location[0]}]."
    is_percent = detail["type"] == "less_than" and 1 < value < 100
    hint = f" For {value:g}%, write {value / 100:g}." if is_percent else ""
    return f"{detail['msg'].replace('Input should', 'Must')}, not {value!r}.{hint}"
