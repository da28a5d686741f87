"""``gxstats predict``"""

from pathlib import Path
from typing import Any

import click

from gxstats.cli import options
lazy from gxstats.commands.predict import predict_files


@click.command()
@click.argument("model", type=options.FILE)
@click.argument("expression", type=options.MATRIX)
@click.option(
    "--prevalence",
    type=float,
    metavar="P",
    help="State the probabilities at this prevalence; by default at the model's, usually 0.5.",
)
@click.option(
    "--samples", type=options.FILE, help="Table of samples, for a model that has covariates."
)
@options.sample_id
@options.gene_map
@options.reading
@options.overwrite
@options.create_output_option(
    "FILE", "CSV file for each sample's score, call, no_call_reason and probability.", required=True
)
def predict(model: Path, expression: Path, output: Path, **settings: Any) -> None:
    """Score and call new samples with a locked model."""
    click.echo(predict_files(model, expression, output, **settings))
