import numpy as np
import pandas as pd
import pytest

from gxstats.core.patients import find_patient_ids, infer_patients
from gxstats.core.replicates import find_replicate_pairs

IDS = pd.Index([f"S{i}" for i in range(12)])
PAIRS = (np.arange(12) // 2).tolist()


def infer_groups(table=None, ids=None, expression=None):
    patients, _ = infer_patients(table, ids, expression)
    return None if patients is None else pd.factorize(patients)[0].tolist()


def find_pairs(values):
    return sorted(map(tuple, find_replicate_pairs(np.asarray(values, dtype=float)).tolist()))


@pytest.mark.parametrize(
    "column",
    [
        *("Patient ID", "PATIENT_ID", "patientNo", "patient id:ch1", "USUBJID", "pt_id", "Subject"),
        *("individual", "case_submitter_id", "cases.0.case_id", "Medical Record Number", "case"),
        *("nhs_number", "study_id", "donor_id.x", "mouse", "anon_participant_code"),
    ],
)
def test_patient_column_is_recognized(column):
    assert infer_groups(pd.DataFrame({column: PAIRS}, IDS)) == PAIRS


@pytest.mark.parametrize(
    ("column", "values"),
    [
        *((name, PAIRS) for name in ("patient_age", "patient_sex", "age_of_patient", "pT")),
        *((name, PAIRS) for name in ("site_id", "batch_id", "transcript_id", "donor_type")),
        ("patient", ["yes", "no"] * 6),
        ("case", [0, 1] * 6),
        ("donor", ["living", "deceased"] * 6),
        ("study_id", ["brca_tcga"] * 12),
        ("patient_id", [*"abcdef", "unknown", "Unknown", "", "", None, None]),
    ],
)
def test_other_columns_and_placeholders_link_nothing(column, values):
    assert infer_groups(pd.DataFrame({column: values}, IDS)) is None


@pytest.mark.parametrize(
    "template", ["TCGA-ZZ-100{}-0{}A", "tcga.zz.100{}.1{}", "GTEX-111{}F-022{}-SM-5GZZ7"]
)
def test_barcodes_link_samples_in_ids_or_in_a_column(template):
    barcodes = [template.format(i // 2, i % 2) for i in range(12)]
    assert infer_groups(ids=pd.Index(barcodes)) == PAIRS
    assert infer_groups(pd.DataFrame({"aliquot": barcodes}, IDS)) == PAIRS


def test_links_of_all_kinds_are_transitive():
    ids = pd.Index(["TCGA-ZZ-1000-01", "TCGA-ZZ-1000-11", *IDS[2:]])
    table = pd.DataFrame({"donor": ["a", "b", "B ", *"cdefghijk"]}, ids)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 100)), ids)
    X.iloc[3] = X.iloc[2]
    patients, notes = infer_patients(table, ids, X.iloc[::-1])
    assert pd.factorize(patients)[0].tolist() == [0, 0, 0, 0, *range(1, 9)]
    assert len(notes) == 3


def test_patient_level_of_a_multiindex_links_samples():
    ids = pd.MultiIndex.from_arrays([PAIRS, [1, 2] * 6], names=["patient", "replicate"])
    assert infer_groups(ids=ids) == PAIRS


def test_numbers_stored_as_objects_are_searched():
    values = np.random.default_rng(0).normal(size=(6, 100))[PAIRS]
    assert infer_groups(expression=pd.DataFrame(values, dtype=object)) == PAIRS


def test_patient_ids_are_found_without_repeats():
    table = pd.DataFrame({"patient": list("abcdefghijkl")}, IDS)
    assert infer_patients(table, None, None) == (None, ())
    assert find_patient_ids(table, IDS).tolist() == list("abcdefghijkl")


@pytest.mark.parametrize("gene_count", [2, 3, 5, 10, 30])
@pytest.mark.parametrize("step", [1e-9, 0.1, 1, 3])
def test_small_or_coarse_panels_have_no_chance_pairs(gene_count, step):
    rng = np.random.default_rng(gene_count)
    for sample_count in (8, 40, 400):
        for correlation in (0, 0.9):
            shared = rng.normal(size=(sample_count, 1)) * correlation**0.5
            noise = rng.normal(size=(sample_count, gene_count)) * (1 - correlation) ** 0.5
            assert find_pairs(np.round((8 + shared + noise) / step) * step) == []


@pytest.mark.parametrize("class_sizes", [(5, 5), (57, 3), (20, 20, 20), (15,) * 4])
def test_well_separated_classes_are_not_replicates(class_sizes):
    rng = np.random.default_rng(0)
    centroids = rng.normal(0, 3, (len(class_sizes), 500))
    values = np.repeat(centroids, class_sizes, axis=0)
    assert find_pairs(values + rng.normal(size=values.shape)) == []


@pytest.mark.parametrize("gene_count", [4, 10, 3000])
def test_exact_copy_is_found_despite_missing_values(gene_count):
    values = np.random.default_rng(0).normal(size=(40, gene_count))
    values[np.random.default_rng(1).random(values.shape) < 0.03] = np.nan
    assert find_pairs(np.vstack([values, values[7]])) == [(7, 40)]


def test_same_library_at_another_depth_is_found():
    rng = np.random.default_rng(0)
    counts = rng.poisson(2 ** (rng.uniform(-3, 10, 1000) + rng.normal(0, 0.5, (30, 1000))))
    copies = [rng.binomial(counts[3], 0.3), counts[5] * 4, np.zeros(1000), np.zeros(1000)]
    assert find_pairs(np.vstack([counts, *copies])) == [(3, 30), (5, 31)]


def test_thinned_library_without_biological_variation_is_found():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.uniform(50, 500, 1000), (40, 1000))
    assert find_pairs(np.vstack([counts, rng.binomial(counts[3], 0.5)])) == [(3, 40)]


def test_small_batches_are_not_replicates():
    rng = np.random.default_rng(0)
    batch_effects = np.repeat(rng.normal(size=(12, 500)), 5, axis=0)
    assert find_pairs(batch_effects + rng.normal(size=batch_effects.shape)) == []


@pytest.mark.parametrize("replicate_count", [3, 5, 10])
def test_many_replicates_of_each_patient_are_grouped(replicate_count):
    rng, expected = np.random.default_rng(0), np.repeat(np.arange(12), replicate_count)
    values = rng.normal(size=(12, 200))[expected] + rng.normal(0, 0.2, (len(expected), 200))
    assert infer_groups(expression=values) == expected.tolist()
