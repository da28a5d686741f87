"""How often the validity check rejects good samples, and how often it catches corrupted ones.

    python benchmarks/sample_validity.py DATA_DIRECTORY [--half tuning|held_out] [--method NAME]

Each cohort is split into 5 stratified folds, within each study where it joins several. A model is
locked on four folds and scores the fifth, both as it is and after each corruption.
"""

import argparse
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from public_data import POSITIVE, load_dataset
from sklearn.model_selection import StratifiedKFold

import gxstats as gx

FOLD_COUNT = 5
SHALLOW_READ_COUNT = 5000
PANEL_SIZE = 600


def list_cohorts(directory, half):
    """In alphabetical order, the cohorts alternate between the tuning and the held-out half."""
    names = sorted(path.parent.name for path in directory.glob("*/expression.csv.gz"))
    return names[0::2] if half == "tuning" else names[1::2]


def load_studies(directory, name):
    """Each study's expression matrix and binary labels."""
    X, samples = load_dataset(directory, name)
    if "class" in samples:
        X, samples = X[samples["class"].notna()], samples[samples["class"].notna()]
        labels = samples["class"] == POSITIVE.get(name, samples["class"].mode()[0])
    else:
        labels = samples["event"] == 1
    studies = samples.get("study", pd.Series(0, X.index))
    return [(X[studies == study], labels[studies == study]) for study in studies.unique()]


def create_corruptions(X, model, rng):
    """The corrupted copies of ``X`` that apply to the model's scale, by kind."""
    genes, scale = list(model.genes), model.record.summary.scale
    failed_gene = genes[rng.integers(len(genes))]
    missing_genes = list(rng.permutation(genes)[: math.ceil(0.9 * len(genes))])
    is_log_scale = model.record.summary.is_log_scale
    # What is implausible depends on the data: 0 is a typical log ratio, and 999 a typical count.
    kind = "log ratios" if (X < 0).mean(axis=None) > 0.25 else "log2 intensities"
    kind = kind if is_log_scale else "unlogged values"
    corrupted = {
        f"gene at 0, {kind}": X.assign(**{failed_gene: 0.0}),
        f"gene at 999, {kind}": X.assign(**{failed_gene: 999.0}),
        "90% of genes missing": X.assign(**dict.fromkeys(missing_genes, np.nan)),
        "empty row": X * np.nan,
    }
    if is_log_scale:
        normalization = "reference genes" if model.record.inputs else "no reference genes"
        corrupted |= {
            f"ln, {kind}": X * math.log(2),
            f"log10, {kind}": X * math.log10(2),
            f"unlogged, {kind}": 2**X,
            f"shift by +2, {normalization}": X + 2,
            f"shift by -2, {normalization}": X - 2,
        }
    else:
        logged = np.log2(X.clip(lower=0) + 1)
        corrupted |= {
            "log2, unlogged values": logged,
            "ln, unlogged values": logged * math.log(2),
            "log10, unlogged values": logged * math.log10(2),
        }
    if scale == "counts":
        counts = X.to_numpy(dtype=np.int64)
        shallow = rng.multinomial(SHALLOW_READ_COUNT, counts / counts.sum(axis=1, keepdims=True))
        panel = [*genes, *rng.choice(X.columns[X.any()], PANEL_SIZE - len(genes), replace=False)]
        corrupted |= {
            "5,000 reads": pd.DataFrame(shallow, X.index, X.columns),
            "600-gene panel, rest 0": X * X.columns.isin(panel),
            "half the depth": pd.DataFrame(rng.binomial(counts, 0.5), X.index, X.columns),
        }
    return corrupted


def predict_each(model, X, intact):
    """One intact sample in the batch keeps a wholly corrupted table from being refused."""
    return model.predict(pd.concat([X, intact], ignore_index=True)).iloc[:-1].set_axis(X.index)


def measure_cohort(directory, name, options, corruption_counts):
    """The number of held-out samples, and the reasons of the invalid ones."""
    sample_count, reasons, rng = 0, Counter(), np.random.default_rng(0)
    for X, labels in load_studies(directory, name):
        for train, test in StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=0).split(
            X, labels
        ):
            model = gx.method(**options).fit(X.iloc[train], labels.iloc[train]).lock()
            expected = model.predict(X.iloc[test])
            is_valid = expected["score"].notna()
            sample_count += len(test)
            reasons.update(expected.loc[~is_valid, "no_call_reason"])
            valid, calls = X.iloc[test][is_valid], expected.loc[is_valid, "call"]
            for kind, corrupted in create_corruptions(valid, model, rng).items():
                predicted = predict_each(model, corrupted, valid.iloc[:1])
                corruption_counts.setdefault(kind, Counter()).update(
                    samples=len(valid),
                    invalid=int(predicted["score"].isna().sum()),
                    changed=int((predicted["call"].notna() & (predicted["call"] != calls)).sum()),
                )
    return sample_count, reasons


def report_half(directory, half, options):
    print(f"\n{half} half\n\n| Cohort | Held out | Invalid | Reasons |\n|---|--:|--:|---|")
    total, invalid, corruption_counts = 0, 0, {}
    for name in list_cohorts(directory, half):
        count, reasons = measure_cohort(directory, name, options, corruption_counts)
        total, invalid = total + count, invalid + reasons.total()
        listed = "; ".join(f"{reason} ({n})" for reason, n in reasons.most_common())
        rate = f"{reasons.total()} ({reasons.total() / count:.1%})"
        print(f"| `{name}` | {count:,} | {rate} | {listed} |", flush=True)
    print(f"| All | {total:,} | {invalid} ({invalid / total:.1%}) | |")
    print("\n| Corruption | Samples | Invalid | Same call | Call changed |\n|---|--:|--:|--:|--:|")
    for kind, counts in sorted(corruption_counts.items()):
        count, caught, changed = counts["samples"], counts["invalid"], counts["changed"]
        shares = " | ".join(f"{n / count:.1%}" for n in (caught, count - caught - changed, changed))
        print(f"| {kind} | {count:,} | {shares} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--half", choices=["tuning", "held_out"])
    parser.add_argument("--method")
    parser.add_argument("--preprocess", default="auto")
    arguments = parser.parse_args()
    method_options = {"name": arguments.method, "preprocess": arguments.preprocess}
    for selected_half in [arguments.half] if arguments.half else ["tuning", "held_out"]:
        report_half(arguments.directory, selected_half, method_options)
