import base64
import re
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from tests.study.studies import A, Y, simulate_patients

SCRIPT, TEMPLATE, MATHS, FORMULA = "<script>alert(1)</script>", "{{ 7*7 }}", "$5_$10", "=1+1"
LOGO = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'


@pytest.fixture(scope="module")
def dossier(tmp_path_factory):
    """A long report, with special characters in its classes, columns, levels and title."""
    data = simulate_patients().rename(columns={"marker": FORMULA, "time": MATHS})
    data["class"] = data["class"].map({"case": SCRIPT, "control": MATHS})
    data["site"] = np.resize([TEMPLATE, FORMULA, SCRIPT, MATHS, "w" * 70], len(data))
    plan = {
        "study": {"title": SCRIPT + TEMPLATE, "intended_use": "w" * 200},
        "test": {"threshold": 1},
        "acceptance": {"sensitivity": 0.5, "auc": 0.6},
    }
    result = gx.validate(
        "class",
        [FORMULA, "old"],
        data=data,
        positive=SCRIPT,
        plan=plan,
        site="site",
        prevalence=0.1,
        time=MATHS,
        event="event",
    )
    return result.save(tmp_path_factory.mktemp("dossier"))


def read_page(directory):
    return (directory / "report.html").read_text("utf-8")


def parse_images(page):
    encoded_images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)" alt="[^"]{10,}"', page)
    return [ElementTree.fromstring(base64.b64decode(image)) for image in encoded_images]


def test_labels_stay_text_in_the_page(dossier):
    page = read_page(dossier)
    assert "<script" not in page
    assert "<h1>&lt;script&gt;alert(1)&lt;/script&gt;{{ 7*7 }}</h1>" in page
    assert len(page.encode()) < 1_500_000


def test_labels_stay_text_in_the_figures(dossier):
    figures = parse_images(read_page(dossier))
    assert len(figures) == read_page(dossier).count("<img")
    texts = {e.text for figure in figures for e in figure.iter() if e.tag.endswith("}text")}
    assert {SCRIPT, TEMPLATE, MATHS, FORMULA} <= texts
    assert not any(e.tag.endswith("script") for figure in figures for e in figure.iter())


def test_labels_stay_text_in_the_csv_files(dossier):
    tables = [pd.read_csv(path, header=None, dtype=str) for path in dossier.glob("tables/*.csv")]
    cells = {cell for table in tables for cell in table.stack().dropna()}
    assert {f"'{FORMULA}", SCRIPT, TEMPLATE, MATHS} <= cells
    assert not any(cell.startswith("=") for cell in cells)


def test_tables_and_figures_are_numbered_in_order_and_links_resolve(dossier):
    page = read_page(dossier)
    for word in ("Table", "Figure"):
        numbers = [int(number) for number in re.findall(rf"<b>{word} (\d+)\.</b>", page)]
        assert numbers == list(range(1, len(numbers) + 1))
        assert len(numbers) > 5
    anchors = re.findall(r' id="([^"]+)"', page)
    assert len(set(anchors)) == len(anchors)
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(anchors)


def test_a_browser_fetches_nothing_logs_no_error_and_does_not_scroll_sideways(dossier):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs the program chromium on PATH")
    from playwright.sync_api import sync_playwright

    url, events = (dossier / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 400, "height": 800}, offline=True)
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.goto(url)
        width = page.evaluate("document.documentElement.scrollWidth")
        image_widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        heading = page.inner_text("h1")
        browser.close()
    assert [event for event in events if not event.startswith("data:")] == [url]
    assert width <= 400
    assert min(image_widths) > 0
    assert heading == SCRIPT + TEMPLATE


def test_the_pdf_has_the_verdict_on_page_one_and_page_numbers(tmp_path):
    pytest.importorskip("weasyprint")
    if not shutil.which("pdftotext"):
        pytest.skip("needs the program pdftotext on PATH")
    result = gx.validate(tp=45, fn=5, fp=10, tn=90, plan={"acceptance": {"sensitivity": 0.75}})
    path = result.report(tmp_path / "report.pdf")
    pages = subprocess.check_output(["pdftotext", path, "-"], text=True).split("\f")[:-1]
    assert "Acceptance criteria met" in pages[0]
    assert "45/50" in pages[0]
    for number, page in enumerate(pages, 1):
        assert f"Page {number} of {len(pages)}" in page


def test_any_results_make_one_document(tmp_path):
    curve, study = gx.roc(Y, A), gx.validate(tp=45, fn=5, fp=10, tn=90)
    path = gx.report(gx.proportion(8, 10), curve, study, study, path=tmp_path / "all.html")
    page = path.read_text("utf-8")
    assert re.findall(r'class="kind">(\w+)', page) == ["Statistical", "Validation", "Validation"]
    assert "0.490 to 0.943" in page  # Wilson's interval for 8 of 10
    anchors = re.findall(r' id="([^"]+)"', page)
    assert len(set(anchors)) == len(anchors)


def test_the_callers_plot_settings_are_neither_used_nor_changed(tmp_path):
    def render_figure():
        path = gx.report(gx.roc(Y, A), path=tmp_path / "roc.html")
        return ElementTree.tostring(parse_images(path.read_text("utf-8"))[0])

    expected = render_figure()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = dict(matplotlib.rcParams)
        assert render_figure() == expected
        assert dict(matplotlib.rcParams) == before


def test_a_template_directory_overrides_templates_and_adds_a_logo(tmp_path):
    (tmp_path / "logo.svg").write_bytes(LOGO)
    (tmp_path / "custom.css").write_text(":root { --accent: teal; }")
    (tmp_path / "footer.html").write_text('Form 7 {% include "gxstats/footer.html" %}')
    path = gx.report(gx.Result(title="A < B"), path=tmp_path / "r.html", templates=tmp_path)
    page = path.read_text("utf-8")
    for part in (base64.b64encode(LOGO).decode(), "--accent: teal", "Form 7 <footer>", "A &lt; B"):
        assert part in page


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("footer.html", "\n{% if %}", "footer.html, line 2"),
        ("footer.html", "{{ author }}", "'author' is undefined"),
        ("foter.html", "", "holds no template"),
    ],
)
def test_a_faulty_template_is_named_and_preserves_the_earlier_report(
    tmp_path, name, content, message
):
    (tmp_path / name).write_text(content)
    (tmp_path / "r.html").write_text("earlier")
    with pytest.raises(gx.InputError, match=message):
        gx.report(gx.Result(title="A"), path=tmp_path / "r.html", templates=tmp_path)
    assert (tmp_path / "r.html").read_text() == "earlier"


@pytest.mark.parametrize(
    ("results", "name", "message"),
    [
        ((), "r.html", "at least one"),
        ((pd.DataFrame(),), "r.html", "not a DataFrame"),
        ((gx.Result(title="A"),), "r.docx", r"\.html or \.pdf"),
    ],
)
def test_invalid_arguments_raise_input_error(tmp_path, results, name, message):
    with pytest.raises(gx.InputError, match=message):
        gx.report(*results, path=tmp_path / name)
