"""Generated tables, written by the standard library in every dialect, read back the same."""

import bz2
import contextlib
import csv
import gzip
import io
import itertools
import lzma
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st

import gxstats as gx
from gxstats.io.readers.fields import count_fields, join_fields, split_fields
from gxstats.io.writing import format_csv

seeded = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)

EDGE_CASE_IDS = [
    "NA",
    "nan",
    "001",
    "01",
    "1E3",
    "1-A",
    "MARCH1",
    "7",
    "None",
    "5' end",
    "a b",
    "a,b",
]
EDGE_CASE_IDS += ["a;b", 'a"b', "x|y", "probe #2", "réponse", "TRUE", "HLA-DRB1", "1.5_at"]
ids = st.lists(
    st.sampled_from(EDGE_CASE_IDS) | st.integers(1, 999).map("K{}".format),
    min_size=1,
    max_size=6,
    unique=True,
)
numbers = st.integers(-(10**6), 10**6).map(lambda n: n / 100) | st.sampled_from([0, 12, math.nan])


@dataclass
class Dialect:
    separator: str
    decimal: str
    quoting: int
    missing: str
    line_end: str
    encoding: str
    compress: object
    title: bool
    padded: bool
    trailing_separator: bool
    empty_rows: bool

    def format_cell(self, value):
        if isinstance(value, str):
            return value
        return self.missing if math.isnan(value) else repr(value).replace(".", self.decimal)

    def write(self, rows):
        # Between spaces, unquoted names such as a,b can make a valid file of another separator.
        names = "".join(
            format_cell for row in rows for format_cell in row if isinstance(format_cell, str)
        )
        is_ambiguous = self.separator == " " and set(names) & set(",;|")
        quoting = csv.QUOTE_ALL if is_ambiguous else self.quoting
        rows = [[self.format_cell(value) for value in row] for row in rows]
        if self.separator != " ":
            rows = [
                [f" {format_cell} " if self.padded else format_cell for format_cell in row]
                for row in rows
            ]
            rows = [row + [""] * self.trailing_separator for row in rows]
        if self.empty_rows:
            rows = [*rows[:2], [], *rows[2:], []]
        if self.title:
            rows = [["Résultats de mars"], [], *rows]
        text = io.StringIO()
        csv.writer(
            text, delimiter=self.separator, quoting=quoting, lineterminator=self.line_end
        ).writerows(rows)
        return self.compress(text.getvalue().encode(self.encoding))


dialects = st.builds(
    Dialect,
    separator=st.sampled_from(",;\t| "),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    missing=st.sampled_from(["", "NA", "NaN", "null", "n/a", "#N/A"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    compress=st.sampled_from([bytes, bytes, gzip.compress, bz2.compress, lzma.compress]),
).filter(lambda dialect: dialect.missing or dialect.separator != " ")


@seeded
@given(genes=ids, samples=ids, dialect=dialects, transposed=st.booleans(), data=st.data())
def test_a_matrix_round_trips_in_every_dialect(genes, samples, dialect, transposed, data, file):
    values = np.array([[data.draw(numbers) for _ in genes] for _ in samples], dtype=float)
    expected = pd.DataFrame(values, pd.Index(samples, name="sample"), pd.Index(genes, name="gene"))
    saved = expected if transposed else expected.T
    body = [[name, *row] for name, row in zip(saved.index, saved.to_numpy().tolist(), strict=True)]
    path = file(dialect.write([[saved.index.name, *saved.columns], *body]))
    orientation = "samples_in_rows" if transposed else None
    pd.testing.assert_frame_equal(
        gx.read_expression(path, orientation=orientation), expected, check_exact=True
    )


@seeded
@given(samples=ids, dialect=dialects, data=st.data())
def test_a_sample_table_round_trips_in_every_dialect(samples, dialect, data, file):
    labels = st.sampled_from(["case", "no response", "None", "ER+", "bénin", "II, left", "-"])
    columns = {
        "sample": samples,
        "Tumour type": [data.draw(labels) for _ in samples],
        "score": [data.draw(numbers) for _ in samples],
    }
    order = data.draw(st.permutations(list(columns)))
    rows = [order, *zip(*(columns[name] for name in order), strict=True)]
    table = gx.read_samples(file(dialect.write(rows)))
    assert list(table.index) == samples
    assert list(table["Tumour type"]) == columns["Tumour type"]
    np.testing.assert_equal(table["score"].to_numpy(float), np.array(columns["score"], float))


@seeded
@given(st.lists(st.text("=+-@'1a,\" \t", min_size=1, max_size=5), min_size=1, unique=True))
def test_written_ids_are_escaped_and_read_back_the_same(file, texts):
    assume(all(text == text.strip() for text in texts))
    table = pd.DataFrame({"score": -0.5}, pd.Index(texts, name="sample"))
    written = format_csv(table)
    for cell, _ in csv.reader(io.StringIO(written)):
        assert cell[0] not in "=+-@" or cell in "+-" or cell[1:].isdigit()
    assert gx.read_samples(file(written.encode())).to_dict() == table.to_dict()


@pytest.mark.parametrize("label", ["≥65", "≤2cm", "ER−", "ER<1% & PR−", "±"])
def test_symbols_in_utf8_are_not_taken_for_windows_1252(label, file):
    rows = "".join(f"A{i},{label},0.13,3.01,female\n" for i in range(20))
    path = file(f"sample,class,s100b,ndka,sex\n{rows}".encode())
    assert set(gx.read_samples(path)["class"]) == {label}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["é", "Müller", "5 µg", "37 °C", "groß", "l’été"])
def test_accents_in_each_encoding(encoding, label, file):
    path = file(f"sample,class\r\nS1,{label}\r\nS2,other\r\n".encode(encoding))
    assert list(gx.read_samples(path)["class"]) == [label, "other"]


@pytest.mark.parametrize("values", [["2,5", "-3,25"], ["2.5", "-3.25"], ["2", "NA"]])
@pytest.mark.parametrize("prefix", ["gene ", "", "Results of March\ngene "])
def test_unquoted_separators_between_spaces_are_read_correctly_or_refused(values, prefix, file):
    gene_lists = [["K1", "K2"], ["K1", "a,b", "K2"], ["e;f", "g|h"], ["a,b", "c,d"], ["a,b"]]
    sample_lists = [["S1", "S2"], ["S1", "w;x"], ["m,t", "u,v"], ["m,t"]]
    for genes, samples in itertools.product(gene_lists, sample_lists):
        cells = np.resize(values, (len(genes), len(samples)))
        lines = [" ".join([gene, *row]) for gene, row in zip(genes, cells, strict=True)]
        path = file("\n".join([prefix + " ".join(samples), *lines]))
        # A refusal is allowed only if a second separator occurs in most of the lines.
        text_lines = [" ".join(samples), *lines]
        is_ambiguous = any(
            2 * sum(mark in line for line in text_lines) >= len(text_lines) for mark in ",;|"
        )
        with contextlib.suppress(gx.InputError) if is_ambiguous else contextlib.nullcontext():
            matrix = gx.read_expression(path)
            assert (list(matrix.index), list(matrix.columns)) == (samples, genes)
            expected = np.strings.replace(cells, ",", ".")
            expected = np.where(expected == "NA", "nan", expected).astype(float)
            np.testing.assert_equal(matrix.to_numpy().T, expected)


@pytest.mark.parametrize(
    "text", ["gene a,b / K1 2,5", "sample type / S1 II,left / S2 I,right", "lab x / a,b 1 / c,d 2"]
)
def test_a_table_at_spaces_and_at_commas_is_refused_with_a_remedy(text, file):
    with pytest.raises(gx.InputError, match=r"by spaces or by commas.*sep=,"):
        gx.read_samples(file(text))


@pytest.mark.parametrize(
    "text",
    [
        "Sample ID,titre / Mouse 1,5 / Mouse 2,7",
        "sep=, / ear tag,titre / Mouse 1,5 / Mouse 2,7",
        "ear tag,titre / Mouse A,5 / Mouse B,7",
        "tag,titre / Mouse A,5 / Mouse B,7",
    ],
)
def test_spaces_in_the_names_of_a_comma_separated_file_are_accepted(text, file):
    assert list(gx.read_samples(file(text))["titre"]) == [5, 7]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (" sample | K10 /  K2 | -37,19 /  K3 | 70,05 ", "K10"),
        (
            "March of 2020 / id|type / Sample no 0|a;b / Sample no 1|a;b / Sample no 2|-",
            "type",
        ),
    ],
)
def test_spaces_in_padding_and_ids_are_not_the_separator(text, column, file):
    assert list(gx.read_samples(file(text))) == [column]


@seeded
@given(
    fields=st.lists(st.text('a,; "\n\r', max_size=3), min_size=1, max_size=5),
    separator=st.sampled_from(", "),
    max_split=st.integers(0, 5),
)
def test_a_record_splits_into_the_fields_that_were_joined(fields, separator, max_split):
    record = join_fields(fields, separator)
    assert split_fields(record, separator) == fields
    assert count_fields(record, separator) == len(fields)
    remainder = [join_fields(fields[max_split:], separator)] if fields[max_split:] else []
    assert split_fields(record, separator, max_split) == fields[:max_split] + remainder
