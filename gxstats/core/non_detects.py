"""Non-detects: text that an instrument writes where a target did not amplify."""

import math
import re

import numpy as np

from gxstats.core.types import Floats

_NON_DETECT = re.compile(
    r"undet(?:ermined|ected|ectable|\.)?|no[ _-]?(?:c[tqp]|amp(?:lification|\.)?)"
    r"|(?:target )?no[nt][ _-]?detect(?:ed|able)?|tnd",
    re.IGNORECASE,
)
# Outside a column of Ct values, ND may mean "not done" and >40 a high concentration.
_CT_NON_DETECT = re.compile(
    r"n[./]?d\.?|neg(?:ative|\.)?|(?:>=?|≥) ?(?:3[5-9]|4\d|50)(?:[.,]0+)?", re.I
)

#: What Fluidigm's Biomark writes as the Ct of a non-detect.
NON_DETECT_CT = 999
_DEFAULT_LAST_CYCLE = 40
_MAX_CYCLE = 50
# Delta Ct values and log2 expression have a lower median than this.
_MIN_MEDIAN_CT = 15


def is_non_detect(value: object, *, is_ct: bool = True) -> bool:
    """Whether ``value`` marks a non-detect. Some spellings do so only among Ct values.

    >>> is_non_detect("No Cq"), is_non_detect(">40"), is_non_detect(">40", is_ct=False)
    (True, True, False)
    """
    text = value.strip() if isinstance(value, str) else ""
    return bool(_NON_DETECT.fullmatch(text) or (is_ct and _CT_NON_DETECT.fullmatch(text)))


def is_ct_range(values: Floats) -> bool:
    """Whether the values could be Ct values, apart from NaN and ``NON_DETECT_CT``."""
    is_observed = ~np.isnan(values) & (values != NON_DETECT_CT)
    if ((values <= 0) | ((values > _MAX_CYCLE) & is_observed)).any():
        return False
    return not is_observed.any() or bool(np.median(values[is_observed]) >= _MIN_MEDIAN_CT)


def infer_last_cycle(values: Floats) -> int:
    """40 cycles; 45 or 50 if a Ct value shows that the run was longer."""
    highest = np.max(values, initial=_DEFAULT_LAST_CYCLE, where=values <= _MAX_CYCLE)
    return 5 * math.ceil(highest / 5)
