"""The exception for invalid input, and helpers that format its messages."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Invalid input. The message names the cause and the next step."""


def format_truncated_list(values: Iterable[object], max_items: int = 5) -> str:
    """List the first few values, and count the rest.

    >>> format_truncated_list("abcd", max_items=2)
    "'a', 'b' and 2 more"
    """
    items = list(values)
    listed = ", ".join(repr(str(v)) if isinstance(v, str) else str(v) for v in items[:max_items])
    return f"{listed} and {len(items) - max_items:,} more" if len(items) > max_items else listed


def create_unknown_name_error(kind: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest suggested."""
    choices = [str(choice) for choice in known]
    by_casefolded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), by_casefolded, n=3)
    hint = (
        f" Did you mean {' or '.join(repr(by_casefolded[n]) for n in nearest)}?" if nearest else ""
    )
    choices_text = (
        f"The choices are {format_truncated_list(choices, 12)}."
        if choices
        else "There is none to choose from."
    )
    return InputError(f"There is no {kind} {name!r}.{hint} {choices_text}")
