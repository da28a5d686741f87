"""Reporting checklists, with each item's status derived from the report's content."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from gxstats.reporting.document import (
    Block,
    Figure,
    Mark,
    Paragraph,
    Ref,
    Section,
    Table,
    Text,
)
from gxstats.study.sections.common.guidelines import GUIDELINES, Item

# The section key of each requirement whose location is not the default; "" is page one.
_LOCATION_OVERRIDES = {"@centres": "subgroups", "title": ""}


def build_checklist_section(
    guidelines: Sequence[str],
    sections: Sequence[Section],
    statements: Mapping[str, str] | None = None,
    *,
    development: bool = False,
    by_centre: bool = True,
    cutoff_key: str = "test.threshold",
    cutoff_section: str = "accuracy",
    outcome_key: str = "reference_standard",
) -> Section:
    """``statements`` holds the author's statements, which the section keyed ``design`` shows.

    ``by_centre`` says whether a section keyed ``subgroups`` compares sites or cohorts, and
    ``cutoff_key`` is the key of the plan that would account for the cut-off, whose source the
    section keyed ``cutoff_section`` gives. ``outcome_key`` is the key that defines the outcome.
    """
    present = {"provenance", *(section.key for section in sections)}
    for section in sections:
        present |= {block.name for block in section.blocks if isinstance(block, Table | Figure)}
    present |= {"centres"} if by_centre and "subgroups" in present else set()
    stage = "development" if development else "validation"
    introduction = (
        "These tables show where this report addresses each item. They do not judge whether it "
        "does so adequately, and the labels are shorthand for the guidelines' own wording. "
    )
    introduction += (
        "Items that only the author can supply belong in the manuscript."
        if development
        else "A gap that only the author can fill names its key in the plan."
    )
    blocks: list[Block] = [Paragraph(introduction)]
    plan_keys = {"size_rationale": "size.rationale", "cutoff": cutoff_key}
    plan_keys["reference_standard"] = outcome_key
    for name in guidelines:
        items = [item for item in GUIDELINES[name] if item.stage in ("", stage)]
        blocks.append(
            _build_checklist_table(
                name,
                items,
                present,
                statements or {},
                None if development else plan_keys,
                _LOCATION_OVERRIDES | {"cutoff": cutoff_section},
            )
        )
    return Section("checklists", "Reporting checklists", blocks)


def _build_checklist_table(
    guideline: str,
    items: Sequence[Item],
    present: Collection[str],
    statements: Collection[str],
    plan_keys: Mapping[str, str] | None,
    overrides: Mapping[str, str],
) -> Table:
    """``plan_keys`` has the keys that differ from their statement's name; None names no key."""
    rows: list[list[Text]] = []
    records = []
    for item in items:
        locations, gaps = _locate_item(item, present, statements, overrides)
        keys = [gap for gap in gaps if not gap.startswith("@")]
        missing_status = "not supplied" if keys else "not analysed"
        status = "addressed" if not gaps else "in part" if locations else missing_status
        links = tuple(
            (", " if i else "", Ref(location) if location else "Page 1")
            for i, location in enumerate(locations)
        )
        to_add: Text = ""
        if keys and plan_keys is not None:
            keys = [plan_keys.get(key, key) for key in keys]
            to_add = ("; add " if locations else "add ", Mark(", ".join(keys), "code"))
        shown = Mark(status, "missing") if gaps else status
        rows.append([item.number, item.label, shown, (links, to_add)])
        records.append((item.number, item.label, status))
    data = pd.DataFrame(records, columns=["item", "label", "status"])
    addressed = int((data.status == "addressed").sum())
    caption = f"{guideline}: {addressed} of {len(items)} items and sub-items addressed."
    name = f"checklist_{guideline.split()[0].lower().replace('+', '_')}"
    return Table(name, caption, ["Item", "Topic", "Status", "Where"], rows, data, "llll")


def _locate_item(
    item: Item, present: Collection[str], statements: Collection[str], overrides: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Return the locations that address ``item``, and its unmet requirements."""
    locations, gaps = [], []
    for requirement in item.requirements.split():
        options = requirement.split("|")
        met = [o for o in options if (o[1:] in present if o.startswith("@") else o in statements)]
        if not met:
            gaps.append(options[0])
        else:
            locations.append(
                overrides.get(met[0], met[0][1:] if met[0].startswith("@") else "design")
            )
    return list(dict.fromkeys(locations)), gaps
