"""``gxstats relock``"""

from pathlib import Path
from typing import Any

import click

from gxstats.cli import options
lazy from gxstats.commands.relock import relock_files


@click.command()
@click.argument("model", type=options.FILE)
@click.option(
    "--threshold",
    type=float,
    required=True,
    multiple=True,
    help="The new cut-off. Repeat it for more than two risk groups.",
)
@click.option(
    "--expression",
    type=options.MATRIX,
    help="Samples from the new platform, whose scale the new model will expect.",
)
@options.gene_map
@options.reading
@options.overwrite
@options.create_output_option("FILE", "The new model file.", required=True)
def relock(model: Path, output: Path, **settings: Any) -> None:
    """Create a new model with another cut-off. For another platform, see `gxstats bridge`.

    Choose the cut-off on bridging samples, never on those that will validate it.
    """
    click.echo(relock_files(model, output, **settings))
