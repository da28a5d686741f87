"""Copy into the package the reference cases that ``gxstats qualify`` runs.

    python tests/qualification/package_cases.py ../shared/reference

Only binding cases on inline or synthetic inputs are taken. Nothing that holds or derives
per-sample values of an outside data set may be distributed.
"""

import json
import sys
from pathlib import Path

from gxstats.qualification.cases import NOT_IMPLEMENTED, REFERENCE_DIRECTORY

# Their inputs are inline, but are the labels of Golub's patients, with scores or predictions.
DERIVED_FROM_PATIENTS = {"cv_auc", "bootstrap_632_predictions"}

# Reference files for analyses that gxstats does not have. Remove a name with its feature.
UNIMPLEMENTED_TOPICS = {"analytical", "meta_analysis"}


def list_implemented_topics(directory):
    return [p for p in sorted(directory.glob("*.json")) if p.stem not in UNIMPLEMENTED_TOPICS]


def format_packaged_cases(path):
    """The file's distributable cases as JSON, with a line for each data set and each case."""
    content = json.loads(path.read_text(encoding="utf-8"))
    synthetic = {
        name: dataset
        for name, dataset in content.get("datasets", {}).items()
        if dataset["origin"].startswith("synthetic")
    }
    cases = [
        {key: value for key, value in case.items() if key != "notes"}
        for case in content["cases"]
        if case["status"] == "binding"
        and case["kind"] not in DERIVED_FROM_PATIENTS
        and (path.stem, case["kind"]) not in NOT_IMPLEMENTED
        and case["inputs"].get("dataset") in (None, *synthetic)
    ]
    used = {case["inputs"].get(key) for case in cases for key in ("dataset", "samples")}
    datasets = [
        f"{_format_json(name)}:{_format_json(data)}"
        for name, data in synthetic.items()
        if name in used
    ]
    lines = (",\n".join(datasets), ",\n".join(map(_format_json, cases)))
    return '{{"datasets":{{\n{}\n}},"cases":[\n{}\n]}}\n'.format(*lines)


def _format_json(value):
    return json.dumps(value, separators=(",", ":"))


if __name__ == "__main__":
    REFERENCE_DIRECTORY.mkdir(exist_ok=True)
    for source in list_implemented_topics(Path(sys.argv[1])):
        (REFERENCE_DIRECTORY / source.name).write_text(
            format_packaged_cases(source), encoding="utf-8"
        )
