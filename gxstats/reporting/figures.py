"""Figures as SVG images that a page can embed."""

import base64
import io
import threading
import warnings
from pathlib import Path
from typing import Any

lazy import matplotlib
lazy import matplotlib.figure
lazy import matplotlib.style
lazy from matplotlib import font_manager
lazy from matplotlib.backends.backend_svg import FigureCanvasSVG

from gxstats.reporting.document import Figure

_STYLE: Any = {
    # Text stays text, in the first of these fonts that the reader has; the three share metrics.
    "svg.fonttype": "none",
    "svg.hashsalt": "gxstats",
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.linewidth": 0.7,
    "legend.fontsize": 8,
    "lines.linewidth": 1.4,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))

# matplotlib's rcParams are global to the process.
_RENDER_LOCK = threading.Lock()


def encode_data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def describe_figure_renderer() -> str:
    """The library version and the font, which determine a figure's coordinates."""
    font = font_manager.findfont(font_manager.FontProperties(family=_STYLE["font.sans-serif"]))
    return f"matplotlib {matplotlib.__version__}, {Path(font).name}"


def render_figure_uri(figure: Figure) -> str:
    """Render ``figure`` as an SVG data URI, independently of the caller's rcParams."""
    panels = figure.draw if isinstance(figure.draw, tuple) else (figure.draw,)
    image = io.BytesIO()
    with _RENDER_LOCK, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's fonts draw the text
        canvas = matplotlib.figure.Figure(figsize=figure.size, dpi=150, layout="constrained")
        for draw, ax in zip(panels, canvas.subplots(1, len(panels), squeeze=False)[0], strict=True):
            draw(ax)
        # savefig would draw everything twice.
        FigureCanvasSVG(canvas).print_svg(image, metadata=_NO_METADATA)
    return encode_data_uri(image.getvalue(), "image/svg+xml")
