import json
import re

import numpy as np
import pandas as pd
import pytest

import gxstats as gx
from gxstats.io.attributes import get_notes
from gxstats.models.model_file import hash_content
from tests.oracles import BINARY_METHODS

DATA = gx.datasets.simulate(20, 20, n_genes=120, n_informative=12, effect=1.5, seed=1)
X, y, NEW = DATA.expression, DATA.samples["class"], DATA.draw(15, 15, seed=2).expression


def fit_model(name="t+nmc", values=X, **options):
    return gx.method(name, positive="case", inner_folds=3, **options).fit(values, y).lock()


def get_note_codes(table):
    return [note.code for note in get_notes(table)]


@pytest.fixture(scope="module")
def model():
    return fit_model(n_genes=12, preprocess=["impute"])


def convert_to_counts(expression):
    return (2**expression).round()


@pytest.mark.parametrize(
    ("name", "options", "scale"),
    [
        *((name, {}, pd.DataFrame) for name in BINARY_METHODS),
        ("t+nmc", {"metric": "correlation"}, pd.DataFrame),
        ("t+knn", {"metric": "cosine"}, pd.DataFrame),
        ("ktsp", {"combine": "mean_difference"}, convert_to_counts),
        ("t+dlda", {}, convert_to_counts),
        (
            "t+dlda",
            {"preprocess": ["expressed", gx.step("cpm", tmm=True), "scale"]},
            convert_to_counts,
        ),
        ("t+dlda", {"preprocess": ["log", "impute", "quantile"]}, convert_to_counts),
        ("t+dlda", {"cutoff": gx.cutoff(sensitivity=1)}, lambda x: 2**x),
    ],
    ids=lambda value: "" if callable(value) else str(value)[:40],
)
def test_a_saved_model_scores_identically_alone_or_in_a_batch(name, options, scale, tmp_path):
    fit = gx.method(name, positive="case", inner_folds=3, **options).fit(scale(X), y)
    loaded, new = gx.load_model(fit.lock().save(tmp_path / "model.json")), scale(NEW)
    assert (
        loaded.hash
        == fit.lock().hash
        == json.loads((tmp_path / "model.json").read_text())["sha256"]
    )
    batch = loaded.predict(new.iloc[:, ::-1].assign(other="text"))
    assert (batch["score"] - loaded.threshold).to_numpy() == pytest.approx(
        -fit.decision_function(new), abs=1e-300
    )
    for sample in new.index[:4]:
        alone = loaded.predict(new.loc[[sample], loaded.record.required_genes])
        assert alone["score"].item() == batch.loc[sample, "score"]
    called = batch["call"].notna().to_numpy()
    assert (batch["call"][called] == fit.predict(new)[called]).all()
    assert re.search(r"(case|control|call)\. At a prevalence of 50%", loaded.worked_example()[1])


def test_golub_makes_no_call_below_strength_point_three():
    predicted = fit_model("golub").predict(NEW)
    assert (predicted["call"].isna() == (predicted["score"].abs() < 0.3)).all()
    reasons = predicted["no_call_reason"]
    assert (reasons.notna() == predicted["call"].isna()).all()
    assert set(reasons.dropna()) == {"a score in the no-call range"}
    assert 0 < predicted["call"].isna().sum() < len(NEW)


def test_the_table_reproduces_the_scores(model):
    weights = model.table().set_index("gene")["weight"]
    intercept = float(re.search(r"score: (\S+) \+ the sum", str(model))[1])
    expected = NEW[weights.index] @ weights + intercept
    assert model.predict(NEW)["score"].to_numpy() == pytest.approx(expected, abs=1e-3)


def test_a_missing_gene_is_named(model):
    with pytest.raises(gx.InputError, match=f"lack 1: '{model.genes[3]}'"):
        model.predict(NEW.drop(columns=model.genes[3]))
    with pytest.raises(gx.InputError, match="transpose"):
        model.predict(NEW.T)
    with pytest.raises(gx.InputError, match="another letter case"):
        model.predict(NEW.rename(columns=str.upper))


def test_a_gene_map_renames_and_averages(model):
    gene = model.genes[0]
    other = NEW.rename(columns="probe_{}".format).assign(extra=NEW[gene] + 1)
    other[f"probe_{gene}"] -= 1
    gene_map = {f"probe_{g}": g for g in NEW.columns} | {"extra": gene}
    expected = model.predict(NEW)["score"].to_numpy()
    assert model.predict(other, gene_map=gene_map)["score"].to_numpy() == pytest.approx(expected)


def test_missing_values_take_the_training_median_but_an_empty_sample_gets_no_score(model):
    gene, incomplete = model.genes[0], NEW.copy()
    incomplete.iloc[0], incomplete.loc[NEW.index[1], gene] = np.nan, np.nan
    predicted = model.predict(incomplete)
    assert predicted.iloc[0][["score", "call"]].isna().all()
    filled = model.predict(NEW.assign(**{gene: X[gene].median()}))
    assert predicted["score"].iloc[1] == pytest.approx(filled["score"].iloc[1])
    assert get_note_codes(predicted) == ["samples_not_scored", "values_imputed"]
    assert fit_model(preprocess="none", n_genes=12).predict(incomplete)["score"].isna().sum() == 2


@pytest.mark.parametrize(
    ("trained_on", "new_values"),
    [
        (X, 2**NEW),
        (X, NEW - NEW.mean()),
        (2**X, NEW),
        (convert_to_counts(X), NEW),
        (X - X.mean(), 2 ** (NEW - X.mean())),
    ],
    ids=["unlogged", "centred", "logged", "logged counts", "ratios"],
)
def test_a_weighted_sum_refuses_another_scale(trained_on, new_values):
    options = (
        {"preprocess": "none"} if new_values.mean(axis=None) < 0.5 else {}
    )  # a panel undoes it
    model = fit_model(values=trained_on, n_genes=12, **options)
    with pytest.raises(gx.InputError, match="another scale"):
        model.predict(new_values)
    assert model.predict(new_values.iloc[:1])["no_call_reason"].notna().all()


def test_one_unlogged_sample_in_a_batch_gets_no_score(model):
    mixed = pd.concat([2 ** NEW.iloc[:1], NEW.iloc[1:]])
    assert model.predict(mixed)["score"].isna().tolist() == [True] + [False] * 29


def test_one_logged_sample_in_a_batch_gets_no_score():
    def widen_range(values):  # as spread out as real genes, so that distance alone does not tell
        return 2 ** (9 + 2.5 * (values - X.mean()))

    mixed = pd.concat([np.log2(widen_range(NEW.iloc[:1])), widen_range(NEW.iloc[1:])])
    scores = fit_model(values=widen_range(X), n_genes=12).predict(mixed)["score"]
    assert scores.isna().tolist() == [True] + [False] * 29


def add_marker(expression, classes, on, off):
    noise = np.random.default_rng(0).random(len(classes))
    return expression.assign(marker=np.where(classes == "case", on, off) * (1 + noise / 10))


@pytest.mark.parametrize(
    ("scale", "on", "off"),
    [(np.exp2, 20, 2), (np.exp2, 500, 1), (np.positive, -2, 2)],
    ids=["low in everybody", "off in controls", "log ratio"],
)
def test_a_large_batch_of_one_class_is_not_another_scale(scale, on, off):
    steps = ["log"] if scale is np.exp2 else "none"
    model = fit_model(values=add_marker(scale(X), y, on, off), n_genes=1, preprocess=steps)
    many = DATA.draw(1, 250, seed=3)
    batch = add_marker(scale(many.expression), many.samples["class"], on, off)
    controls = batch[many.samples["class"] == "control"]
    assert model.genes == ("marker",)
    for new_values in (controls, controls[["marker"]], controls.iloc[:1]):
        assert (model.predict(new_values)["call"] == "control").all()


@pytest.mark.parametrize("scale", [np.exp2, convert_to_counts])
def test_logged_data_are_refused_for_one_gene_that_is_unexpressed_in_controls(scale):
    values = add_marker(scale(X), y, 5000, 1)
    values = values.round() if scale is convert_to_counts else values
    with pytest.raises(gx.InputError, match="another scale"):
        fit_model(values=values, n_genes=1).predict(np.log2(values + 1))


def test_low_values_are_refused_for_a_gene_that_was_rarely_low():
    values = add_marker(2**X, y, 5000, 50)
    model = fit_model(values=values, n_genes=1, preprocess=["log"])
    with pytest.raises(gx.InputError, match="another scale"):
        model.predict(np.log2(values[["marker"]]))


def test_missing_counts_of_other_genes_are_noted():
    model = fit_model(
        values=convert_to_counts(X), n_genes=3, preprocess=[gx.step("cpm", library_size=1e6)]
    )
    incomplete = convert_to_counts(NEW).assign(**{X.columns.difference(model.genes)[0]: np.nan})
    assert get_note_codes(model.predict(incomplete)) == ["library_incomplete"]
    incomplete[X.columns.difference(model.genes)[:30]] = np.nan
    assert model.predict(incomplete)["score"].isna().all()


def test_column_positions_are_not_used_as_gene_ids():
    entrez = fit_model(values=X.set_axis(range(1, 121), axis=1), n_genes=3)
    with pytest.raises(gx.InputError, match="column numbers only"):
        entrez.predict(NEW.to_numpy())
    by_position = fit_model(values=X.to_numpy(), n_genes=3)
    expected = entrez.predict(NEW.set_axis(range(1, 121), axis=1))["score"].tolist()
    assert by_position.predict(NEW.to_numpy())["score"].tolist() == expected
    with pytest.raises(gx.InputError, match="matched by position"):
        by_position.predict(NEW.to_numpy()[:, 1:])


def test_jointly_unexpressed_markers_cause_no_fingerprint_collision():
    def add_markers(expression, classes):
        levels = np.random.default_rng(len(classes)).uniform(5, 6, (len(classes), 60))
        markers = pd.DataFrame(levels, index=classes.index).mul(classes == "case", axis=0)
        return expression.join(markers.add_prefix("marker"))

    training, new = add_markers(X, y), DATA.draw(50, 50, seed=4)
    model = fit_model(values=training, n_genes=60)
    assert model.shared_samples(add_markers(new.expression, new.samples["class"])).empty
    assert model.shared_samples(training)["same_profile"].all()


def test_a_pair_vote_needs_no_common_scale():
    vote = fit_model("ktsp", values=2**X)
    logged = vote.predict(NEW)
    pd.testing.assert_frame_equal(logged, vote.predict(2**NEW))
    assert get_note_codes(logged) == ["another_scale"]


def test_a_shift_is_noted_but_a_change_of_prevalence_is_not(model):
    for seed, sizes in enumerate([(200, 1), (1, 200), (5, 5), (50, 50)]):
        assert get_note_codes(model.predict(DATA.draw(*sizes, seed=seed + 5).expression)) == []
    assert "shifted_scores" in get_note_codes(model.predict(NEW - 1.5))


def test_training_samples_are_recognised_renamed_and_rounded(model):
    copies = X.iloc[:10].round(2).rename(index="copy of {}".format)
    same_id = NEW.iloc[:1].set_axis([X.index[20].upper()])
    overlap = model.shared_samples(
        pd.concat([copies, same_id, DATA.draw(500, 500, seed=9).expression])
    )
    assert overlap.to_numpy().tolist() == [[False, True, False]] * 10 + [[True, False, False]]
    assert get_note_codes(model.shared_samples(X.iloc[:, :2])) == ["overlap_checked_by_id_only"]


def test_the_file_contains_no_patient_values_except_for_nearest_neighbours(model):
    def count_training_values(text):
        return sum(repr(value) in text for value in X.to_numpy().ravel().tolist())

    assert count_training_values(model.to_json()) == 0
    assert not any(sample in model.to_json() for sample in X.index)
    neighbours = fit_model("t+knn", n_genes=2, preprocess="none")
    assert count_training_values(neighbours.to_json()) == 80
    assert '"contains_patient_data": true' in neighbours.to_json()
    assert "holds patients' expression values" in str(neighbours)


def test_relocking_makes_a_new_model_for_another_platform(model, tmp_path):
    platform = NEW + 40
    with pytest.raises(gx.InputError, match="gxstats bridge"):
        model.predict(platform)
    offset = 40 * model.table()["weight"].sum()
    relocked = gx.load_model(
        model.relock(offset, expression=platform).save(tmp_path / "moved.json")
    )
    assert relocked.predict(platform)["call"].tolist() == model.predict(NEW)["call"].tolist()
    assert relocked.record.relocked_from == model.hash != relocked.hash


def get_first_band(content):
    return content["training"]["fingerprints"]["bands"][0]


def edit_and_rehash(text, change):
    stored = json.loads(text)
    change(stored["model"])
    return json.dumps(stored | {"sha256": hash_content(stored["model"])})


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda text: text.replace('"threshold": 0.0', '"threshold": 0.5'), "edited"),
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: text.replace('"format_version": 2', '"format_version": 3'), "newer format"),
        (lambda text: "[1, 2]", "not a gxstats model"),
        (lambda text: edit_and_rehash(text, lambda m: m["genes"].pop()), "inconsistent"),
        (
            lambda text: edit_and_rehash(text, lambda m: m["rule"].update(weights=[1])),
            "inconsistent",
        ),
        (
            lambda text: edit_and_rehash(text, lambda m: m["summary"]["deviations"].pop()),
            "inconsistent",
        ),
        (
            lambda text: edit_and_rehash(text, lambda m: m.update(figures={"t": [1]})),
            "inconsistent",
        ),
        (
            lambda text: edit_and_rehash(text, lambda m: m["rule"].update(weights=[1e308] * 12)),
            "finite",
        ),
        (
            lambda text: edit_and_rehash(text, lambda m: m["decision"].update(negative="Case")),
            "class are the same",
        ),
        (
            lambda text: edit_and_rehash(text, lambda m: get_first_band(m)["genes"].pop()),
            "a band needs",
        ),
        (lambda text: edit_and_rehash(text, lambda m: m.update(code="print(1)")), "code"),
        (
            lambda text: edit_and_rehash(text, lambda m: m["rule"].update(intercept="1")),
            "intercept",
        ),
    ],
)
def test_a_corrupted_file_is_refused_with_the_reason(model, corrupt, message, tmp_path):
    (tmp_path / "model.json").write_text(corrupt(model.to_json()))
    with pytest.raises(gx.InputError, match=message):
        gx.load_model(tmp_path / "model.json")


def test_a_file_survives_crlf_line_endings_and_non_ascii_labels(tmp_path):
    labels = y.map({"case": "TGF-β", "control": "PR−"})
    model = gx.method(positive="TGF-β").fit(X, labels).lock()
    (tmp_path / "model.json").write_bytes(model.to_json().replace("\n", "\r\n").encode())
    assert gx.load_model(tmp_path / "model.json").hash == model.hash


def test_a_weighted_signature_is_saved_and_scored(tmp_path):
    signature = gx.signature(
        weights={"B": -1, "A": 2},
        intercept=1,
        threshold=3,
        positive="hi",
        negative="lo",
        preprocess=["log"],
    )
    predicted = gx.load_model(signature.save(tmp_path / "m.json")).predict(
        pd.DataFrame({"A": [4, 4], "B": [4, 8]})
    )
    assert predicted[["score", "call"]].to_numpy().tolist() == [[3, "hi"], [2, "lo"]]
    with pytest.raises(gx.InputError, match="needs its cut-off"):
        gx.signature(weights={"A": 1}, positive=1, negative=0)


@pytest.mark.shared
def test_gstp1_below_esr1_calls_127_of_150(shared):
    directory = shared / "data" / "breast_vdx_er"
    pair = gx.signature(pairs=[("200824_at", "205225_at")], positive="ER+", negative="ER-")
    result = gx.validate(
        gx.read_samples(directory / "samples.csv")["class"],
        model=pair,
        expression=gx.read_expression(directory / "expression.csv.gz"),
    )
    assert (result["accuracy"].extra["count"], result["accuracy"].extra["n"]) == (127, 150)


def test_a_probe_is_not_the_gene_that_has_its_number():
    esr1 = gx.signature(weights={"2099": 1}, threshold=5, positive="ER+", negative="ER-")
    probes = pd.DataFrame({"17": [8.0], "2099": [2.0]})
    for gene_map in ({"17": "2099"}, pd.DataFrame({"probe": [17, 18], "gene": [2099, None]})):
        assert esr1.predict(probes, gene_map=gene_map)["score"].tolist() == [8]
    assert esr1.predict(probes, gene_map={"not measured": "2099"})["score"].tolist() == [2]
    with pytest.raises(gx.InputError, match="lack 1: '2099'"):
        esr1.predict(probes, gene_map={"2099": None})
    with pytest.raises(gx.InputError, match="a dict, a Series"):
        esr1.predict(probes, gene_map="map.csv")


def test_a_gene_that_no_sample_has_a_value_for_is_named(model):
    gene = model.genes[3]
    [note] = get_notes(model.predict(NEW.assign(**{gene: np.nan})))
    assert f"No sample has a value for {gene!r}." in note.message
