"""``gxstats size``: a subcommand for each calculation."""

from collections.abc import Callable
from typing import Any

import click

from gxstats.cli import options
lazy from gxstats.commands.input_tables import READING_OPTIONS
lazy from gxstats.commands.size import FOLLOW_UP_OPTIONS, size_files
lazy from gxstats.study.artifacts.provenance import drop_unset_options

_Decorator = Callable[..., Any]


def _add_float(name: str, help: str, **attributes: Any) -> _Decorator:
    return click.option(name, type=float, metavar="X", help=help, show_default=True, **attributes)


def _add_integer(name: str, help: str, **attributes: Any) -> _Decorator:
    return click.option(name, type=int, metavar="N", help=help, show_default=True, **attributes)


def _add_choice(name: str, help: str, *choices: str) -> _Decorator:
    return click.option(
        name, type=click.Choice(choices), default=choices[0], show_default=True, help=help
    )


def _add_performance_goals(*, required: bool) -> _Decorator:
    return options.combine_options(
        _add_float("--sensitivity", "The true sensitivity that you expect.", required=required),
        _add_float(
            "--min-sensitivity", "The performance goal for its lower limit.", required=required
        ),
        _add_float("--specificity", "The true specificity that you expect.", required=required),
        _add_float(
            "--min-specificity", "The performance goal for its lower limit.", required=required
        ),
    )


_power = _add_float("--power", "The probability of success, such as 0.9.")
_n = _add_integer("--n", "Total number of patients.")
_class_sizes = options.combine_options(
    _add_integer("--n-cases", "Number of cases."),
    _add_integer("--n-controls", "Number of controls."),
)
_controls_per_case = _add_float("--controls-per-case", "Controls for each case; one by default.")
_precision_options = options.combine_options(
    _add_float("--half-width", "Half-width of the confidence interval."),
    _n,
    _add_float("--conf-level", "Confidence level.", default=0.95),
)
_test_options = options.combine_options(
    _power,
    _class_sizes,
    _controls_per_case,
    _add_float("--alpha", "Significance level.", default=0.05),
    _add_choice("--alternative", "Alternative hypothesis.", "two.sided", "greater"),
)
_pilot_outcome = click.option("--outcome", metavar="COL", help="The pilot's column of classes.")
_pilot_options = options.combine_options(
    options.positive, options.negative, options.where, options.sample_id, options.reading
)
_report_options = options.combine_options(
    options.create_output_option("DIR", "Also write a sample-size report to this directory."),
    options.pdf,
    options.templates,
    options.overwrite,
)


@click.group(cls=options.OrderedGroup)
def size() -> None:
    """Calculate a sample size for training or validation.

    Omit one quantity, such as the size or the power, and it is solved for. Each calculation
    prints a sentence for a protocol; with -o DIR it also writes a report.
    """


@size.command()
@click.argument("expression", type=options.MATRIX, required=False)
@click.argument("samples", type=options.FILE, required=False)
@_add_float("--effect", "Difference of the class means over the SD, for an informative gene.")
@_add_float("--fold-change", "Or its fold change, with --sd.")
@_add_float("--sd", "The SD within a class, in log2 units.")
@_add_integer("--n-genes", "Number of genes measured.")
@_add_float("--tolerance", "Shortfall allowed from the best accuracy, such as 0.1.")
@_n
@_add_float("--prevalence", "Proportion of cases; by default the pilot's, or a half.")
@_add_integer("--max-informative", "Maximum number of informative genes.", default=20)
@_pilot_outcome
@_pilot_options
@options.genes
@_report_options
def training(**arguments: Any) -> None:
    """To train a classifier (Dobbin and Simon).

    The effect is stated, or estimated from the pilot files EXPRESSION and SAMPLES.

    \b
    gxstats size training --effect 1.6 --n-genes 22000 --tolerance 0.1
    """
    _run_calculation(arguments)


@size.command()
@click.argument("expression", type=options.MATRIX)
@click.argument("samples", type=options.FILE)
@options.outcome
@options.follow_up
@_pilot_options
@options.patient
@options.no_patient
@options.genes
@click.option(
    "--method", metavar="NAME", multiple=True, help="As for develop. Repeat it for a curve of each."
)
@click.option("--measure", metavar="NAME", help="By default auc, or concordance for time to event.")
@_add_float("--target", "A value of the measure, to find the size that reaches it.")
@_add_integer("--sizes", "Number of training sizes.", default=8)
@_add_integer("--subsamples", "Number of subsamples of each size.", default=30)
@options.seed
@options.jobs
@_report_options
def learning_curve(**arguments: Any) -> None:
    """To forecast performance with more patients, from pilot data.

    \b
    gxstats size learning-curve genes.csv samples.csv --outcome class \\
        --positive case --target 0.9
    """
    _run_calculation(arguments)


@size.command()
@_add_performance_goals(required=False)
@_power
@_n
@_add_float(
    "--prevalence", "Proportion of cases in a cohort. Without it, classes have fixed sizes."
)
@_class_sizes
@_controls_per_case
@_add_float("--no-call-rate", "Proportion of samples that get no call.", default=0)
@_add_choice("--no-calls", "How the plan counts them.", "errors", "excluded")
@_add_float("--alpha", "One-sided level of each criterion.", default=0.025)
@click.option(
    "--method",
    metavar="NAME",
    default="clopper_pearson",
    show_default=True,
    help="Interval method.",
)
@_report_options
def validation(**arguments: Any) -> None:
    """To meet goals for sensitivity and specificity (exact).

    \b
    gxstats size validation --sensitivity 0.9 --min-sensitivity 0.75 \\
        --specificity 0.85 --min-specificity 0.7 --prevalence 0.3 --power 0.9
    """
    _run_calculation(arguments)


@size.command()
@_add_performance_goals(required=True)
@_power
@_class_sizes
@_add_float("--alpha", "One minus the confidence level of the rectangle.", default=0.05)
@_report_options
def joint(**arguments: Any) -> None:
    """For a joint confidence rectangle (Pepe)."""
    _run_calculation(arguments)


@size.command()
@_add_float("--sensitivity", "The expected sensitivity.")
@_add_float("--specificity", "The expected specificity.")
@_add_float("--prevalence", "Proportion of cases.", required=True)
@_precision_options
@_report_options
def precision(**arguments: Any) -> None:
    """To estimate sensitivity and specificity (Buderer)."""
    _run_calculation(arguments)


@size.command()
@_add_float("--auc", "The expected AUC.", required=True)
@_add_float("--prevalence", "Proportion of cases.", default=0.5)
@_precision_options
@_report_options
def auc_precision(**arguments: Any) -> None:
    """To estimate an AUC (Hanley and McNeil)."""
    _run_calculation(arguments)


@size.command()
@_add_float("--auc", "The true AUC.")
@_add_float("--null-auc", "The AUC under the null hypothesis.", default=0.5)
@_test_options
@_add_choice("--method", "The variance; obuchowski is pROC's.", "corrected", "obuchowski")
@_report_options
def auc(**arguments: Any) -> None:
    """To show that an AUC exceeds 0.5, or a performance goal."""
    _run_calculation(arguments)


@size.command()
@click.argument("samples", metavar="[PILOT]", type=options.FILE, required=False)
@_add_float("--auc", "The true AUC of the new test.")
@_add_float("--reference-auc", "The true AUC of the comparator test.")
@_add_float("--correlation", "Correlation of the two estimated AUCs; 0 by default.")
@_test_options
@_pilot_outcome
@click.option("--score", "scores", metavar="COL", multiple=True, help="Twice: reference, new.")
@click.option(
    "--direction",
    type=click.Choice(["higher", "lower"]),
    multiple=True,
    help="Which scores are positive (higher by default); once, or once for each.",
)
@_pilot_options
@_report_options
def two_aucs(**arguments: Any) -> None:
    """To compare two tests' AUCs on the same patients.

    The areas are stated, or come with their covariance from the table PILOT.
    """
    _run_calculation(arguments)


@size.command()
@_add_float("--prevalence", "Proportion of patients with the outcome.", required=True)
@_add_float("--c-statistic", "The expected AUC.", required=True)
@_add_integer("--n", "Total number of patients, to solve for the widths.")
@_add_float("--oe-width", "Full width for observed over expected events.", default=0.2)
@_add_float("--slope-width", "Full width for the calibration slope.", default=0.2)
@_add_float("--c-width", "Full width for the C statistic.", default=0.1)
@_add_float("--net-benefit-width", "Full width for standardised net benefit.", default=0.2)
@click.option("--normal", metavar="MEAN,SD", help="Distribution of the model's log odds.")
@click.option("--beta", metavar="A,B", help="Or of its risks. By default --c-statistic sets it.")
@_add_float("--threshold", "Risk at which patients are treated; adds net benefit.")
@_add_float("--sensitivity", "Sensitivity at --threshold; by default from the distribution.")
@_add_float("--specificity", "Specificity at --threshold.")
@_report_options
def riley(**arguments: Any) -> None:
    """To validate a model that gives probabilities (Riley)."""
    for name in ("normal", "beta"):
        if arguments[name] is not None:
            arguments[name] = [click.FLOAT(part) for part in arguments[name].split(",")]
    _run_calculation(arguments)


@size.command()
@_add_float("--hazard-ratio", "The true hazard ratio of the high-risk group.")
@_add_float("--event-probability", "Probability that a patient's event is observed.", required=True)
@_add_float("--group-fraction", "Proportion of patients in the high-risk group.", default=0.5)
@_power
@_n
@_add_float("--r-squared", "Variance of the group that covariates explain.", default=0)
@_add_float("--alpha", "Two-sided significance level.", default=0.05)
@_report_options
def events(**arguments: Any) -> None:
    """To detect a hazard ratio (Schoenfeld)."""
    _run_calculation(arguments)


@size.command()
@_add_float("--risk", "The group's expected risk by the horizon.", required=True)
@_add_float("--censored-fraction", "Proportion not followed to the horizon.", required=True)
@_add_float("--group-fraction", "Proportion of patients in the group.", default=1)
@_precision_options
@_report_options
def risk_precision(**arguments: Any) -> None:
    """To estimate a group's risk by a horizon (Greenwood)."""
    _run_calculation(arguments)


def _pop_options(arguments: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: arguments.pop(name) for name in names if name in arguments}


def _run_calculation(arguments: dict[str, Any]) -> None:
    """Group ``arguments`` as ``size_files`` records them, and run the current subcommand."""
    has_output = arguments["output"] is not None
    output = options.pop_output_options(arguments)
    takes_matrix = "expression" in arguments
    arguments = drop_unset_options(arguments)
    files = _pop_options(arguments, "expression", "samples")
    columns = _pop_options(arguments, "outcome", "scores", "patient", "no_patient", "genes")
    columns |= _pop_options(arguments, *FOLLOW_UP_OPTIONS)
    reading = _pop_options(arguments, *READING_OPTIONS)
    n_jobs = arguments.pop("n_jobs", 1)
    if takes_matrix and len(files) == 1:
        raise click.UsageError("Pilot data are two files, EXPRESSION and SAMPLES.")
    names_data = columns or "where" in reading or arguments.keys() & {"positive", "direction"}
    if names_data and not files:
        raise click.UsageError("Options that name columns or classes need the pilot's files.")
    if has_output:
        output.check("size", files)
    elif output.pdf or output.templates or output.overwrite:
        raise click.UsageError("--pdf, --templates and --overwrite need -o DIR.")
    result = size_files(
        files,
        calculation=str(click.get_current_context().command.name).replace("-", "_"),
        arguments=arguments,
        columns=columns,
        reading=reading,
        n_jobs=n_jobs,
        command=options.format_command(),
    )
    if has_output:
        output.write(result)
    else:
        click.echo(result)
