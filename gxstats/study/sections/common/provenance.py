"""What is needed to run a study again: versions, seed, hashes and the command."""

import platform
from importlib import metadata
from typing import Any

from gxstats.core.version import __version__
from gxstats.reporting.document import Block, Facts, Mark, Paragraph, Section, Text
from gxstats.study.artifacts.provenance import Provenance, drop_unset_options

_LIBRARIES = ("numpy", "scipy", "pandas", "statsmodels", "scikit-learn", "numba", "matplotlib")


def get_versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"gxstats": __version__, "Python": platform.python_version(), **libraries}


def build_provenance_record(
    origin: Provenance, seed: int | None, model_hash: str | None
) -> dict[str, Any]:
    return {
        "analysis": origin.analysis,
        "command": origin.command,
        "from_files": origin.from_files,
        "options": dict(origin.options),
        "seed": seed,
        "inputs": origin.describe_inputs(),
        "model_hash": model_hash,
        "versions": get_versions(),
        "platform": f"{platform.system()} {platform.machine()}",
        **origin.environment,
    }


def build_provenance_section(record: dict[str, Any]) -> Section:
    software = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    command = record["command"] or _format_python_call(record)
    facts: list[tuple[str, Text | None]] = [
        ("Command", tuple(Mark(f"{word} ", "code") for word in command.split(" "))),
        ("Software", f"{software}; {record['platform']}"),
    ]
    if record["seed"] is not None:
        facts.append(("Random seed", str(record["seed"])))
    if record["model_hash"]:
        facts.append(("Model hash", Mark(record["model_hash"], "code")))
    for role, source in record["inputs"].items():
        digest = Mark(source["sha256"], "code")
        name = source["file"] or "values passed from Python"
        facts.append((f"Input: {role.replace('_', ' ')}", (f"{name}\n", digest)))
    verify_command = (
        "gxstats verify DIR" if record["from_files"] else "gx.verify(DIR, against=result)"
    )
    closing = (
        "Hashes are SHA-256: an input's is of its bytes, and a model's of its content. A hash "
        "proves what was used; it does not prove when a model or a plan was fixed, or that anyone "
        "was blind to the outcome. For a saved dossier, ",
        Mark(verify_command, "code"),
        " checks the hashes and compares every file with a new run.",
    )
    blocks: list[Block] = [Facts(facts), Paragraph(closing)]
    return Section("provenance", "Provenance", blocks)


def _format_python_call(record: dict[str, Any]) -> str:
    options = [f"{name}={value!r}" for name, value in drop_unset_options(record["options"]).items()]
    return f"gx.{record['analysis']}({', '.join(['...', *options])})"
