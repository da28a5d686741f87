"""Development, plan and validation on the bundled leukaemia study."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from gxstats import datasets
from gxstats.commands.develop import develop_files
from gxstats.commands.validate import validate_files
from gxstats.io.overwriting import check_output
from gxstats.io.paths import as_path
from gxstats.io.writing import format_csv, write_files
from gxstats.study.artifacts.destination import Destination
from gxstats.study.development.result import Development
from gxstats.study.plan.schema import write_plan
from gxstats.study.validation.result import Validation

_COMMAND = "gxstats demo"
_TRAINING_FRACTION = 0.6
_SAMPLE_COLUMNS = ["class", "cohort", "sex", "age", "stage"]


class Demo(NamedTuple):
    development: Development
    validation: Validation


def demo(directory: str | Path = "gxstats-demo", *, overwrite: bool = False) -> Demo:
    """Develop a classifier on part of the Chiaretti data, lock it, and validate it on the rest.

    The validation follows a plan and ends in a verdict. It uses the patients who were diagnosed
    last: a hold-out of one study, not an independent cohort, as its report says.

    Parameters
    ----------
    directory
        Receives ``data/`` (the two input files), ``plan.toml``, and the dossiers ``development/``
        and ``validation/``, each with its ``report.html``.
    overwrite
        Whether to replace files that differ from those of an unedited earlier demo.
    """
    directory, data = as_path(directory), datasets.chiaretti()
    is_late = data.samples.groupby("class")["diagnosed"].rank(pct=True) > _TRAINING_FRACTION
    samples = data.samples.assign(cohort=np.where(is_late, "test", "train"))[_SAMPLE_COLUMNS]
    inputs = {"expression.csv": format_csv(data.expression.T), "samples.csv": format_csv(samples)}
    files = {name.removesuffix(".csv"): directory / "data" / name for name in inputs}
    model_path, plan_path = directory / "development" / "model.json", directory / "plan.toml"

    for name, content in inputs.items():
        check_output(directory / "data" / name, content, overwrite=overwrite)
    for name, analysis in (("development", "develop"), ("validation", "validate")):
        destination = Destination(directory / name, overwrite=overwrite)
        destination.check_before_analysis(analysis, files, _COMMAND)
    if model_path.exists() and not overwrite:  # raises if the existing plan differs
        _write_demo_plan(plan_path, model_path, data.credit, overwrite=False)
    else:
        check_output(plan_path, overwrite=overwrite)

    write_files(directory / "data", inputs)
    development = develop_files(
        files,
        outcome="class",
        positive=str(data.positive),
        where=["cohort=train"],
        command=_COMMAND,
    )
    development.save(directory / "development", overwrite=overwrite)
    _write_demo_plan(plan_path, model_path, data.credit, overwrite=overwrite)
    files |= {"model": model_path, "plan": plan_path}
    validation = validate_files(
        files, outcome="class", where=["cohort=test"], holdout=True, command=_COMMAND
    )
    validation.save(directory / "validation", overwrite=overwrite)
    return Demo(development, validation)


def _write_demo_plan(path: Path, model_path: Path, credit: str, *, overwrite: bool) -> None:
    write_plan(
        path,
        model=model_path,
        overwrite=overwrite,
        title="BCR/ABL in B-lineage acute lymphoblastic leukaemia",
        intended_use="A demonstration: to recognise the BCR/ABL fusion from gene expression.",
        design=f"The two fifths of each class that were diagnosed last. {credit}",
        reference_standard="The study's molecular classification.",
        holdout=True,
        sensitivity=0.5,
        specificity=0.5,
        priors=[0.1, 0.5],
    )
