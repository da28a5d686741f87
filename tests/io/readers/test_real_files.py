"""Real files, against reference values computed without gxstats."""

import json

import numpy as np
import pandas as pd
import pytest

import gxstats as gx

pytestmark = pytest.mark.shared

MATRICES = [
    "ERR458837_ReadsPerGene.out.tab",
    "GSE42872_series_matrix.txt.gz",
    "GSE52778_series_matrix.txt",
    "all_aml_train.gct",
    "all_aml_train.res",
    "cbioportal_brca_data_expression_median.txt",
    "cbioportal_prad_data_RNA_Seq_expression_median.txt",
    "featurecounts.txt",
    "htseq_counts.txt",
    "p100_mcf7.gct",
    "r_write_csv.csv",
    "r_write_table_colnames_na.txt",
    "r_write_table_space.txt",
    "r_write_table_tab.txt",
    "xena_denseDataOnlyDownload.tsv",
]
CLINICAL = [f"cbioportal_brca_data_clinical_{kind}.txt" for kind in ("patients", "samples")]


@pytest.fixture(scope="module")
def expected(shared):
    return json.loads((shared / "formats" / "expected.json").read_text())


def test_every_expected_file_is_tested(expected):
    assert set(expected) == {*MATRICES, *CLINICAL, "all_aml_train.cls"}


@pytest.mark.parametrize("name", MATRICES)
def test_matrix(name, shared, expected):
    path, reference = shared / "formats" / name, expected[name]
    matrix, inspection = gx.read_expression(path, duplicates="keep"), gx.inspect(path)
    genes = list(matrix.columns) or [None]
    getters = {
        "format": lambda: inspection.format,
        "n_genes": lambda: matrix.shape[1],
        "n_samples": lambda: len(matrix),
        "first_gene": lambda: genes[0],
        "last_gene": lambda: genes[-1],
        # A file that names no sample gives it its own name.
        "first_sample": lambda: None if name.startswith(matrix.index[0]) else matrix.index[0],
        "sum": lambda: pytest.approx(np.nansum(matrix), abs=1e-5),
        "n_missing": lambda: np.isnan(matrix.to_numpy()).sum(),
        "n_repeated_gene_ids": lambda: matrix.columns.duplicated().sum(),
        "n_gene_annotations": lambda: len(inspection.columns_set_aside),
        "n_sample_annotations": lambda: len(inspection.sample_columns),
        "n_summary_rows": lambda: len(inspection.rows_set_aside),
        "sum_forward": lambda: gx.read_expression(path, strand="forward").to_numpy().sum(),
        "sum_reverse": lambda: gx.read_expression(path, strand="reverse").to_numpy().sum(),
        "samples_in_rows": lambda: inspection.orientation == "samples_in_rows",
        "first_sample_characteristics": lambda: [
            f"{key}: {value}"
            for key, value in gx.read_samples(path).iloc[0].items()
            if key not in ("title", "source_name", "platform_id")
        ],
    }
    assert {field: getters[field]() for field in reference} == reference


@pytest.mark.parametrize("name", CLINICAL)
def test_clinical_file(name, shared, expected):
    path, reference = shared / "formats" / name, expected[name]
    table = gx.read_samples(path)
    assert gx.inspect(path).format == reference["format"]
    assert len(table) == reference["n_rows"]
    assert sorted([table.index.name, *table.columns]) == sorted(reference["columns"])
    assert (table.index[0], table.index[-1]) == (reference["first_id"], reference["last_id"])
    if counts := dict(reference.get("os_status_counts", {})):
        assert table["OS_STATUS"].isna().sum() == counts.pop("") + counts.pop("[Not Available]")
        assert table["OS_STATUS"].value_counts().to_dict() == counts
        assert table["OS_MONTHS"].dtype == float


def test_cls_labels_take_the_ids_of_their_matrix(shared, expected):
    directory, reference = shared / "formats", expected["all_aml_train.cls"]
    path = directory / "all_aml_train.cls"
    labels = gx.read_samples(path, expression=directory / reference["labels_for"])["class"]
    assert (gx.inspect(path).format, len(labels)) == (reference["format"], reference["n_samples"])
    assert labels.value_counts().to_dict() == reference["class_counts"]
    assert (labels.iloc[0], labels.iloc[-1]) == (reference["first_label"], reference["last_label"])
    assert list(labels.index.str[:3]) == list(labels)


@pytest.mark.parametrize("study", ["leukemia_golub", "dlbcl_rosenwald", "breast_nki70"])
def test_clean_files_read_as_pandas_reads_them(study, shared):
    directory = shared / "data" / study
    reference = pd.read_csv(directory / "expression.csv.gz", dtype={"gene": str}).set_index("gene")
    matrix = gx.read_expression(directory / "expression.csv.gz")
    pd.testing.assert_frame_equal(matrix, reference.T.astype(float).rename_axis("sample"))
    samples = gx.read_samples(directory / "samples.csv")
    pd.testing.assert_frame_equal(samples, pd.read_csv(directory / "samples.csv", index_col=0))
    assert not matrix.attrs
    assert not samples.attrs
