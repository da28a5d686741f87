"""Formatting of numbers and terms, shared by the console and the reports."""

import math

_LABELS = {
    "auc": "AUC",
    "ppv": "PPV",
    "npv": "NPV",
    "tpf": "TPF",
    "fpf": "FPF",
    "mcc": "MCC",
    "icc": "ICC",
    "lr_pos": "LR+",
    "lr_neg": "LR-",
    "dor": "diagnostic odds ratio",
    "ppa": "positive percent agreement",
    "npa": "negative percent agreement",
    "youden": "Youden index",
    "brier": "Brier score",
    "log_rank": "log-rank",
}


def format_term(term: str) -> str:
    """The display label of a term.

    >>> format_term("auc_difference")
    'AUC difference'
    """
    return _LABELS.get(term) or " ".join(_LABELS.get(word, word) for word in term.split("_"))


def format_number(value: float, digits: int = 4) -> str:
    """A number to ``digits`` decimals, with fewer when large and an exponent when tiny.

    >>> [format_number(v) for v in (0.73137, 250.783, 1.2e-7, 12, math.nan, math.inf)]
    ['0.7314', '250.8', '1.2e-07', '12', 'undefined', 'Inf']
    """
    if math.isnan(value):
        return "undefined"
    if math.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    if isinstance(value, int):
        return f"{value:,}"
    magnitude = abs(value)
    if 0 < magnitude < 10.0**-digits or magnitude >= 1e9:
        return f"{value:.2g}"
    integer_digits = math.floor(math.log10(magnitude)) + 1 if magnitude >= 10 else 0
    return f"{value + 0.0:.{max(digits - integer_digits, 0)}f}"


def format_exact(value: float) -> str:
    """The shortest text that reads back as the same number: for cut-offs.

    >>> format_exact(4.0), format_exact(0.50002)
    ('4', '0.50002')
    """
    return repr(float(value)).removesuffix(".0") if math.isfinite(value) else format_number(value)


def format_p_value(value: float) -> str:
    """A p-value, never rounded to zero.

    >>> [format_p_value(p) for p in (0.16491, 4.5e-5, 0.0)]
    ['0.1649', '4.5e-05', '< 1e-300']
    """
    if value < 1e-300:
        return "< 1e-300"
    return f"{value:.2g}" if value < 0.001 else format_number(value)


def format_percent(fraction: float) -> str:
    """A level or a prevalence as a percentage, without trailing zeros."""
    return f"{100 * fraction:.6g}%"


def format_duration(time: float, unit: str | None) -> str:
    """A time with its unit, such as ``5 years`` or ``1 year``."""
    unit = unit or ""
    is_singular = time == 1 and unit in ("days", "weeks", "months", "years")
    return f"{time:g} {unit[:-1] if is_singular else unit}".rstrip()


def format_count(count: int, noun: str) -> str:
    """A count with its noun: ``1 gene``, ``2 genes``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
