"""The container for a bundled or simulated data set."""

import textwrap
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Dataset:
    """Expression values and the classes of the same samples.

    Attributes
    ----------
    name
        The name of the data set.
    credit
        Where it comes from, in a sentence or two.
    expression
        Samples in rows and genes in columns.
    samples
        A row for each sample, with the column ``class`` and any covariates.
    positive
        The class that a test should detect.
    """

    name: str
    credit: str
    expression: pd.DataFrame
    samples: pd.DataFrame
    positive: str

    def __repr__(self) -> str:
        n_samples, n_genes = self.expression.shape
        counts = self.samples["class"].value_counts().sort_index()
        classes = ", ".join(f"{label} ({count:,})" for label, count in counts.items())
        lines = [
            f"{self.name}: {n_samples:,} samples x {n_genes:,} genes",
            f"classes: {classes}; positive: {self.positive}",
            f"sample columns: {', '.join(self.samples.columns)}",
            self.credit,
        ]
        return "\n".join(textwrap.fill(line, 96, subsequent_indent="  ") for line in lines)
