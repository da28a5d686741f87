"""``gxstats bridge``"""

from pathlib import Path
from typing import Any

import click

from gxstats.cli import options
lazy from gxstats.commands.bridge import bridge_files


@click.command()
@click.argument("model", type=options.FILE)
@click.argument("expression", type=options.MATRIX)
@click.option(
    "--paired-expression",
    type=options.MATRIX,
    help="The same samples on the model's own platform, matched by id.",
)
@click.option(
    "--method",
    type=click.Choice(["standardize", "combat"]),
    default="standardize",
    show_default=True,
    help="Match each gene's mean and SD exactly, or with ComBat's shrinkage.",
)
@click.option(
    "--scale",
    type=click.Choice(["logged", "unlogged", "counts", "ct"]),
    help="The new platform's scale, if its values do not show it. Delta Ct is 'ct'.",
)
@click.option(
    "--reference-gene",
    "reference_genes",
    metavar="GENE",
    multiple=True,
    help="A reference gene of the new platform, in place of the model's. Repeat it for several.",
)
@options.gene_map
@options.reading
@options.overwrite
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The new model file.",
)
def bridge(model: Path, expression: Path, output: Path, **settings: Any) -> None:
    """Make a new model for another platform, from unlabelled samples measured on it.

    Unpaired samples need a similar mix of classes to the training samples. Validate the new model
    on other samples.
    """
    click.echo(bridge_files(model, expression, output, **settings))
