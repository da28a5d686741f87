"""The 13 methods that Lai et al. (2006) compare, under the labels of their tables."""

import gxstats as gx


def _build_method(name, **options):
    """The paper normalises to no reference genes, as "auto" would."""
    return gx.method(name, preprocess=["impute"], **options)


def _build_unlimited_method(name, **options):
    return _build_method(name, max_genes=None, **options)


METHODS = {
    "U, SNR, NMC": _build_unlimited_method("snr+nmc", metric="cosine"),
    "U, SNR, FLD": _build_unlimited_method("snr+fld"),
    "U, t-test, NMC": _build_unlimited_method("t+nmc", metric="cosine"),
    "U, t-test, FLD": _build_unlimited_method("t+fld"),
    "BP greedy, FLD": _build_unlimited_method("pairs+fld"),
    "FS, FLD": _build_unlimited_method("forward+fld"),
    "RFE, FLD": _build_unlimited_method("fld_rfe+fld"),
    "RFE, SVM": _build_unlimited_method("svm_rfe+svm"),
    "Liknon": _build_method("liknon"),
    "TSP": gx.method("tsp"),
    "NMC": _build_method("all+nmc", metric="cosine"),
    "FLD": _build_method("all+fld"),
    "SVM": _build_method("all+svm"),
}
