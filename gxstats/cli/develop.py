"""``gxstats develop`` and ``gxstats methods``"""

from pathlib import Path
from typing import Any

import click

from gxstats.cli import options
lazy from gxstats.commands.develop import develop_files
lazy from gxstats.core.workers import cluster
lazy from gxstats.training import registry


@click.command()
@click.argument("expression", type=options.MATRIX)
@click.argument("samples", type=options.FILE)
@options.outcome
@options.positive
@options.negative
@options.follow_up
@click.option(
    "--risk-quantile",
    "risk_quantiles",
    type=float,
    metavar="Q",
    multiple=True,
    help="A quantile of the scores that separates risk groups; by default 0.5. Repeat it for more.",
)
@click.option(
    "--method",
    "methods",
    metavar="NAME",
    multiple=True,
    help="See `gxstats methods`. Options follow a colon: t+nmc:metric=cosine,n_genes=20. With "
    "several methods, one is selected in each training set.",
)
@click.option(
    "--max-genes",
    type=int,
    metavar="N",
    help="Maximum number of genes in the score, not counting reference genes; by default 200, "
    "or 1,000 for time to event.",
)
@click.option(
    "--preprocess",
    metavar="STEP",
    multiple=True,
    help="'auto' (the default), 'none', or each step in order. Options follow a colon: "
    "clip:floor=20.",
)
@click.option(
    "--scheme",
    metavar="NAME",
    help="kfold (10 folds, 10 repeats: the default), holdout, leave_one_out, monte_carlo, "
    "bootstrap or leave_one_site_out. Options follow a colon: kfold:k=5,repeats=2.",
)
@click.option("--min-sensitivity", type=float, help="Choose the cut-off for this sensitivity.")
@click.option("--min-specificity", type=float, help="Choose the cut-off for this specificity.")
@click.option("--prior", type=float, help="Choose the cut-off by Bayes' rule at this prevalence.")
@click.option("--cost-fn", type=float, help="With --prior: the cost of a false negative.")
@click.option("--cost-fp", type=float, help="With --prior: the cost of a false positive.")
@click.option(
    "--permutations",
    type=int,
    help="Number of permutations; by default 99 for a fast method on a small matrix, else 0.",
)
@click.option("--no-learning-curve", is_flag=True, help="Skip the learning curve.")
@click.option(
    "--subsamples",
    type=int,
    help="Subsamples of each size on the learning curve; by default 30, or 10 for a slow method.",
)
@options.where
@options.sample_id
@options.patient
@options.no_patient
@options.genes
@click.option(
    "--covariate",
    "covariates",
    metavar="COL",
    multiple=True,
    help="A clinical column to use beside the genes. The report tests what the genes add to them.",
)
@click.option("--site", metavar="COL", help="Column of each sample's site or batch.")
@options.reading
@options.expression_sheet
@options.seed
@options.jobs
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster (extra 'cluster').")
@options.report_options
@options.output_directory
def develop(expression: Path, samples: Path, scheduler: str | None, **settings: Any) -> None:
    """Develop a classifier or a prognostic signature, estimate its performance and lock it.

    \b
    gxstats develop x.csv samples.csv --outcome class --positive case -o out
    gxstats develop x.csv samples.csv --time years --event died --horizon 5 -o out
    """
    files = {"expression": expression, "samples": samples}
    output = options.pop_output_options(settings)
    output.check("develop", files)
    with cluster(scheduler):
        result = develop_files(files, command=options.format_command(), **settings)
    output.write(result)
    click.echo(f"Model: {output.directory / 'model.json'}")


@click.command()
def methods() -> None:
    """List the names that --method takes."""
    click.echo("A method is SELECTOR+RULE or a whole method.")
    for outcome_kind, catalog in registry.CATALOGS.items():
        click.echo(
            f"For {catalog.description} ({outcome_kind}), the default is "
            f"{registry.normalize_method_name(None, outcome_kind)}; a selector alone takes the "
            f"rule {catalog.default_rule}, and a rule alone the selector "
            f"{catalog.default_selector}."
        )
    for kind, rows in registry.methods().groupby("kind", sort=False):
        click.echo(f"\n{str(kind).capitalize()}s")
        for name, row in rows.iterrows():
            option_list = f" [{row['options']}]" if row["options"] else ""
            click.echo(f"  {name:<16}{row['outcomes']:<18}{row['description']}{option_list}")
