"""Shared options, the recorded command line, and the output of a dossier."""

import functools
import shlex
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

import click
from click.core import ParameterSource

lazy from gxstats.study.artifacts.destination import Destination
lazy from gxstats.study.artifacts.dossier import Study

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
MATRIX = click.Path(exists=True, path_type=Path)  # a file, or a directory with one for each sample
DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)

outcome = click.option("--outcome", metavar="COL", help="Column of true classes.")
positive = click.option(
    "--positive", metavar="LABEL", help="The positive class; needed unless the classes are 0 and 1."
)
negative = click.option(
    "--negative", metavar="LABEL", help="The negative class, of several; 'rest' takes all others."
)
where = click.option(
    "--where",
    metavar="COL=VALUE",
    multiple=True,
    help="Use only these samples; COL!=VALUE excludes them. Repeat it to filter on several "
    "columns, or to allow several values of one column.",
)
sample_id = click.option("--id", metavar="COL", help="Column of sample ids.")
patient = click.option("--patient", metavar="COL", help="Column of patient ids.")
no_patient = click.option(
    "--no-patient",
    is_flag=True,
    help="Do not infer patients from columns, barcodes or near-identical profiles.",
)
genes = click.option(
    "--genes",
    metavar="COLS",
    multiple=True,
    help="The gene columns, if the matrix has others: names separated by commas, a range "
    "FIRST:LAST, or a pattern such as 'ENSG*'.",
)
seed = click.option("--seed", type=int, default=0, show_default=True, help="Random seed.")
jobs = click.option(
    "--jobs", "n_jobs", type=int, default=1, show_default=True, help="Number of workers."
)
gene_map = click.option(
    "--gene-map", type=FILE, help="Table of two columns: the data's gene id, the model's gene id."
)

# These affect the output files or the run time, but not the results.
_NOT_RECORDED = ("output", "pdf", "templates", "patient_rows", "overwrite", "n_jobs", "scheduler")


class OrderedGroup(click.Group):
    """A group that lists its commands in the order of registration, which is the workflow's."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def create_output_option(
    metavar: Literal["DIR", "FILE"], help: str, **attributes: Any
) -> Callable[..., Any]:
    """The option ``-o``, for a directory or a file."""
    path = click.Path(file_okay=metavar == "FILE", dir_okay=metavar == "DIR", path_type=Path)
    return click.option("-o", "--output", metavar=metavar, type=path, help=help, **attributes)


def combine_options(*options: Callable[..., Any]) -> Callable[..., Any]:
    """Several options as one decorator."""
    return lambda command: functools.reduce(lambda c, option: option(c), options[::-1], command)


output_directory = create_output_option(
    "DIR", "Directory for the report and results.", required=True
)
follow_up = combine_options(
    click.option("--time", metavar="COL", help="Follow-up time, for a prognostic signature."),
    click.option("--event", metavar="COL", help="Whether follow-up ended in the event."),
    click.option("--event-value", metavar="LABEL", help="What marks an event, if it is not 1."),
    click.option(
        "--horizon", type=float, metavar="T", help="Predict the risk of an event by then."
    ),
    click.option("--time-unit", metavar="UNIT", help="The unit of --time, such as years."),
)
reading = combine_options(
    click.option("--sheet", metavar="NAME", help="Sheet of a workbook, by name or number."),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="Decimal mark, if it is ambiguous."
    ),
    click.option(
        "--orientation",
        type=click.Choice(["genes_in_rows", "samples_in_rows"]),
        help="Orientation of the matrix, if it cannot be inferred from its ids.",
    ),
    click.option(
        "--strand",
        type=click.Choice(["unstranded", "forward", "reverse"]),
        default="unstranded",
        help="Which of STAR's counts to read.",
    ),
    click.option(
        "--last-cycle",
        type=float,
        metavar="CT",
        help="The value of a non-detect in a Ct matrix; by default 40, 45 or 50.",
    ),
)
expression_sheet = click.option(
    "--expression-sheet", metavar="NAME", help="The matrix's sheet, if it differs from --sheet."
)
pdf = click.option("--pdf", is_flag=True, help="Also write report.pdf (needs the extra 'pdf').")
templates = click.option(
    "--templates", type=DIRECTORY, help="Directory of custom templates or a logo."
)
overwrite = click.option(
    "--overwrite", is_flag=True, help="Replace existing files that would otherwise be refused."
)
report_options = combine_options(
    pdf,
    templates,
    overwrite,
    click.option("--patient-rows", is_flag=True, help="Also write a row for each sample."),
)


def format_command() -> str:
    """The running command for a report's provenance, with files by their bare names."""
    context = click.get_current_context()
    words = ["gxstats", *_list_command_names(context)]
    for parameter in context.command.params:
        name = str(parameter.name)
        is_explicit = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if not is_explicit or name in _NOT_RECORDED:
            continue
        values = context.params[name]
        for value in values if isinstance(values, tuple) else [values]:
            if isinstance(parameter, click.Option):
                words.append(max(parameter.opts, key=len))
            if not isinstance(value, bool):
                words.append(value.name if isinstance(value, Path) else str(value))
    return shlex.join([*words, "-o", "DIR"])


def _list_command_names(context: click.Context) -> list[str]:
    """The names below the root command, such as ``["size", "auc"]``."""
    if context.parent is None:
        return []
    return [*_list_command_names(context.parent), str(context.command.name)]


@dataclass(frozen=True)
class OutputOptions:
    """The options that say where and how a dossier is written."""

    directory: Path
    pdf: bool = False
    templates: Path | None = None
    patient_rows: bool = False
    overwrite: bool = False

    def check(self, analysis: str, files: Mapping[str, Path]) -> None:
        """Raise, before the analysis starts, any error that saving would raise."""
        Destination(**asdict(self)).check_before_analysis(analysis, files, format_command())

    def write(self, result: Study) -> None:
        """Save the dossier, and print the result and the report's path."""
        result.save(**asdict(self))
        click.echo(f"{result}\n\nReport: {self.directory / 'report.html'}")


def pop_output_options(arguments: dict[str, Any]) -> OutputOptions:
    """Remove the output options from a command's ``arguments``."""
    names = [field.name for field in fields(OutputOptions) if field.name in arguments]
    return OutputOptions(arguments.pop("output"), **{name: arguments.pop(name) for name in names})
