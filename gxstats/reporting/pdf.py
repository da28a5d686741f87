"""A page as PDF."""

import hashlib
from pathlib import Path
from types import ModuleType

lazy from matplotlib import font_manager

from gxstats.core.errors import InputError


def import_pdf_engine() -> ModuleType:
    try:
        import weasyprint
    except (ImportError, OSError) as error:
        raise InputError(
            "PDF output needs WeasyPrint and the Pango library: pip install 'gxstats[pdf]'. "
            "A browser can also print the HTML report to PDF."
        ) from error
    return weasyprint


def describe_pdf_renderer() -> str:
    """The library versions and a digest of the installed fonts, which determine a PDF's bytes."""
    weasyprint = import_pdf_engine()
    fonts = sorted({Path(font.fname).name for font in font_manager.fontManager.ttflist})
    digest = hashlib.sha256(repr(fonts).encode()).hexdigest()[:12]
    pango_version = weasyprint.text.ffi.pango.pango_version()
    return f"WeasyPrint {weasyprint.__version__}, Pango {pango_version}, fonts {digest}"


def render_pdf(page: str) -> bytes:
    weasyprint = import_pdf_engine()
    embedded_only = weasyprint.urls.URLFetcher(allowed_protocols={"data"})
    return weasyprint.HTML(string=page, url_fetcher=embedded_only).write_pdf()
