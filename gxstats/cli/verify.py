"""``gxstats verify``"""

from pathlib import Path

import click

from gxstats.cli import options
lazy from gxstats.commands.verify import verify as verify_dossier


@click.command()
@click.argument("directory", metavar="DIR", type=options.DIRECTORY)
@click.option("--inputs", type=options.DIRECTORY, help="New directory of the input files.")
@click.option("--templates", type=options.DIRECTORY, help="The report's custom templates, if any.")
def verify(directory: Path, inputs: Path | None, templates: Path | None) -> None:
    """Check a dossier's hashes, and regenerate and compare its files.

    DIR is the output of another command. The exit code is 1 if anything differs.
    """
    result = verify_dossier(directory, inputs=inputs, templates=templates)
    click.echo(result)
    if not result.passed:
        raise SystemExit(1)
