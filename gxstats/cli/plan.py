"""``gxstats plan``"""

from pathlib import Path
from typing import Any

import click

from gxstats.cli import options
lazy from gxstats.commands.input_tables import read_gene_map
lazy from gxstats.study.plan.schema import write_plan

_LOWER_GOALS = "sensitivity specificity auc ppv npv concordance hazard-ratio risk-difference"
_LOWER_GOALS += " high-group-risk"
_UPPER_GOALS = "low-group-risk brier"


def _create_goal_options(names: str, text: str) -> Any:
    return options.combine_options(
        *(click.option(f"--{name}", type=float, help=text) for name in names.split())
    )


@click.command()
@click.option("--model", type=options.FILE, help="The locked model that is to be validated.")
@click.option("--score", metavar="COL", help="Without a model: the column of scores or calls.")
@click.option("--threshold", type=float, help="Without a model: the cut-off.")
@click.option("--direction", type=click.Choice(["higher", "lower"]), help="Positive scores.")
@click.option("--positive", metavar="LABEL", help="Without a model: the positive class.")
@click.option("--negative", metavar="LABEL", help="The negative class, of several; or 'rest'.")
@click.option("--positive-call", metavar="LABEL", help="The positive label in a column of calls.")
@click.option("--no-call", metavar="LABEL", help="What stands for no result, such as 'invalid'.")
@options.gene_map
@click.option("--outcome", metavar="COL", help="Column of true classes.")
@click.option("--time", metavar="COL", help="For time to event: the column of follow-up times.")
@click.option("--event", metavar="COL", help="The column of event statuses.")
@click.option("--event-value", metavar="LABEL", help="What marks an event, if it is not 1.")
@click.option("--competing", metavar="LABEL", multiple=True, help="What marks a competing event.")
@click.option("--horizon", type=float, help="The time at which risks and accuracy are judged.")
@click.option("--time-unit", metavar="UNIT", help="The unit of the times, such as years.")
@options.where
@options.patient
@options.no_patient
@click.option("--site", metavar="COL", help="Column of sites or batches.")
@_create_goal_options(_LOWER_GOALS, "The goal that its lower limit must exceed.")
@_create_goal_options(_UPPER_GOALS, "The goal that its upper limit must be below.")
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    default="plan.toml",
    show_default=True,
    help="The file to write.",
)
def plan(
    output: Path, where: tuple[str, ...], gene_map: Path | None, no_patient: bool, **entries: Any
) -> None:
    """Write a commented validation plan, to be completed by hand."""
    if no_patient:
        if entries["patient"]:
            raise click.UsageError("Give --patient or --no-patient, not both.")
        entries["patient"] = False
    if gene_map is not None:
        entries["gene_map"] = read_gene_map(gene_map)
    entries["competing"] = entries["competing"] or None
    write_plan(output, where=where or None, **entries)
    click.echo(f"Wrote {output}. Complete it, then run: gxstats validate ... --plan {output}")
