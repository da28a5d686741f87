"""``gxstats demo``"""

from pathlib import Path

import click

from gxstats.cli import options
lazy from gxstats.commands.demo import demo as run_demo


@click.command()
@options.create_output_option(
    "DIR",
    "Directory for the data, the plan and both reports.",
    default="gxstats-demo",
    show_default=True,
)
@options.overwrite
def demo(output: Path, overwrite: bool) -> None:
    """Develop, plan and validate on bundled real data."""
    development, validation = run_demo(output, overwrite=overwrite)
    click.echo(f"{development}\n\n{validation}\n")
    for stage in ("development", "validation"):
        click.echo(f"{stage.capitalize()} report: {output / stage / 'report.html'}")
