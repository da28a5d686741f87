"""Methods, steps and schemes in the command line's syntax, ``NAME:OPTION=VALUE,OPTION=VALUE``."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from gxstats.core import checks
from gxstats.core.errors import InputError, create_unknown_name_error
from gxstats.preprocessing.pipeline import step
from gxstats.resampling import schemes
from gxstats.training.cutoffs import Cutoff
from gxstats.training.estimator import Method, method

_SCHEMES: dict[str, Callable[..., object]] = {
    "kfold": schemes.kfold,
    "holdout": schemes.holdout,
    "leave_one_out": schemes.leave_one_out,
    "monte_carlo": schemes.monte_carlo,
    "bootstrap": schemes.bootstrap,
    "leave_one_site_out": schemes.leave_one_site_out,
}
_LITERALS = {"true": True, "false": False, "all": None}
_RESERVED_METHOD_OPTIONS = ("name", "positive", "negative", "cutoff", "random_state")


def parse_method(text: str, cutoff: Cutoff | None = None, steps: Sequence[str] = ()) -> Method:
    """The method of a ``--method`` value. ``steps`` replace its automatic preprocessing."""
    name, options = _split_options(text)
    _check_option_names(options, method, _RESERVED_METHOD_OPTIONS)
    preprocess = options.get("preprocess", "auto")
    if preprocess == "auto" and steps:
        options["preprocess"] = _parse_steps(steps)
    elif preprocess not in ("auto", "none"):
        options["preprocess"] = str(preprocess).split("+")
    return method(name or None, cutoff=cutoff, **options)


def parse_scheme(text: str) -> object:
    """The resampling scheme of a ``--scheme`` value."""
    name, options = _split_options(text)
    factory = _SCHEMES[checks.check_choice("scheme", name, _SCHEMES)]
    _check_option_names(options, factory)
    return factory(**options)


def _parse_steps(texts: Sequence[str]) -> object:
    if list(texts) in (["auto"], ["none"]):
        return texts[0]
    return [step(name, **options) for name, options in map(_split_options, texts)]


def _split_options(text: str) -> tuple[str, dict[str, Any]]:
    name, _, assignments = text.partition(":")
    options = {}
    for assignment in filter(None, assignments.split(",")):
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"Options must have the form NAME:OPTION=VALUE, not {text!r}.")
        options[key] = value if key == "estimator" else _parse_value(value)
    return name.strip(), options


def _parse_value(text: str) -> object:
    for number_type in (int, float):
        try:
            return number_type(text)
        except ValueError:
            continue
    return _LITERALS.get(text.casefold(), text)


def _check_option_names(
    options: Mapping[str, Any], function: Callable[..., object], reserved: Collection[str] = ()
) -> None:
    known = [name for name in inspect.signature(function).parameters if name not in reserved]
    for name in options:
        if name not in known:
            raise create_unknown_name_error("option", name, known)
