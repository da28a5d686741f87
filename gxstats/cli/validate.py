"""``gxstats validate``"""

from typing import Any

import click

from gxstats.cli import options
lazy from gxstats.commands.validate import validate_files

_FILE_ROLES = ("samples", "model", "expression", "gene_map", "repeat_expression", "plan")


def _create_column_option(name: str, text: str, *, multiple: bool = False) -> Any:
    return click.option(name, metavar="COL", multiple=multiple, help=text)


def _parse_named_values(
    arguments: tuple[str, ...], kind: click.ParamType, option: str
) -> dict[str, list[Any]]:
    """Values of the form ``[NAME=]VALUE``, by name."""
    named: dict[str, list[Any]] = {}
    for text in arguments:
        name, _, value = text.rpartition("=")
        try:
            named.setdefault(name, []).append(kind.convert(value, None, None))
        except click.BadParameter as error:
            raise click.BadParameter(error.message, param_hint=option) from error
    if "" in named and len(named) > 1:
        raise click.BadParameter("Name the score in all values or in none.", param_hint=option)
    return named


@click.command()
@click.argument("samples", metavar="[TABLE]", type=options.FILE, required=False)
@_create_column_option("--outcome", "Column of true classes.")
@options.positive
@options.negative
@_create_column_option(
    "--score", "Scores or calls. Further ones are compared with the first.", multiple=True
)
@click.option(
    "--threshold",
    metavar="[COL=]T",
    multiple=True,
    help="Cut-off of the first score, or of the named one. Several give risk groups; the first "
    "of them makes the calls.",
)
@click.option(
    "--direction",
    metavar="[COL=]higher|lower",
    multiple=True,
    help="Which scores are positive: higher ones, by default.",
)
@click.option("--positive-call", metavar="LABEL", help="The positive label in a column of calls.")
@click.option("--no-call", metavar="LABEL", help="What stands for no result, such as 'invalid'.")
@click.option("--model", type=options.FILE, help="A locked model, to score --expression.")
@click.option("--expression", type=options.MATRIX, help="The matrix of the samples in TABLE.")
@options.gene_map
@click.option("--tp", type=int, help="True positives; the four counts take the place of TABLE.")
@click.option("--fn", type=int, help="False negatives.")
@click.option("--fp", type=int, help="False positives.")
@click.option("--tn", type=int, help="True negatives.")
@click.option("--plan", type=options.FILE, help="A plan (see `gxstats plan`), for a verdict.")
@click.option("--agreement", is_flag=True, help="The outcome is a comparator, not the truth.")
@click.option("--holdout", is_flag=True, help="The samples were split off the development study.")
@click.option(
    "--sampling",
    metavar="cohort|case_control",
    help="Only a cohort has predictive values of its own.",
)
@click.option("--prevalence", type=float, multiple=True, help="Give predictive values at this.")
@click.option("--prior", type=float, multiple=True, help="Give the Bayes threshold for this.")
@click.option("--cost-fn", type=float, help="With --prior: the cost of a false negative.")
@click.option("--cost-fp", type=float, help="With --prior: the cost of a false positive.")
@click.option(
    "--density",
    metavar="NAME",
    help="With --prior: empirical (the default), normal, normal_unequal, kde or logistic.",
)
@click.option("--probability", is_flag=True, help="Scores are risks: add calibration, net benefit.")
@click.option(
    "--margin", type=float, help="Test non-inferiority to the other scores, by this much."
)
@click.option("--curve-details", is_flag=True, help="Add partial AUC, binormal curve and more.")
@options.patient
@options.no_patient
@_create_column_option("--cohort", "Cohorts, each analysed alone and then pooled.")
@_create_column_option("--site", "Sites or batches; checked for confounding with the class.")
@_create_column_option("--by", "Subgroups. A measurement is split at its median.", multiple=True)
@_create_column_option(
    "--describe", "Characteristics to tabulate; by default, all that suit.", multiple=True
)
@_create_column_option("--time", "Follow-up time. Without --outcome, time to event is the outcome.")
@_create_column_option("--event", "Whether follow-up ended in the event.")
@click.option("--event-value", metavar="LABEL", help="What marks an event, if it is not 1.")
@click.option("--competing", metavar="LABEL", multiple=True, help="What marks a competing event.")
@click.option("--horizon", type=float, help="The time at which risks and accuracy are judged.")
@click.option("--time-unit", metavar="UNIT", help="The unit of the times, such as years.")
@click.option("--at-time", "times", type=float, multiple=True, help="Give survival at this time.")
@_create_column_option(
    "--adjust", "Standard factors, for added value and adjusted hazards.", multiple=True
)
@_create_column_option("--treatment", "Treatment arm, for the treatment-by-call interaction.")
@click.option("--treated", metavar="LABEL", help="The treated arm, if it is not 1.")
@_create_column_option(
    "--repeat", "Repeat measurements of the score, for reproducibility.", multiple=True
)
@click.option("--repeat-expression", type=options.MATRIX, help="A repeat of --expression.")
@options.where
@options.sample_id
@options.reading
@options.expression_sheet
@click.option("--conf-level", type=float, help="Confidence level; by default 0.95, or the plan's.")
@options.seed
@options.report_options
@options.output_directory
def validate(
    threshold: tuple[str, ...],
    direction: tuple[str, ...],
    **settings: Any,
) -> None:
    """Validate a locked model, a score, calls or four counts.

    \b
    gxstats validate scores.csv --outcome class --positive case --score marker --threshold 2 -o out
    gxstats validate samples.csv --outcome class --model model.json --expression x.csv -o out
    gxstats validate scores.csv --time time --event event --horizon 5 --score marker -o out
    gxstats validate --tp 45 --fn 5 --fp 10 --tn 90 -o out

    The exit code is 0 whatever the verdict.
    """
    thresholds = _parse_named_values(threshold, click.FLOAT, "--threshold")
    directions_by_name = _parse_named_values(
        direction, click.Choice(["higher", "lower"]), "--direction"
    )
    if any(len(set(values)) > 1 for values in directions_by_name.values()):
        raise click.BadParameter("Give each score its own, as COL=lower.", param_hint="--direction")
    directions = {name: values[0] for name, values in directions_by_name.items()}

    files = {role: path for role in _FILE_ROLES if (path := settings.pop(role))}
    output = options.pop_output_options(settings)
    output.check("validate", files)
    result = validate_files(
        files,
        threshold=thresholds.get("", thresholds) or None,
        direction=directions.get("", directions) or None,
        command=options.format_command(),
        **settings,
    )
    output.write(result)
