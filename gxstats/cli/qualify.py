"""``gxstats qualify``"""

from typing import Any

import click

from gxstats.cli import options
lazy from gxstats.qualification.runner import run_qualification


@click.command()
@options.output_directory
@options.pdf
@options.templates
@options.overwrite
def qualify(**settings: Any) -> None:
    """Check this installation against reference results.

    Runs the packaged cases from R and published tables, and writes a software qualification
    report. The exit code is 1 if any case fails.
    """
    output = options.pop_output_options(settings)
    output.check("qualify", {})
    result = run_qualification({}, command=options.format_command())
    output.write(result)
    if not result.passed:
        raise SystemExit(1)
