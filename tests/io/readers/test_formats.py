"""Small files of each format, written for these tests."""

import datetime
import gzip
import random

import pytest

import gxstats as gx
from gxstats.io.attributes import get_gene_descriptions, get_notes

GEO = """!Series_title "A study"
!Sample_title "first" "second"
!Sample_characteristics_ch1 "grade:~2" "stage:~IV"
!Sample_characteristics_ch1 "class:~case" "class:~control"
!series_matrix_table_begin
"ID_REF" "S1" "S2"
"A" 1 2
"B" 3 4
!series_matrix_table_end"""
MATRICES = {
    "geo_series_matrix": GEO,
    "gct_1.2": "#1.2\n2 2\nName Description S1 S2\nA 17 1 2\nB 18 3 4",
    "gct_1.3": "#1.3\n2 2 1 2\nid rank S1 S2\nclass na case control\ndose na 5 -666\n"
    "A 1 1 2\nB 2 3 4",
    "res": "Description Accession S1  S2 \n one  two\n2\nkinase A 1 P 2 A\nligase B 3 M 4 P",
    "featurecounts": '#~Program:featureCounts;~Command:"featureCounts"\n'
    "Geneid Chr Start End Strand Length S1 S2\nA 1 10 19 + 10 1 2\nB 2 5 9 - 5 3 4",
    "cbioportal_expression": "Hugo_Symbol Entrez_Gene_Id S1 S2\nA 11 1 2\nB 12 3 4",
    "xena_browser_download": "sample samples A B\nS1 S1 1 3\nS2 S2 2 4",
    "r_write_table": '"S1" "S2"\n"A" 1 2\n"B" 3 4',
}
ONE_SAMPLE = {
    "htseq": "A 1\nB 3\n__no_feature 7\n__ambiguous 0",
    "star_reads_per_gene": "N_unmapped 9 9 9\nN_noFeature 7 8 6\nA 1 0 1\nB 3 1 2",
    "quantification": "target_id length eff_length est_counts tpm\nA 90 80 1 0.5\nB 70 60 3 1.5",
}
LABELS = {
    "cls": "3~2~1\n#~ALL~AML\n1~0~1~",
    "cbioportal_clinical": "#Patient Status\n#STRING STRING\n#1 1\nPATIENT_ID OS_STATUS\n"
    "P1 1:DECEASED\nP2 [Not~Available]",
}
ALL_FORMATS = MATRICES | ONE_SAMPLE | LABELS


def encode_with_tabs(text):
    """Encode a fixture, replacing each space with a tab and each ~ with a space."""
    return (text.replace(" ", "\t").replace("~", " ") + "\n").encode()


@pytest.mark.parametrize("name", ALL_FORMATS)
def test_the_format_is_detected_from_the_content(name, file):
    assert gx.inspect(file(encode_with_tabs(ALL_FORMATS[name]))).format == name


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize("resaved", [False, True])
def test_matrices(name, resaved, file):
    content = encode_with_tabs(MATRICES[name])
    if resaved:  # by a spreadsheet, which pads the lines
        lines = content.splitlines()
        width = max(line.count(b"\t") for line in lines)
        padded = [line + b"\t" * (width - line.count(b"\t")) for line in lines]
        content = b"\r\n".join(lines if name == "r_write_table" else padded).replace(b"\t", b",")
    matrix = gx.read_expression(file(content))
    assert matrix.to_dict() == {"A": {"S1": 1, "S2": 2}, "B": {"S1": 3, "S2": 4}}


@pytest.mark.parametrize("name", ONE_SAMPLE)
def test_one_sample_is_named_for_its_file(name, file):
    matrix = gx.read_expression(file(encode_with_tabs(ONE_SAMPLE[name]), "S1_ReadsPerGene.out.tab"))
    assert matrix.to_dict() == {"A": {"S1": 1}, "B": {"S1": 3}}


def test_star_counts_of_either_strand(file):
    gdc = "#~gene-model\ngene_id gene_name unstranded stranded_first stranded_second tpm\n"
    gdc += "N_unmapped  9 9 9 \nA alpha 1 0 1 0.5\nB beta 3 1 2 1.5"
    for content in (ONE_SAMPLE["star_reads_per_gene"], gdc):
        path = file(encode_with_tabs(content))
        assert gx.read_expression(path, strand="forward").to_numpy().tolist() == [[0, 1]]
        assert gx.read_expression(path, strand="reverse").to_numpy().tolist() == [[1, 2]]


def test_res_descriptions(file):
    matrix = gx.read_expression(file(encode_with_tabs(MATRICES["res"])))
    assert get_gene_descriptions(matrix) == {"A": "kinase", "B": "ligase"}


def test_a_cbioportal_gene_without_a_symbol_uses_its_entrez_id(file):
    path = file(encode_with_tabs(MATRICES["cbioportal_expression"].replace("\nB", "\n")))
    assert list(gx.read_expression(path)) == ["A", "12"]


def test_geo_characteristics_use_the_key_in_each_cell(file):
    assert gx.read_samples(file(encode_with_tabs(GEO))).astype(object).fillna("none").to_dict(
        "index"
    ) == {
        "S1": {"title": "first", "grade": 2, "stage": "none", "class": "case"},
        "S2": {"title": "second", "grade": "none", "stage": "IV", "class": "control"},
    }


def test_gct_column_annotations_are_a_sample_table(file):
    table = gx.read_samples(file(encode_with_tabs(MATRICES["gct_1.3"])))
    assert table.fillna(0).to_dict("list") == {"class": ["case", "control"], "dose": [5, 0]}
    with pytest.raises(gx.InputError, match="says nothing about its samples"):
        gx.read_samples(file(encode_with_tabs(MATRICES["gct_1.2"])))


@pytest.mark.parametrize("labels", ["0 1", "ALL AML", "1 2", "lymphoid myeloid"])
def test_cls_labels_take_the_ids_of_the_matrix(labels, file):
    matrix = file(encode_with_tabs(MATRICES["gct_1.2"]), "data.gct")
    table = gx.read_samples(file(f"2 2 1 / # ALL AML / {labels}"), expression=matrix)
    assert table.to_dict() == {"class": {"S1": "ALL", "S2": "AML"}}
    with pytest.raises(gx.InputError, match=r"3 labels, but .* 2 samples"):
        gx.read_samples(file(encode_with_tabs(LABELS["cls"])), expression=matrix)


def test_cls_codes_that_two_conventions_read_differently_are_noted(file):
    table = gx.read_samples(file(encode_with_tabs(LABELS["cls"])))
    assert list(table["class"]) == ["AML", "ALL", "AML"]
    assert [note.code for note in get_notes(table)] == ["class_codes"]


@pytest.mark.parametrize("name", ["geo_series_matrix", "gct_1.2", "gct_1.3", "res"])
def test_a_format_that_states_its_end_detects_a_missing_line(name, file):
    with pytest.raises(gx.InputError, match="cut off"):
        gx.read_expression(file(encode_with_tabs(MATRICES[name].rpartition("\n")[0])))


class TestWorkbooks:
    MATRIX = (["gene", "001", 2], ["A", 1.5, 2], [datetime.date(2020, 3, 1), "3", None])
    SAMPLES = (["Title"], [], [None, "sample", "ok"], [None, "001", True], [None, 2, False])

    def test_sheets_by_name_or_number(self, workbook):
        path = workbook(Values=self.MATRIX, Clinical=self.SAMPLES)
        matrix = gx.read_expression(path, sheet=1)
        assert matrix.fillna(0).to_dict("index") == {
            "001": {"A": 1.5, "2020-03-01": 3},
            "2": {"A": 2, "2020-03-01": 0},
        }
        assert [note.code for note in get_notes(matrix)] == ["genes_like_dates"]
        assert gx.read_samples(path, sheet="clinical")["ok"].to_dict() == {"001": True, "2": False}

    def test_the_sheet_is_not_guessed_among_several_tables(self, workbook):
        path = workbook(Train=self.SAMPLES, Test=self.SAMPLES)
        with pytest.raises(gx.InputError, match=r"'Train', 'Test'\. Choose one"):
            gx.read_samples(path)
        with pytest.raises(gx.InputError, match="Did you mean 'Test'"):
            gx.read_samples(path, sheet="tests")

    def test_notes_and_empty_sheets_are_skipped(self, workbook):
        path = workbook(Notes=[["Read me"], ["Second line"]], Data=self.SAMPLES, Empty=[])
        assert len(gx.read_samples(path)) == 2

    @pytest.mark.parametrize("cell", ["#DIV/0!", "=1+1"])
    def test_cells_without_a_value_are_noted(self, cell, workbook):
        table = gx.read_samples(workbook(Data=[["sample", "score"], ["a", 1], ["b", cell]]))
        assert [note.code for note in get_notes(table)] == ["spreadsheet_errors"]


def corrupt_content(content, rng):
    start = rng.randrange(len(content))
    end = start + rng.choice([1, 1, 2, 10])
    replacement = rng.choice(
        [b"", b"\n", b"\t", b'"', b",", b"#", b"\xff", b"\0", b"9", b"\n\n", b" "]
    )
    return rng.choice(
        [content[:start], content[start:], *[content[:start] + replacement + content[end:]] * 3]
    )


@pytest.mark.parametrize("name", [*ALL_FORMATS, "gzip", "workbook", "csv"])
def test_damaged_files_raise_only_input_errors(name, file, workbook):
    content = {
        "gzip": lambda: gzip.compress(encode_with_tabs(GEO), mtime=0),
        "workbook": lambda: workbook(Data=TestWorkbooks.MATRIX).read_bytes(),
        "csv": lambda: b'Title\n\nsample;class;"score"\nS1;"a;b";1,5\nS2;c;2\nTotal;;3,5\n',
    }.get(name, lambda: encode_with_tabs(ALL_FORMATS[name]))()
    rng, error_count = random.Random(name), 0
    for _ in range(40):
        path = file(corrupt_content(content, rng))
        for read in (gx.read_expression, gx.read_samples, gx.inspect):
            try:
                read(path)
            except gx.InputError:
                error_count += 1
    assert error_count
