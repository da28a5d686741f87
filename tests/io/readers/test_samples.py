import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from gxstats.core.columns import as_numbers
from gxstats.io.attributes import get_notes


def get_note_codes(table):
    return [note.code for note in get_notes(table)]


def test_ids_and_labels_stay_text(file):
    table = gx.read_samples(
        file("sample,response,patient,lot / 001,None,1E3,007 / 01,NA,2,8 / 1E3,null,3,9 / NA,,4,9")
    )
    assert list(table.index) == ["001", "01", "1E3", "NA"]
    assert list(table["response"].fillna("missing")) == ["None", *["missing"] * 3]
    assert (table["patient"].iloc[0], table["lot"].iloc[0]) == ("1E3", "007")


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("class,score / case,0.5 / control,0.2", None),
        ("score,class / 0.5,case / 0.2,control", None),
        ("marker,truth / 12,1 / 7,0 / 9,1", None),
        ("copy number,truth / 12,1 / 7,0 / 9,1", None),
        ("# of nodes,Class: / 1,case / 2,control", None),
        ("Class:,Score: / case,1 / control,2", None),
        ("class,score / ,NA / case,1 / control,2", None),
        ("marker,truth / <0.1,1 / 7.5,0 / 9,1", None),
        ("histology,marker / adeno,1 / squamous,2 / adeno,3", None),
        ("sample,marker / tumour,1 / normal,2 / tumour,3 / normal,4", None),
        ("age,Sample ID / 50,b / 60,a", ["b", "a"]),
        ("PATIENT_ID,SAMPLE_ID / p,s1 / q,s2", ["s1", "s2"]),
        ("Patient,class / 7,case / 9,control", ["7", "9"]),
        ("tube,class / T1,case / T2,control", ["T1", "T2"]),
        ("tube,class / 01,case / 02,control", ["01", "02"]),
        ("class,Lab No. / case,17 / control,12", ["17", "12"]),
        ('"","class" / "x","case" / "w","control"', ["x", "w"]),
        ('"class" / "x" "case" / "w" "control"', ["x", "w"]),
        ('"sample" "class" / "1" "x" "case" / "2" "w" "control"', ["x", "w"]),
        (",patient,class / 0,x,case / 1,w,control", ["x", "w"]),
    ],
)
def test_the_id_column_is_found_and_no_other_is_lost(content, ids, file):
    table = gx.read_samples(file(content))
    if ids is None:
        assert list(table.index) == list(range(1, content.count(" / ") + 1))
        assert list(table) == content.split(" / ")[0].split(",")
    else:
        assert (list(table.index), table.shape[1]) == (ids, 1)


def test_the_id_column_can_be_named_or_disabled(file):
    path = file("sample,Tube / a,7 / a,8")
    assert list(gx.read_samples(path, id="tube").index) == ["7", "8"]
    assert list(gx.read_samples(path, id=False)) == ["sample", "Tube"]
    with pytest.raises(gx.InputError, match="Did you mean 'Tube'"):
        gx.read_samples(path, id="tub")


def test_a_repeated_patient_is_not_an_id_but_is_noted(file):
    table = gx.read_samples(file("patient,score / p,1 / p,2 / q,3"))
    assert (list(table), get_note_codes(table)) == (["patient", "score"], ["ids_repeated"])


@pytest.mark.parametrize(
    "content",
    [
        "Results /  / class,score / case,1.5 / control,2",
        "Results / class,score / case,1.5 / control,2",
        "Study,ABC / Patients,2 /  / class,score / case,1.5 / control,2",
        "Study 7, site A /  / class,score / case,1.5 / control,2",
        "Details,Values / class,score / case,1.5 / control,2",
        "class,score /  / case,1.5 /  / control,2",
        "class;score / case;1,5 / control;2 / Mean;1,75",
        "```csv / class,score / case,1.5 / control,2 / ```",
        "class,score / ,ng/ml / case,1.5 / control,2",
        "class ,\u00a0score / case\u00a0, 1.5 / control,2.0 / \x1a",
        "class,score,score / case,1.5,1.5 / control,2,2",
    ],
)
def test_common_layouts_of_narrow_tables(content, file):
    table = gx.read_samples(file(content))
    assert table.to_dict("list") == {"class": ["case", "control"], "score": [1.5, 2]}


def test_a_table_of_text_below_a_title(file):
    table = gx.read_samples(file("Labels of the first cohort / sample,class / a,x / b,w"))
    assert table.to_dict() == {"class": {"a": "x", "b": "w"}}
    assert "'Labels of the first cohort'" in get_notes(table)[0].message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sample,class / S1,a / S2,b / S2,b", "more than once: 'S2'"),
        ("sample,class / S1,a / ,b", "no id, in line 3"),
        ("sample,a,a / S1,1,2", "two columns called 'a'"),
        ("sample,class,score / S1,a,0,5 / S2,a,0,7 / S3,b,1,5", "4 fields in line 2"),
        ("class,score / a,0,5 / a,0,7 / b,1,5", "3 fields in line 2"),
        ("S1,case,0.5 / S2,control,0.7", "values and not names"),
        ("case,0.5 / control,0.7", "values and not names"),
        ("score / 1,5 / 2,5", "2 fields in line 2"),
        ("sample,class", "no rows"),
        ("sample;a;b / S1;0,5;1.234 / S2;1,5;987", "decimals or thousands"),
    ],
)
def test_malformed_tables_are_refused_with_the_cause(content, message, file):
    with pytest.raises(gx.InputError, match=message):
        gx.read_samples(file(content))


def test_scores_keep_every_digit(file):
    scores = [1.0, 1 + 2**-52, 0.1 + 0.2, 1.2345678901234567e-20, -np.inf]
    for separator, mark in (",.", ";,"):
        lines = [f"x{separator}{repr(score).replace('.', mark)}" for score in scores]
        path = file(" / ".join([f"class{separator}score", *lines]))
        assert list(gx.read_samples(path)["score"]) == scores


@pytest.mark.parametrize("cell", ["<0,01", "ND", "#DIV/0!", "1_0"])
def test_text_among_numbers_never_becomes_missing(cell, file):
    table = gx.read_samples(file(f"sample;score / a;1,5 / b;2,5 / c;{cell} / d;3"))
    with pytest.raises(gx.InputError, match=f"sample c has '{cell}'"):
        as_numbers("score", table["score"])


def test_a_malformed_first_row_is_not_taken_for_a_header(file):
    table = gx.read_samples(file("class,score / case,high / control,2 / case,3"))
    assert list(table["score"]) == ["high", "2", "3"]


def test_a_dash_is_missing_among_measurements_only(file):
    table = gx.read_samples(file("sample,er,stain,level / a,+,-,- / b,-,2,0.4 / c,-,3,."))
    assert (list(table["er"]), list(table["stain"])) == (["+", "-", "-"], ["-", "2", "3"])
    assert (list(table["level"].isna()), get_note_codes(table)) == (
        [True, False, True],
        ["read_as_missing"],
    )


def test_one_column_determines_the_decimal_mark_of_another(file):
    table = gx.read_samples(file("sample\ta\tb / S1\t0,5\t7,125 / S2\t1,5\t8"))
    assert list(table["b"]) == [7.125, 8]


def test_an_ambiguous_column_stays_text_and_the_others_are_parsed(file):
    table = gx.read_samples(file('sample,age,cost / S1,50,"1,234" / S2,60,987'))
    assert (list(table["age"]), get_note_codes(table)) == ([50, 60], ["numbers_unclear"])
    with pytest.raises(gx.InputError, match="1,234"):
        as_numbers("cost", table["cost"])


def test_booleans(file):
    table = gx.read_samples(file("sample,a,b / S1,TRUE,true / S2,False,NA"))
    assert list(table["a"]) == [True, False]
    assert list(table["b"]) == [True, pd.NA]


def test_labels_are_unicode_normalized(file):
    table = gx.read_samples(file("sample,class / S1,re\u0301ponse / S2,r\u00e9ponse"))
    assert set(table["class"]) == {"r\u00e9ponse"}


def test_a_last_row_that_starts_with_a_hash_is_kept(file):
    assert len(gx.read_samples(file("score,class, / 1,case, / #N/A,control,"))) == 2
    assert list(gx.read_samples(file("sample,class / #1,a / #2,b")).index) == ["#1", "#2"]


def test_average_as_a_label_is_not_a_footer(file):
    table = gx.read_samples(file("risk,score / average,1 / high,2 / average,3"))
    assert len(table) == 3


@pytest.mark.parametrize("spelling", ["#NV", "#N/B", "#N/D"])
def test_a_localized_excel_na_is_missing(file, spelling):
    table = gx.read_samples(file(f"class;score / {spelling};1,5 / case;{spelling} / control;2,5"))
    assert table.isna().to_numpy().tolist() == [[True, False], [False, True], [False, False]]
    assert table["score"].sum() == 4
