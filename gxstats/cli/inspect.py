"""``gxstats inspect``"""

from pathlib import Path
from typing import Any

import click

from gxstats.cli import options
lazy from gxstats.io.readers import inspection


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--kind",
    type=click.Choice(["expression", "samples"]),
    help="The kind of file. By default it is inferred from the format and column names.",
)
@options.sample_id
@options.reading
def inspect(file: Path, **reading: Any) -> None:
    """Describe how FILE is read.

    FILE is an expression matrix, a sample table, or a directory with a file for each sample.
    """
    click.echo(inspection.inspect(file, **reading))
