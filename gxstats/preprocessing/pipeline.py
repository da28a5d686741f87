"""Lists of preprocessing steps: construction by name, and fitted pipelines."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, ValidationError

from gxstats.core.errors import InputError, create_unknown_name_error
from gxstats.core.record import Record
from gxstats.core.types import Bools, Floats, Ints
from gxstats.preprocessing.counts import Cpm
from gxstats.preprocessing.filters import Expressed, Filter, VariationFilter
from gxstats.preprocessing.platform_map import PlatformMap
from gxstats.preprocessing.reference import ReferenceGenes
from gxstats.preprocessing.steps import Clip, Impute, Log, Quantile, Scale, Transform

Step = Transform | Filter
_StoredStep = Annotated[
    Clip | Log | Cpm | Quantile | ReferenceGenes | Impute | Scale | PlatformMap,
    Field(discriminator="step"),
]

STEPS: dict[str, type[Step]] = {
    "clip": Clip,
    "log": Log,
    "cpm": Cpm,
    "quantile": Quantile,
    "reference_genes": ReferenceGenes,
    "impute": Impute,
    "scale": Scale,
    "variation_filter": VariationFilter,
    "expressed": Expressed,
}


def step(name: str, **options: Any) -> Step:
    """A preprocessing step, for ``gx.method(preprocess=[...])``.

    Whatever a step learns, it learns again in every training set, and the last values are frozen
    in the model. A step with its default options can be given by name alone.

    Parameters
    ----------
    name
        ``"clip"`` (``floor``, ``ceiling``); ``"log"`` (``base=2``, ``offset=0``); ``"cpm"``
        (``log=True``, ``prior_count=2``, ``library_size``, ``tmm=False``, ``reference="mean"``);
        ``"reference_genes"`` (``genes``, by default chosen in each training set; ``scale``,
        ``"logged"``, ``"unlogged"`` or ``"ct"``, by default that of the data; ``detection_limit``);
        ``"quantile"``; ``"impute"``; ``"scale"``; ``"variation_filter"`` (``ratio=5``,
        ``range=500``); ``"expressed"`` (``share=0.1``).
    options
        The step's options, as listed. Any other is an error.

    Examples
    --------
    >>> step("clip", floor=100, ceiling=16000).describe()
    'floor at 100 and ceiling at 16000'
    """
    if name not in STEPS:
        raise create_unknown_name_error("preprocessing step", name, STEPS)
    try:
        instance = STEPS[name](**options)
    except ValidationError as error:
        problems = "; ".join(f"{e['loc'][0]}: {e['msg'].lower()}" for e in error.errors())
        raise InputError(f"The step {name!r} cannot take these options ({problems}).") from None
    if isinstance(instance, Clip):
        limits = [limit for limit in (instance.floor, instance.ceiling) if limit is not None]
        if not limits or limits != sorted(set(limits)):
            raise InputError(
                "The step 'clip' needs a floor, a ceiling, or a floor below a ceiling."
            )
    return instance


def as_steps(steps: Any) -> tuple[Step, ...]:
    items = steps if isinstance(steps, list | tuple) else [steps]
    return tuple(item if isinstance(item, Step) else step(str(item)) for item in items)


def parse_preprocess_argument(preprocess: Any) -> Literal["auto"] | tuple[Step, ...]:
    """Parse the argument ``preprocess`` into "auto" or a tuple of steps."""
    if preprocess == "auto":
        return "auto"
    return () if preprocess == "none" else as_steps(preprocess)


class Pipeline(Record):
    """Fitted steps. The first run on all the required genes, the rest on the rule's alone."""

    whole_sample: list[_StoredStep] = []  # noqa: RUF012
    per_gene: list[_StoredStep] = []  # noqa: RUF012

    @classmethod
    def from_steps(cls, steps: Sequence[Transform], genes: Ints) -> Pipeline:
        split = max((i + 1 for i, item in enumerate(steps) if item.needs_whole_sample), default=0)
        return cls.model_construct(
            whole_sample=list(steps[:split]),
            per_gene=[item.select_genes(genes) for item in steps[split:]],
        )

    @property
    def steps(self) -> list[Transform]:
        return [*self.whole_sample, *self.per_gene]

    def is_panel_missing(self, x: Floats) -> Bools:
        """The samples that have too few reference genes to be normalised."""
        is_incomplete = np.zeros(len(x), dtype=bool)
        if any(isinstance(item, ReferenceGenes) for item in self.whole_sample):
            for item in self.whole_sample:
                if isinstance(item, ReferenceGenes):
                    is_incomplete |= item.is_panel_missing(x)
                x = item.apply(x)
        return is_incomplete

    def apply(self, x: Floats, genes: Ints) -> Floats:
        """The processed values of these columns of ``x``."""
        for item in self.whole_sample:
            x = item.apply(x)
        x = x.take(genes, axis=1)
        for item in self.per_gene:
            x = item.apply(x)
        return x
