"""Declared scales, repeated genes, missing results, input limits and clinical codes."""

import bz2
import gzip
import lzma
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from gxstats.core.alignment import align_with_outcome
from gxstats.io import limits
from gxstats.io.attributes import get_declared_scale, get_merged_genes
from tests.study.studies import read_results, run_cli

QUANTIFIER_OUTPUT = {
    "salmon": "Name\tLength\tEffectiveLength\tTPM\tNumReads\n"
    "A\t9\t8\t1.5\t700.25\nB\t9\t8\t2\t3.5\n",
    "kallisto": "target_id\tlength\teff_length\test_counts\ttpm\n"
    "A\t9\t8\t700.25\t1\nB\t9\t8\t3.5\t2\n",
    "rsem": "gene_id\ttranscript_id(s)\tlength\teffective_length\texpected_count\tTPM\tFPKM\n"
    "A\tt1\t9\t8\t700.25\t1\t1\nB\tt2\t9\t8\t3.5\t2\t2\n",
    "piscem": "target_name\tlen\teeln\ttpm\tecount\nA\t9\t8\t1.5\t700.25\nB\t9\t8\t2\t3.5\n",
    "express": "bundle_id\ttarget_id\tlength\teff_length\test_counts\tfpkm\ttpm\n"
    "1\tA\t9\t8\t700.25\t1\t1\n1\tB\t9\t8\t3.5\t2\t2\n",
    "htseq": "A\t700\nB\t3\n__no_feature\t5\n",
    "star": "N_unmapped\t1\t1\t1\nA\t700\t1\t6\nB\t3\t1\t2\n",
}


def write_file(directory, text, name="table.csv"):
    (directory / name).write_text(text)
    return directory / name


@pytest.mark.parametrize("quantifier", QUANTIFIER_OUTPUT)
def test_9_1_declared_scale_survives_selection_and_alignment(tmp_path, quantifier):
    for sample in ("s1", "s2", "s3"):
        write_file(tmp_path, QUANTIFIER_OUTPUT[quantifier], f"{sample}.txt")
    matrix = gx.read_expression(tmp_path)
    assert matrix.astype(int).to_numpy().tolist() == [[700, 3]] * 3
    assert matrix.columns.tolist() == ["A", "B"]
    assert gx.inspect(tmp_path).scale == "counts"
    outcome = pd.Series([1, 0, None], index=["s3", "s1", "s2"])
    aligned = align_with_outcome(outcome, {"X": matrix}, positive=1, tables=["X"]).columns["X"]
    derived = (matrix, matrix[["B"]], matrix.loc[["s2"]], matrix.T, aligned)
    assert [get_declared_scale(table) for table in derived] == ["counts"] * 5


@pytest.mark.parametrize(
    ("first_row", "second_row", "expected"),
    [
        ("800,601", "0,0", [800, 601]),
        ("800,601", "10,20", [810, 621]),
        ("8,6", "0,1", [8, 7]),
        ("800.5,601.25", "0,2", [800.5, 603.25]),
        ("800,601", "NA,NA", [800, 601]),
        ("NA,601", "0,1", [np.nan, 602]),
        ("8.5,6.5", "0,7.5", [4.25, 7]),  # logarithms
        ("22,30", "24,32", [23, 31]),  # Ct values
        ("800.5,601.5", "100.5,200.5", [450.5, 401]),  # array intensities
        ("800,601", "-20,1", [390, 301]),
    ],
)
def test_9_9_counts_of_a_repeated_gene_are_summed(tmp_path, first_row, second_row, expected):
    path = write_file(tmp_path, f"gene,S1,S2\nCD99,{first_row}\nTP53,21,25\nCD99,{second_row}\n")
    matrix = gx.read_expression(path)
    np.testing.assert_equal(matrix["CD99"].tolist(), expected)
    assert get_merged_genes(matrix) == {"CD99": 2}
    assert get_declared_scale(matrix) is None


@pytest.mark.parametrize(
    "text",
    [
        "Gene ID\tGene Name\tStart\tCoverage\tFPKM\tTPM\nA\ta\t9\t1\t2\t7.5\nA\ta\t99\t1\t2\t1\n",
        "tracking_id\tlength\tFPKM\tFPKM_conf_lo\tFPKM_conf_hi\nA\t-\t8.5\t1\t9\n",
        "t_id\tchr\tt_name\tnum_exons\tcov\tFPKM\n1\tX\tA\t3\t2\t8.5\n",
    ],
    ids=["stringtie", "cufflinks", "ballgown"],
)
def test_9_1_a_quantifier_without_counts_declares_unlogged_values(tmp_path, text):
    matrix = gx.read_expression(write_file(tmp_path, text, "s1.tsv"))
    assert matrix.to_dict() == {"A": {"s1": 8.5}}
    assert get_declared_scale(matrix) == "unlogged"


@pytest.mark.parametrize(
    "text",
    [
        "Biopsies of Smith\n\ngene,S1,S2\nA,1,2\nB,3,4\n",
        "gene,S1,S2,Smith\nA,1,2,failed\nB,3,4,failed\n",
        "N_unmapped\t1\t1\t1\nA\t7\t1\t6\nB\t?\t1\t2\n",
    ],
)
def test_12_2_reader_notes_have_a_version_without_ids(tmp_path, text):
    path = write_file(tmp_path, text, "Smith.txt" if text.startswith("N_") else "matrix.csv")
    notes = gx.read_expression(path).attrs["notes"]
    assert any("Smith" in note.message for note in notes)
    assert not any("Smith" in note.redact().message for note in notes)


@pytest.mark.parametrize("paired", [True, False])
def test_12_2_comparison_notes_have_a_version_without_ids(paired):
    truth = pd.Series([0, 1] * 5).rename(index="Smith{}".format)
    curves = [gx.roc(y, np.arange(len(y))) for y in (truth, truth[:-1])]
    notes = gx.compare(*curves, paired=paired).notes
    assert any("Smith" in note.message for note in notes)
    assert not any("Smith" in note.redact().message for note in notes)


def get_rates(result):
    return result["sensitivity"].estimate, result["specificity"].estimate


def run_validate(directory, table, *options):
    table.to_csv(directory / "table.csv", index_label="sample")
    arguments = ("--outcome", "y", "--score", "score", "-o", directory / "output")
    return run_cli("validate", directory / "table.csv", *arguments, *options)


def read_estimates(directory):
    rows = read_results(directory / "output")["tables"]["performance"]
    return {row["term"]: row["estimate"] for row in rows}


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA, "failed"])
def test_11_7_a_missing_score_is_a_no_call(missing):
    truth, score = [1] * 10 + [0] * 10, [9] * 5 + [missing] * 5 + [1] * 10
    options = (
        {"threshold": 5, "no_call": "Failed"} if isinstance(missing, str) else {"threshold": 5}
    )
    result = gx.accuracy(truth, score, **options)
    assert get_rates(result) == get_rates(gx.validate(truth, score, **options)) == (0.5, 1)
    assert result["no_call_rate"].estimate == 0.25
    assert get_rates(gx.accuracy(truth, score, **options, no_calls="excluded")) == (1, 1)


def test_11_7_scores_calls_and_comparisons_follow_one_rule():
    truth, score = [1, 1, 0, 0, 0, 0], [1, None, 9, 9, 9, None]
    calls = [1, None, 0, 0, 0, None]
    from_scores = gx.accuracy(truth, score, threshold=5, direction="lower")
    assert get_rates(from_scores) == get_rates(gx.accuracy(truth, calls)) == (0.5, 0.75)
    assert gx.agreement(calls, truth)["ppa"].estimate == 0.5
    comparison = gx.compare(from_scores, gx.accuracy(truth, truth), paired=True)
    assert abs(comparison["sensitivity_difference"].estimate) == 0.5


@pytest.mark.parametrize("reader", [gx.read_expression, gx.read_samples])
def test_12_6_a_gzip_of_54_million_lines_is_refused_before_it_is_split(tmp_path, reader):
    path = tmp_path / "table.csv.gz"
    path.write_bytes(gzip.compress(b"A,1\n" * 1_000_000) * 54)
    tracemalloc.start()
    with pytest.raises(gx.InputError, match="more than 50,000,000 lines"):
        reader(path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2**28


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize(
    ("limit", "content", "unit"),
    [
        ("MAX_LINES", b"A,1\n", "lines"),
        ("MAX_LINES", b"A,1\r", "lines"),
        ("MAX_COLUMNS", b"1\t", "columns"),
        ("MAX_CELLS", b"A,1,2\n", "cells"),
    ],
)
def test_12_6_limits_apply_before_decoding(tmp_path, monkeypatch, compress, limit, content, unit):
    monkeypatch.setattr(limits, limit, 100)
    path = tmp_path / "table"
    path.write_bytes(compress(content * 200 + b"\x81\0"))  # not decodable
    with pytest.raises(gx.InputError, match=f"more than 100 {unit}"):
        gx.read_expression(path)
    result = run_cli("inspect", path)
    assert result.exit_code == 2
    assert f"more than 100 {unit}" in result.output


def create_follow_up(event_name, codes):
    columns = {"y": [0, 1] * 5, "score": np.arange(10.0), "time": np.arange(1.0, 11)}
    return pd.DataFrame(columns | {event_name: codes})


CENSORING_FLAGS = [0, 0, 0, 1, 0, 0, 1, 0, 1, 1]


@pytest.mark.parametrize("name", ["CNSR", "os_censored", "PFSCens", "is alive", "Censoring"])
def test_13_1_a_censoring_flag_needs_event_value(tmp_path, name):
    table = create_follow_up(name, CENSORING_FLAGS)
    for analyze in (
        lambda: gx.kaplan_meier("time", name, data=table),
        lambda: gx.kaplan_meier(table["time"], table[name].astype(bool)),
        lambda: gx.survival("time", name, "y", data=table),
        lambda: gx.cox("time", name, "score", data=table),
        lambda: gx.concordance("time", name, "score", data=table),
    ):
        with pytest.raises(gx.InputError, match=r"censoring flag.*event_value="):
            analyze()
    result = run_validate(tmp_path, table, "--threshold", 4, "--time", "time", "--event", name)
    assert result.exit_code == 2
    assert "--event-value" in result.output


@pytest.mark.parametrize(
    ("name", "codes", "event_value"),
    [
        ("CNSR", CENSORING_FLAGS, 0),
        ("CNSR", [0, 0, 0, 1, 0, 0, 2, 0, 3, 1], 0),
        (
            "status",
            ["dead"] * 3 + ["lost", "dead", "dead", "alive", "dead", "alive", "lost"],
            "Dead",
        ),
        ("consensus_event", [1 - flag for flag in CENSORING_FLAGS], None),
    ],
)
def test_13_1_every_code_but_the_event_is_censoring(name, codes, event_value):
    table = create_follow_up(name, codes)
    curve = gx.kaplan_meier("time", name, data=table, event_value=event_value, times=[6])
    assert curve["survival"].estimate == pytest.approx(7 / 10 * 4 / 6)
    has_note = any(note.code == "several_censoring_codes" for note in curve.notes)
    assert has_note == (len(set(codes)) > 2)


@pytest.mark.parametrize("status_without_time", [0, 1])
def test_13_2_a_time_column_for_one_status_is_refused(tmp_path, status_without_time):
    table = create_follow_up("dead", CENSORING_FLAGS)
    table["time"] = table["time"].mask(table["dead"] == status_without_time)
    arms = [0, 0, 1, 1, 0, 0, 1, 1, 0, 1]
    for analyze in (
        lambda: gx.kaplan_meier("time", "dead", data=table),
        lambda: gx.cox("time", "dead", "score", data=table),
        lambda: gx.treatment_interaction(arms, "y", time="time", event="dead", data=table),
    ):
        with pytest.raises(gx.InputError, match="time is missing for all the patients"):
            analyze()
    result = run_validate(tmp_path, table, "--threshold", 4, "--time", "time", "--event", "dead")
    assert result.exit_code == 2
    assert "days_to_last_follow_up" in result.output


def test_13_2_only_missingness_that_follows_the_status_is_refused():
    event, time = np.arange(100) % 2, np.arange(1.0, 101)
    with pytest.raises(gx.InputError, match="missing for 45 of the patients"):
        gx.kaplan_meier(np.where((event == 0) & (time > 10), np.nan, time), event)
    curve = gx.kaplan_meier(np.where(time > 30, np.nan, time), event)
    assert "Left out 70 samples" in curve.notes[0].message


CT_CLASSES = [1, 1, 1, 1, 0, 0, 0, 0]


def create_ct_values(non_detect):
    return [22, 25, 31, non_detect, non_detect, non_detect, 37, 33]


@pytest.mark.parametrize(
    "spelling", ["Undetermined", "No Ct", "no Cq ", "Not detected", "ND", ">40"]
)
def test_13_3_a_non_detect_is_a_negative_result(tmp_path, spelling):
    rows = zip(CT_CLASSES, create_ct_values(spelling), strict=True)
    text = "".join(f"S{i};{y};{ct}{',5' * isinstance(ct, int)}\n" for i, (y, ct) in enumerate(rows))
    table = gx.read_samples(write_file(tmp_path, f"sample;y;ct\n{text}"))
    inputs = {"data": table, "direction": "lower"}
    result = gx.accuracy("y", "ct", threshold=35, **inputs)
    assert get_rates(result) == (0.75, 0.75)
    assert "non_detects" in [note.code for note in result.notes]
    assert get_rates(gx.accuracy("y", "ct", threshold=45, **inputs)) == (0.75, 0.5)
    # Three cases precede all four controls, and the fourth ties with two.
    assert gx.roc("y", "ct", **inputs).auc == 13 / 16
    assert gx.marker_table("y", table[["ct"]], **inputs).estimates[0].estimate == 13 / 16
    assert gx.best_threshold("y", "ct", **inputs).threshold == 32.5
    assert gx.risk_groups("y", "ct", cuts=[35], **inputs).counts.tolist() == [[1, 3], [3, 1]]


def test_13_3_methods_that_need_finite_scores_use_the_last_cycle():
    with_text, with_cycle = create_ct_values("Undetermined"), create_ct_values(40)
    base = {"age": [50, 61, 47, 70, 66, 52, 58, 55]}
    fits = [gx.added_value(CT_CLASSES, ct, base=base) for ct in (with_text, with_cycle)]
    assert fits[0].loglik_full == fits[1].loglik_full
    result = gx.reproducibility(with_text, create_ct_values(38), threshold=40, direction="lower")
    assert result["bias"].estimate == -2 * 3 / 8
    assert result["overall_agreement"].estimate == 5 / 8


def test_13_3_a_non_detect_is_negative_where_higher_is_positive():
    copies = [900, 2500, 310, "Not detected", "Not detected", "TND", 20, 150]
    assert get_rates(gx.accuracy(CT_CLASSES, copies, threshold=100)) == (0.75, 0.75)
    with pytest.raises(gx.InputError, match="not Ct values"):
        gx.accuracy(CT_CLASSES, [*copies[:-1], ">40"], threshold=100)
    with pytest.raises(gx.InputError, match="direction='lower'"):
        gx.roc(CT_CLASSES, create_ct_values("Undetermined"))


@pytest.mark.parametrize(
    ("highest_ct", "last_cycle", "expected"), [(37.5, None, 40), (42.1, None, 45), (37.5, 50, 50)]
)
def test_13_3_a_non_detect_in_a_ct_matrix_is_the_last_cycle(
    tmp_path, highest_ct, last_cycle, expected
):
    text = f"gene,S1,S2,NTC\nACTB,18.5,19,No Ct\nESR1,Undetermined,{highest_ct},No Ct\nPGR,,30,\n"
    matrix = gx.read_expression(write_file(tmp_path, text), last_cycle=last_cycle)
    expected_values = [[18.5, expected, np.nan], [19, highest_ct, 30], [expected, expected, np.nan]]
    np.testing.assert_equal(matrix.to_numpy(), expected_values)
    assert get_declared_scale(matrix) == "ct"


def test_13_3_last_cycle_option_reaches_development_prediction_and_verify(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = gx.datasets.simulate(10, 10, n_genes=12, n_informative=3, effect=2)
    ct = (35 - data.expression).round(2)
    is_non_detect = ct > ct.quantile(0.8)
    ct.astype(object).mask(is_non_detect, "Undetermined").to_csv("ct.csv")
    data.samples.to_csv("samples.csv")
    command = (
        "develop ct.csv samples.csv --outcome class --positive case --last-cycle 45 -o dev "
        "--scheme kfold:k=2,repeats=1 --permutations 0 --no-learning-curve"
    )
    assert "the last cycle, 45" in " ".join(run_cli(*command.split()).output.split())
    assert run_cli("verify", "dev").exit_code == 0

    predict = ("predict", "dev/model.json", "ct.csv", "-o", "calls.csv", "--last-cycle")
    assert run_cli(*predict, "45").exit_code == 0
    expected = gx.load_model("dev/model.json").predict(ct.mask(is_non_detect, 45))["score"]
    np.testing.assert_allclose(pd.read_csv("calls.csv", comment="#")["score"], expected)
    result = run_cli(*predict, "20")
    assert (result.exit_code, "last_cycle is 20" in result.output) == (2, True)


@pytest.mark.parametrize(("other_value", "expected"), [("24.5", 40), ("24", 999), ("240.5", 999)])
def test_13_3_the_code_999_is_a_non_detect_only_among_ct_values(tmp_path, other_value, expected):
    path = write_file(tmp_path, f"gene,S1,S2\nACTB,18,19\nESR1,999,{other_value}\n")
    assert gx.read_expression(path).loc["S1", "ESR1"] == expected


def test_13_3_a_data_frame_of_ct_values_matches_its_file(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(30, 2, (20, 3)).round(2)
    table = pd.DataFrame(values, columns=["A", "B", "C"]).rename(index="S{}".format)
    table = table.astype(object).mask(values > 32, "Undetermined")
    table.T.to_csv(tmp_path / "ct.csv", index_label="gene")
    results = [
        gx.gene_table(matrix, [0, 1] * 10).tidy()["estimate"].tolist()
        for matrix in (table, gx.read_expression(tmp_path / "ct.csv"))
    ]
    assert results[0] == results[1]


def test_13_3_a_non_detect_among_other_values_is_refused(tmp_path):
    path = write_file(tmp_path, "gene,S1,S2\nESR1,-2.5,Undetermined\nPGR,3.1,4\n")
    with pytest.raises(gx.InputError, match=r"column 'S2', line 2.*not raw Ct values"):
        gx.read_expression(path)
    assert run_cli("inspect", path).exit_code == 2


@pytest.mark.parametrize("labels", ["Tumor Tumor Normal Normal", "TUMOR tumor Normal NORMAL"])
def test_13_4_cls_names_match_in_any_letter_case(tmp_path, labels):
    table = gx.read_samples(write_file(tmp_path, f"4 2 1\n# normal tumor\n{labels}\n", "a.cls"))
    assert table["class"].tolist() == ["tumor", "tumor", "normal", "normal"]


@pytest.mark.parametrize("labels", ["T T N N", "Tumour Tumour Normal Normal"])
def test_13_4_cls_labels_that_resemble_the_other_class_are_refused(tmp_path, labels):
    path = write_file(tmp_path, f"4 2 1\n# normal tumor\n{labels}\n", "a.cls")
    with pytest.raises(gx.InputError, match="unclear how the labels"):
        gx.read_samples(path)
    assert run_cli("inspect", path).exit_code == 2


@pytest.mark.parametrize("code", ["[Discrepancy]", "[Pending]", "[Completed]", "'--"])
def test_13_5_repository_placeholders_are_missing(tmp_path, code):
    text = f"sample\tstage\tage\nS1\tII\t61\nS2\t{code}\t{code}\nS3\tI\t50\n"
    table = gx.read_samples(write_file(tmp_path, text))
    assert table.isna().sum(axis=1).tolist() == [0, 2, 0]
    assert table["age"].mean() == 55.5


@pytest.mark.parametrize(("other_value", "expected"), [(-1.5, np.nan), (-700, -666)])
def test_13_5_gct_missing_code(tmp_path, other_value, expected):
    text = f"#1.3\n2\t2\t0\t1\nid\tS1\tS2\ndose\t-666.0\t10\nA\t-666\t2\nB\t{other_value}\t3\n"
    path = write_file(tmp_path, text, "a.gct")
    np.testing.assert_equal(gx.read_expression(path).loc["S1", "A"], expected)
    assert gx.read_samples(path)["dose"].isna().tolist() == [True, False]
