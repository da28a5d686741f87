import pytest
from click.testing import CliRunner

import gxstats as gx
from gxstats.cli.main import main


def test_inspection_of_a_matrix(file):
    inspection = gx.inspect(
        file("gene,note,S1,S2 / A,x,250.5, / A,y,-inf, / B,,3, / __ambiguous,,1,1")
    )
    assert dict(inspection.tidy()[["term", "estimate"]].to_numpy()) == {
        "samples": 2,
        "genes": 3,
        "missing_values": 3,
        "infinite_values": 1,
        "samples_without_values": 1,
        "repeated_gene_ids": 1,
        "gene_descriptions": 1,
    }
    assert (inspection.columns_set_aside, inspection.rows_set_aside) == (
        ("note",),
        ("__ambiguous",),
    )
    assert "scale: not logged, with negative values" in inspection.summary()


def test_inspection_of_a_sample_table(file):
    rows = "sample,class,score / a,x,1 / b,X,2 / c,w,<1 / d,,4 / e,x,5 / f,x,6 / g,x,7"
    assert gx.inspect(file(rows)).sample_columns == {
        "class": "'x' (5), 'w' (1); 1 missing",
        "score": "text, because of '<1' among numbers",
    }


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("gene,S1 / A,1", "expression"),
        (",S1,S2 / A,1,2", "expression"),
        ("sample,A,B / S1,1,2", "expression"),
        ("sample,outcome,marker / S1,1,2", "samples"),
        ("tube,histology,marker / T1,adeno,2", "samples"),
        ("class,marker / case,2 / control,1", "samples"),
    ],
)
def test_the_kind_of_file(content, kind, file):
    assert gx.inspect(file(content)).kind == kind


def test_inspect_command(file):
    path = file("sample;A;B / S1;1,5;2")
    result = CliRunner().invoke(main, ["inspect", str(path), "--kind", "samples"])
    assert result.exit_code == 0
    assert "separated by semicolons" in result.output
    assert "- A: 1.5 (1)" in result.output
    failure = CliRunner().invoke(main, ["inspect", str(file("gene,S1,S2 / A,1,2 / B,3"))])
    assert (failure.exit_code, "line 3" in failure.output) == (2, True)
