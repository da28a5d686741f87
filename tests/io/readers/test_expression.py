import copy
import gzip
import pickle

import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from gxstats.io.attributes import get_gene_descriptions, get_notes
from gxstats.io.readers import values

TWO_BY_TWO = {"A": {"S1": 1.5, "S2": 2.0}, "B": {"S1": 3.0, "S2": 4.0}}


def get_note_codes(table):
    return [note.code for note in get_notes(table)]


def test_ids_stay_text(file):
    path = file("g,001,01,1E3,1-A / NA,1,,NA,NaN / nan,null,2,3,4 / MARCH1,5,6,7,8")
    matrix = gx.read_expression(path)
    assert list(matrix.index) == ["001", "01", "1E3", "1-A"]
    assert list(matrix.columns) == ["NA", "nan", "MARCH1"]
    nan = np.nan
    np.testing.assert_equal(matrix.to_numpy().T, [[1, nan, nan, nan], [nan, 2, 3, 4], [5, 6, 7, 8]])


def test_numbered_samples_below_a_header_that_is_one_field_short(file):
    assert list(gx.read_expression(file('"1" "2" / "A" 1 2 / "B" 3 4')).index) == ["1", "2"]


def test_genes_turned_into_dates_are_noted_and_not_merged(file):
    path = file("gene,S1 / 1-Mar,1 / 1-Mar,3 / 2-Sep,5")
    matrix = gx.read_expression(path)
    assert matrix.loc["S1"].to_dict() == {"1-Mar": 1, "1-Mar (2)": 3, "2-Sep": 5}
    assert get_note_codes(matrix) == ["genes_like_dates"]
    assert list(gx.read_expression(path, duplicates="keep")) == ["1-Mar", "1-Mar", "2-Sep"]


@pytest.mark.parametrize("date", ["01. Mrz", "Mär 01", "01-mars", "02-sept.", "01/set", "01-dic"])
def test_dates_in_other_languages_are_not_merged(file, date):
    matrix = gx.read_expression(file(f"gene;S1 / {date};1,5 / {date};3,5 / SET;5"))
    assert matrix.loc["S1"].tolist() == [1.5, 3.5, 5]
    assert get_note_codes(matrix) == ["genes_like_dates"]


def test_repeated_genes_are_averaged_with_a_note(file):
    path = file("gene,S1,S2,S3 / TP53,1,, / A,7,8,9 / TP53,2,5,")
    matrix = gx.read_expression(path)
    assert list(matrix) == ["TP53", "A"]
    np.testing.assert_equal(matrix["TP53"].to_numpy(), [1.5, 5, np.nan])
    assert get_note_codes(matrix) == ["genes_repeated"]
    assert list(gx.read_expression(path, duplicates="keep")) == ["TP53", "A", "TP53"]


@pytest.mark.parametrize(
    "content",
    [
        "S1,S2 / A,1.5,2 / B,3,4",
        '"S1" "S2" / "A" 1.5 2 / "B" 3 4',
        '"S1" "S2" / "A" 1,5 2 / "B" 3 4',
        "   S1   S2 / A  1.5   2 / B    3   4",
        "g,S1,S2 / A,1.5,2, / B,3,4,",
        "g,S1,S2,, / A,1.5,2,, / ,,,, / B,3,4,, / ,,,,",
        "g;S1;S2 / A;1,5;2 / B;3;4",
        'g,S1,S2 / A,"1,5",2 / B,3,4',
        "g|S1|S2 / A|1.5|2 / B|3|4",
        "sep=; / g;S1;S2 / A;1,5;2 / B;3;4",
        ' g , S1 , "S2" / A , 1.5 , 2 / "B" , 3 , 4 ',
        "Study 7, site A /  / g\tS1\tS2 / A\t1.5\t2 / B\t3\t4",
        "Study 7,, / ,, / g,S1,S2 / A,1.5,2 / B,3,4",
        "Exported:,2025-10-01 / g,S1,S2 / A,1.5,2 / B,3,4",
        "# made by a script, on Monday / #gene,S1,S2 / A,1.5,2 / B,3,4 / # end",
        ",tumour,tumour / gene,S1,S2 / A,1.5,2 / B,3,4",
        "gene,S1,S2 / ,log2,log2 / A,1.5,2 / B,3,4 / Total,4.5,6",
        ",gene,S1,S2 / ,A,1.5,2 / ,B,3,4",
        '"","gene","S1","S2" / "1","A",1.5,2 / "2","B",3,4',
        "No.,gene,S1,S2,baseMean / 1,A,1.5,2,1.75 / 2,B,3,4,3.5",
        "gene,S1,S2 / A,1.5,2 / B,3,4 /  / Values are on the log2 scale. / n=2",
        "Hybridization REF,S1,S2 / gene_id,count,count / Type,tumour,normal / A,1.5,2 / B,3,4",
        "S1,S2,gene / 1.5,2,A / 3,4,B",
        "gene,S1,S2,comment / A,1.5,2, / B,3,4,check",
        "gene,Entrez ID,Length,S1,S2 / A,7157,2500,1.5,2 / B,672,7000,3,4",
        "gene,S1,S2 / class,ALL,AML / A,1.5,2 / B,3,4",
        "gene,S1,S2 / A,1.5,2 / ,7,7 / B,3,4 / __no_feature,9,9",
        "gene,S1,S2 / A,15E-1,+2. / B,３,4",
        "sample,A,B / S1,1.5,3 / S2,2,4",
        "sample,Class,A,B,sex / S1,0,1.5,3,f / S2,1,2,4,m",
    ],
)
def test_common_matrix_layouts(content, file):
    assert gx.read_expression(file(content)).to_dict() == TWO_BY_TWO


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("g,S1,S1 / A,1,2", "same sample id more than once: 'S1'"),
        ("g,S1,S2 / A,1,2 / B,3", "2 fields in line 3"),
        ("g,S1,S2 / A,1,2 / B,3,4,5 / C,6 / D,7,8", "4 fields in line 3"),
        ("gene,S1,S2 / A,1,5,2,5 / B,3,5,4,5", "line 2"),
        ("gene,S1,S2 / A,1,5,2 / B,3,5,4", "4 fields in line 2"),
        (b"", "is empty"),
        (" / ,, / ", "is empty"),
        ("gene,S1,S2", "no rows"),
        (gzip.compress(b"g,S1\n" + b"A,1\n" * 50, mtime=0)[:-12], "cut off"),
        ("g;S1 / A;<0.01", r"'<0.01' is not a number, in column 'S1', line 2 .*'A'"),
        ("g,S1,S2 / A,1,2 / B,3,high / C,4,5", "'high' is not a number"),
        ("g,S1,S2 / A,1,#DIV/0! / B,3,#DIV/0!", "'#DIV/0!' is not a number"),
        ("g,S1,S2 / A,1,(2.5) / B,3,(0.5)", r"'\(2.5\)' is not a number"),
        ("g,S1,S2 / A,1,2 / B,1_0,3", "'1_0' is not a number"),
        ("TP53,1.5,2 / B,3,4", "values and not names"),
        ("S1,S2, / A,1,2 / B,3,4", "Column 3 .* no name"),
        ("S1,S2 / 1.5,2 / 3,4", "no column of ids"),
        ("gene / A / B", "only one column"),
        ('g,S1,S2 / A,1,2 / B,3,"4', "line 3 .* never closed"),
        ("g\tS1\tS2 / A\t1,234\t987", "decimals or thousands: '1,234'"),
        ("g;S1;S2 / A;1.234;987", "decimals or thousands: '1.234'"),
        ("g;S1;S2 / A;1.5;2,5", "decimals or thousands"),
        (b"g,S1\nA,1\nB,2\0\0\0\0\n", "NUL byte in line 3"),
        (bytes(range(128, 256)) * 4, "not text"),
    ],
)
def test_malformed_or_ambiguous_files_are_refused_with_the_cause(content, message, file):
    with pytest.raises(gx.InputError, match=message):
        gx.read_expression(file(content))


def test_the_decimal_mark_can_be_named(file):
    path = file("g\tS1\tS2 / A\t1,234\t987")
    assert list(gx.read_expression(path, decimal=",")["A"]) == [1.234, 987]
    assert list(gx.read_expression(path, decimal=".")["A"]) == [1234, 987]


def test_decimal_does_not_override_an_unambiguous_mark(file, workbook):
    for path in (file("g,S1,S2 / A,1.234,0.5"), workbook(Data=[["g", "S1"], ["A", 1.234]])):
        assert gx.read_expression(path, decimal=",").loc["S1", "A"] == 1.234
        assert gx.read_samples(path, decimal=",")["S1"].iloc[0] == 1.234


def test_numbers_as_gene_ids_beside_a_description(file):
    matrix = gx.read_expression(file("clone,about,S1 / 21652,catenin,1 / 25725,kinase,2"))
    assert matrix.to_dict() == {"21652": {"S1": 1}, "25725": {"S1": 2}}


def test_thousands_are_read_if_unambiguous(file):
    assert list(gx.read_expression(file('g,a,b / A,"1,234.5","2,000"'))["A"]) == [1234.5, 2000]
    assert list(gx.read_expression(file("g;a;b / A;1.234,5;−2,5"))["A"]) == [1234.5, -2.5]


def test_decimal_commas_in_a_later_block(file, monkeypatch):
    monkeypatch.setattr(values, "_CELLS_PER_BLOCK", 2)
    path = file("g\tS1\tS2 / A\t1\t2 / B\t3\t4 / C\t5,5\t6")
    assert list(gx.read_expression(path).loc["S1"]) == [1, 3, 5.5]
    with pytest.raises(gx.InputError):
        gx.read_expression(file("g\tS1\tS2 / A\t1.5\t2 / B\t3\t4 / C\t5,5\t6"))


def test_unusual_spellings_of_missing_are_noted(file):
    matrix = gx.read_expression(file("gene,S1,S2,S3 / A,1,.,n/a / B,2,3,4"))
    assert list(matrix["A"].isna()) == [False, True, True]
    assert get_note_codes(matrix) == ["read_as_missing"]


def test_descriptions_are_set_aside_and_kept(file):
    texts = ["5' end", "x", "3' end", "probe #2", '"open quote', 'a 2" tube', "last"]
    lines = [f"G{i}\t{text}\t{i}" for i, text in enumerate(texts)]
    matrix = gx.read_expression(file(" / ".join(["gene\tnote\tS1", *lines])))
    assert matrix.to_numpy().tolist() == [list(range(7))]
    assert list(get_gene_descriptions(matrix).values()) == texts
    assert get_note_codes(matrix) == ["columns_set_aside"]


def test_a_rarely_filled_description_is_not_a_sample(file):
    lines = [f"G{i},{'kinase' if i == 1 else ''},{i}" for i in range(300)]
    matrix = gx.read_expression(file(" / ".join(["gene,note,S1", *lines])))
    assert (list(matrix.index), get_gene_descriptions(matrix)) == (["S1"], {"G1": "kinase"})


def test_quoted_text_may_hold_separators_and_line_breaks(file):
    path = file('gene,description,S1 / "A,1","two / lines, ""quoted""",1 / B,b,2 / C,c,x')
    with pytest.raises(gx.InputError, match="line 5"):
        gx.read_expression(path)
    path.write_text(path.read_text().replace(",x", ",3"))
    assert get_gene_descriptions(gx.read_expression(path))["A,1"] == 'two\nlines, "quoted"'


class TestOrientation:
    SQUARE = ",a,b,c / x,1,2,3 / w,4,5,6 / z,7,8,9"

    def test_it_is_never_taken_from_the_shape(self, file):
        for content in (self.SQUARE, ",a / x,1 / w,2 / z,3", ",a,b,c / x,1,2,3"):
            matrix = gx.read_expression(file(content))
            assert (matrix.index[0], get_note_codes(matrix)) == ("a", ["orientation_assumed"])

    def test_it_can_be_declared(self, file):
        matrix = gx.read_expression(file(self.SQUARE), orientation="samples_in_rows")
        assert (matrix.loc["x", "c"], get_note_codes(matrix)) == (3, [])

    @pytest.mark.parametrize("hint", [{"samples": ["x", "w", "q"]}, {"genes": ["a", "c"]}])
    def test_it_follows_the_expected_ids_with_a_note(self, hint, file):
        matrix = gx.read_expression(file(self.SQUARE), **hint)
        assert (matrix.loc["x", "c"], get_note_codes(matrix)) == (3, ["orientation"])

    def test_numbers_on_both_axes_do_not_determine_it(self, file):
        path = file("gene,1,2 / 1,5,6 / 2,7,8 / 3,9,9")
        assert gx.read_expression(path, samples=["1", "2", "3"]).shape == (2, 3)

    def test_a_xena_hub_matrix_has_genes_below_the_word_sample(self, file):
        matrix = gx.read_expression(file("sample\tTCGA-01\tTCGA-02 / ARHGEF10L\t1\t2"))
        assert list(matrix.index) == ["TCGA-01", "TCGA-02"]


class TestSeveralFiles:
    def test_a_directory_or_a_list_is_matched_by_gene(self, file):
        first = file("A\t1 / B\t3 / __no_feature\t9", "counts/S1.htseq.counts")
        second = file(gzip.compress(b"B\t4\nA\t2\n"), "counts/S2_counts.txt.gz")
        file(b"\0\1", "counts/.DS_Store")
        expected = {"A": {"S1": 1, "S2": 2}, "B": {"S1": 3, "S2": 4}}
        assert gx.read_expression(first.parent).to_dict() == expected
        assert gx.read_expression([first, second]).to_dict() == expected

    def test_files_with_a_generic_name_take_that_of_their_directory(self, file):
        text = "Name\tLength\tEffectiveLength\tTPM\tNumReads / T1\t900\t750.5\t3.2\t12"
        matrix = gx.read_expression([file(text, f"{name}/quant.sf") for name in ("a", "b")])
        assert matrix.to_dict() == {"T1": {"a": 12, "b": 12}}

    def test_files_with_the_same_header_take_their_file_names(self, file):
        files = [file(f"gene,count / A,{n}", f"S{n}.csv") for n in (1, 2)]
        assert gx.read_expression(files).to_dict() == {"A": {"S1": 1, "S2": 2}}

    def test_other_genes_are_refused(self, file):
        with pytest.raises(gx.InputError, match="only one has 'B'"):
            gx.read_expression([file("A\t1 / B\t2", "a.txt"), file("A\t1", "b.txt")])

    def test_a_sample_given_twice_is_refused(self, file):
        with pytest.raises(gx.InputError, match="more than once"):
            gx.read_expression([file("A\t1 / B\t2")] * 2)


def test_invalid_paths_and_options(file, tmp_path):
    path = file("gene,S1 / A,1", "expression.csv")
    with pytest.raises(gx.InputError, match=r"Did you mean .*expression\.csv"):
        gx.read_expression(tmp_path / "expresion.csv")
    with pytest.raises(gx.InputError, match="not a DataFrame"):
        gx.read_expression(pd.DataFrame())
    with pytest.raises(gx.InputError, match="no files"):
        gx.read_expression([])
    for option in ("duplicates", "orientation", "decimal", "strand"):
        with pytest.raises(gx.InputError, match=option):
            gx.read_expression(path, **{option: "other"})


def test_notes_and_descriptions_propagate_without_being_copied(file):
    matrix = gx.read_expression(file("gene,description,S1 / A,kinase,1"))
    assert get_gene_descriptions(matrix.iloc[:1] * 2) is get_gene_descriptions(matrix)
    assert copy.deepcopy(matrix.attrs)["notes"] is matrix.attrs["notes"]
    assert pickle.loads(pickle.dumps(matrix)).attrs == matrix.attrs


@pytest.mark.parametrize(
    ("name", "row_values", "is_gene"),
    [
        ("SEX", ["7.25", "8.5", "6"], True),
        ("SEX", ["120", "0", "98"], True),
        ("SEX", ["1", "2", "NA"], False),
        ("SEX", ["0.0", "1.0", "1.0"], False),
        ("SEX", ["F", "M", "F"], False),
        ("age", ["61.5", "47.25", "70"], False),
    ],
)
@pytest.mark.parametrize("genes_in_rows", [True, False])
def test_a_symbol_that_is_also_a_clinical_name_is_a_gene_if_continuous(
    name, row_values, is_gene, genes_in_rows, file
):
    header = ["gene" if genes_in_rows else "sample", "S1", "S2", "S3"]
    rows = [header, ["TP53", "1.5", "2.5", "3.5"], [name, *row_values]]
    rows = rows if genes_in_rows else zip(*rows, strict=True)
    matrix = gx.read_expression(file(" / ".join(map(",".join, rows))))
    assert list(matrix) == (["TP53", name] if is_gene else ["TP53"])
    assert any(code.endswith("_set_aside") for code in get_note_codes(matrix)) != is_gene
    if is_gene:
        assert list(matrix[name]) == list(map(float, row_values))


def test_a_control_character_in_an_id_is_preserved(file):
    matrix = gx.read_expression(file('gene,S1 / A\x1fB,1 / "A,B",2'))
    assert matrix.loc["S1"].to_dict() == {"A\x1fB": 1, "A,B": 2}
