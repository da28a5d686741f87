"""A plan as commented TOML."""

import json
from typing import Any

import pydantic

FORMAT_VERSION = 1

_HEADER = f"""\
# A validation plan for gxstats. Complete it, and deposit it, before the data are seen.
# To set a key, remove the # in front of it. Shares are fractions: write 0.75 for 75%.
# Then run: gxstats validate ... --plan THIS_FILE

format_version = {FORMAT_VERSION}
"""


def format_plan(plan: pydantic.BaseModel) -> str:
    """Every key under its description; those that are not set are commented out."""
    lines = [_HEADER]
    for table, part in plan:
        lines.append(f"[{table}]")
        for key, field in type(part).model_fields.items():
            is_set = key in part.model_fields_set
            value = getattr(part, key) if is_set else field.examples[0]
            lines += [
                f"## {field.description}",
                f"{'' if is_set else '# '}{key} = {_format_toml_value(value)}",
            ]
        lines.append("")
    return "\n".join(lines)


def _format_toml_value(value: Any) -> str:
    """JSON's strings, numbers, booleans and lists are also TOML's, but for the DEL character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
