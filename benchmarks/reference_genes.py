"""Nested balanced error of t+dlda with and without reference genes, on equal folds.

python benchmarks/reference_genes.py DATA_DIRECTORY
"""

import sys

import pandas as pd
from public_data import POSITIVE, get_log_steps, load_dataset

import gxstats as gx


def main(data_directory):
    errors = {}
    for study, positive in POSITIVE.items():
        X, samples = load_dataset(data_directory, study)
        errors[study] = [
            gx.resample(
                gx.method("t+dlda", preprocess=steps, positive=positive),
                X,
                samples["class"],
                patient=samples.get("patient"),
            )["balanced_error"].estimate
            for steps in ("auto", [*get_log_steps(X), "impute"])
        ]
    table = 100 * pd.DataFrame(errors, index=["auto", "without reference genes"]).T
    table.loc["mean"] = table.mean()
    print(table.round(1))


if __name__ == "__main__":
    main(*sys.argv[1:])
