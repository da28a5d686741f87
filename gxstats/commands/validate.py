"""Validation from files, as the command line runs it and ``verify`` runs it again."""

import dataclasses
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gxstats.commands.input_tables import InputTables, hash_input_files, read_gene_map
from gxstats.core.errors import InputError, create_unknown_name_error
from gxstats.study.artifacts.provenance import Provenance, drop_unset_options
from gxstats.study.plan.schema import resolve_plan
from gxstats.study.validation.config import OPTION_NAMES, ValidationConfig, ValidationInputs
from gxstats.study.validation.result import Validation
from gxstats.study.validation.workflow import run_validation

_READING_OPTIONS = [
    name
    for name in list(inspect.signature(InputTables.read).parameters)[1:]
    if name not in OPTION_NAMES
]


def validate_files(
    files: Mapping[str, Path],
    *,
    outcome: str | None = None,
    command: str | None = None,
    no_patient: bool = False,
    **options: Any,
) -> Validation:
    """Validate files, given by role.

    The roles are ``samples``, ``model``, ``expression``, ``plan``, ``gene_map`` and
    ``repeat_expression``. The options are the fields of ``ValidationConfig``, with columns by
    name, and those of :meth:`InputTables.read`. ``no_patient`` stands for ``patient=False``.
    """
    known_options = [*OPTION_NAMES, *_READING_OPTIONS]
    for name in options.keys() - known_options:
        raise create_unknown_name_error("option", name, known_options)
    options = drop_unset_options(dict(sorted(options.items())))
    recorded = {"outcome": outcome, **options, **drop_unset_options({"no_patient": no_patient})}
    if no_patient:
        if "patient" in options:
            raise InputError("Give --patient or --no-patient, not both.")
        options["patient"] = False
    reading = {name: options.pop(name) for name in _READING_OPTIONS if name in options}
    config = ValidationConfig(**options)
    if "samples" not in files:
        if outcome or "where" in options or files.keys() - {"plan"}:
            raise InputError("The table of samples is missing: give it as the first argument.")
        origin = Provenance(
            "validate", recorded, hash_input_files(files), command=command, from_files=True
        )
        return run_validation(ValidationInputs(plan=files.get("plan")), config).replace_provenance(
            origin
        )

    plan = resolve_plan(files.get("plan"))
    if outcome is None and not (config.time or config.event or (plan and plan.design.time)):
        raise InputError(
            "Name the column of true classes, with --outcome; or of follow-up, with --time and "
            "--event."
        )
    tables = InputTables.read(files, **reading)
    inputs = ValidationInputs(
        truth=tables.get_column(outcome),
        data=tables.samples,
        expression=tables.expression,
        repeat_expression=tables.repeat_expression,
        gene_map=read_gene_map(files["gene_map"]) if "gene_map" in files else None,
        model=files.get("model"),
        plan=plan,
    )
    result = run_validation(inputs, config)
    origin = tables.build_provenance("validate", recorded, command)
    return result.replace_provenance(
        dataclasses.replace(origin, left_out=result.provenance.left_out)
    )
