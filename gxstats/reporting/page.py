"""Documents as one HTML page, through templates that a user's directory may override."""

import mimetypes
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from gxstats.core.errors import InputError, format_truncated_list
from gxstats.core.progress import track_progress
from gxstats.core.version import __version__
from gxstats.reporting.document import Document, Figure, Flow, Table
from gxstats.reporting.figures import encode_data_uri, render_figure_uri

type DirectoryPath = str | os.PathLike[str]

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the templates inside the package; a checkout has them beside it.
BUILT_IN_TEMPLATES = (
    _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
) / "templates"
_LOGO_NAMES = ("logo.svg", "logo.png", "logo.jpg", "logo.jpeg")


@dataclass(frozen=True)
class _LinkTarget:
    label: str
    anchor: str


@dataclass(frozen=True)
class _NumberedDocument:
    """A document with its sections, tables and figures numbered, and its figures drawn."""

    document: Document
    sections: dict[str, _LinkTarget]
    tables: dict[str, _LinkTarget]
    figures: dict[str, _LinkTarget]
    images: dict[str, str]

    def place(self, key: str) -> _LinkTarget:
        """The link target of ``key``. Users' copies of ``blocks.html`` call this by name."""
        return self.sections.get(key) or self.tables.get(key) or self.figures[key]


def list_template_files(directory: DirectoryPath | None) -> list[Path]:
    """The paths in ``directory`` that would override a built-in template, existing or not."""
    if directory is None:
        return []
    return [Path(directory) / path.name for path in BUILT_IN_TEMPLATES.iterdir()]


def check_templates(directory: DirectoryPath | None) -> None:
    """Raise ``InputError`` if ``directory`` is missing or overrides no template."""
    if directory is None:
        return
    names = [*sorted(path.name for path in BUILT_IN_TEMPLATES.iterdir()), *_LOGO_NAMES]
    if not Path(directory).is_dir():
        raise InputError(f"The template directory {directory} does not exist.")
    if not any((Path(directory) / name).is_file() for name in names):
        raise InputError(
            f"{directory} holds no template and no logo. Use {format_truncated_list(names, 20)}."
        )


def render_html(
    documents: Sequence[Document], created: str, templates: DirectoryPath | None
) -> str:
    check_templates(templates)
    search_path = (
        [BUILT_IN_TEMPLATES] if templates is None else [Path(templates), BUILT_IN_TEMPLATES]
    )
    built_in_loader = jinja2.PrefixLoader({"gxstats": jinja2.FileSystemLoader(BUILT_IN_TEMPLATES)})
    environment = SandboxedEnvironment(
        loader=jinja2.ChoiceLoader([built_in_loader, jinja2.FileSystemLoader(search_path)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__.lower()
    parts = [
        _prepare_document(document, f"part{number}-" if len(documents) > 1 else "")
        for number, document in enumerate(documents, 1)
    ]
    try:
        return environment.get_template("report.html").render(
            parts=parts, created=created, version=__version__, logo=_load_logo(templates)
        )
    except (jinja2.TemplateError, UnicodeDecodeError) as error:
        if templates is None:
            raise
        location = ""
        if isinstance(error, jinja2.TemplateSyntaxError):
            location = f" ({error.name}, line {error.lineno})"
        raise InputError(f"A template in {templates} cannot be used{location}: {error}") from error


def _prepare_document(document: Document, prefix: str) -> _NumberedDocument:
    tables = [block for block in document.iterate_blocks() if isinstance(block, Table)]
    figures = [block for block in document.iterate_blocks() if isinstance(block, Figure | Flow)]
    numbered = {
        "Figure": [figure.name for figure in figures],
        "Table": [table.name for table in tables],
        "Section": [section.key for section in document.sections],
    }
    targets = {
        kind: {
            name: _LinkTarget(f"{kind} {number}", f"{prefix}{kind.lower()}-{number}")
            for number, name in enumerate(names, 1)
        }
        for kind, names in numbered.items()
    }
    plots = [figure for figure in figures if isinstance(figure, Figure)]
    images = {f.name: render_figure_uri(f) for f in track_progress(plots, "Figures", len(plots))}
    return _NumberedDocument(
        document, targets["Section"], targets["Table"], targets["Figure"], images
    )


def _load_logo(templates: DirectoryPath | None) -> str | None:
    for path in [] if templates is None else [Path(templates) / name for name in _LOGO_NAMES]:
        if path.is_file():
            return encode_data_uri(path.read_bytes(), str(mimetypes.guess_type(path)[0]))
    return None
