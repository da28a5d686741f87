"""Resolution of ``preprocess`` to a list of steps, given the scale of a training set."""

import math
from typing import Literal

from gxstats.core.scale import MIN_PROFILE_GENES, SampleRanges, ValueScale
from gxstats.core.types import Ints
from gxstats.preprocessing.counts import Cpm
from gxstats.preprocessing.filters import Expressed
from gxstats.preprocessing.panel import PANEL_SIZE, LowCountFilter
from gxstats.preprocessing.pipeline import Step
from gxstats.preprocessing.reference import PanelScale, ReferenceGenes
from gxstats.preprocessing.steps import Clip, Log

_ARRAY_FLOOR = 20
_MIN_TIED_ZEROS = 3  # logged counts have their zeros tied at the sample's minimum
_PANEL_SCALES: dict[ValueScale, PanelScale] = {
    "counts": "unlogged",
    "intensities": "unlogged",
    "intensities with negatives": "unlogged",
    "logged": "logged",
    "ct": "ct",
}
_STEPS_WITH_PANEL: dict[ValueScale, tuple[Step, ...]] = {
    "counts": (Expressed(), ReferenceGenes(scale="unlogged")),
    "intensities": (ReferenceGenes(scale="unlogged"),),
    # The floor of 20 follows normalisation, or a floored gene would measure the array's gain.
    "intensities with negatives": (
        Clip(floor=1),
        Log(),
        ReferenceGenes(scale="logged", detection_limit=math.log2(_ARRAY_FLOOR)),
    ),
    "logged": (ReferenceGenes(scale="logged"),),
    "ct": (ReferenceGenes(scale="ct"),),
}
_STEPS_WITHOUT_PANEL: dict[ValueScale, tuple[Step, ...]] = {
    "counts": (Clip(floor=0), Log(offset=1)),
    "intensities": (Clip(floor=0), Log(offset=1)),
    "intensities with negatives": (Clip(floor=_ARRAY_FLOOR), Log()),
    "logged": (),
    "ct": (),
}


def resolve_steps(
    requested: Literal["auto"] | tuple[Step, ...],
    ranges: SampleRanges,
    rows: Ints | slice = slice(None),
    *,
    order_only: bool = False,
) -> tuple[Step, ...]:
    """The steps for these training rows. An explicit list keeps exactly its steps.

    With ``order_only``, for pair votes, ``"auto"`` changes no value: a floor would only make ties.
    """
    scale = ranges.infer_scale(rows)
    if requested != "auto":
        return _set_panel_scale(requested, _PANEL_SCALES[scale])
    has_panel = ranges.gene_count >= _get_min_gene_count(scale, ranges.has_log_ratios(rows))
    if not order_only:
        return (_STEPS_WITH_PANEL if has_panel else _STEPS_WITHOUT_PANEL)[scale]
    filters: tuple[Step, ...] = (Expressed(),) if scale == "counts" else ()
    may_be_counts = scale in ("counts", "intensities") or (
        scale == "logged" and (ranges.minimum_counts[rows] >= _MIN_TIED_ZEROS).any()
    )
    if may_be_counts and ranges.gene_count >= MIN_PROFILE_GENES:
        filters += (LowCountFilter(scale=_PANEL_SCALES[scale]),)
    return filters


def _get_min_gene_count(scale: ValueScale, has_log_ratios: bool) -> int:
    """Raw counts and Ct values always carry the amount of input; log ratios have lost it."""
    if scale in ("counts", "ct"):
        return 2
    return 2 * PANEL_SIZE if scale == "logged" and has_log_ratios else MIN_PROFILE_GENES


def _set_panel_scale(steps: tuple[Step, ...], scale: PanelScale) -> tuple[Step, ...]:
    """Give each ``ReferenceGenes`` without a ``scale`` that of the values which reach it."""
    resolved = []
    for step in steps:
        needs_scale = isinstance(step, ReferenceGenes) and step.scale is None
        resolved.append(step.model_copy(update={"scale": scale}) if needs_scale else step)
        if isinstance(step, Log | ReferenceGenes) or (isinstance(step, Cpm) and step.log):
            scale = "logged"
    return tuple(resolved)
