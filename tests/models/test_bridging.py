"""Bridging a locked model to another platform."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import gxstats as gx
from gxstats.cli.main import main
from gxstats.io.attributes import get_notes
from gxstats.models.bridging import fit_combat
from gxstats.models.migration import migrate_version_1
from gxstats.models.training_summary import GeneMoments
from gxstats.models.validity import NoCallReason
from gxstats.qualification.cases import REFERENCE_DIRECTORY, read_cases

VERSION_1 = Path(__file__).parents[1] / "stored/v1"
DATA = gx.datasets.simulate(40, 40, n_genes=150, n_informative=12, effect=1.6, seed=1)
X, Y = DATA.expression, DATA.samples["class"]
BRIDGING = DATA.draw(30, 30, seed=2).expression.rename(index="bridge_{}".format)
NEW_DATA = DATA.draw(100, 100, seed=3)
NEW, NEW_Y = NEW_DATA.expression, NEW_DATA.samples["class"]
GENE_OFFSETS = np.random.default_rng(0).normal(0, 1, 150)
GENE_SLOPES = np.random.default_rng(1).uniform(0.7, 1.3, 150)


def distort(table):
    """Each gene has its own offset and slope, and each sample its own amount of input."""
    amounts = np.random.default_rng(len(table)).normal(0, 0.5, (len(table), 1))
    return 8 + GENE_OFFSETS + GENE_SLOPES * (table - 8) + amounts


PLATFORMS = {
    "log2": distort,
    "log10 ratios": lambda table: (distort(table) - X.mean() - GENE_OFFSETS) * np.log10(2),
    "counts": lambda table: 0 * table + np.random.default_rng(0).poisson(2 ** distort(table)),
    "intensities": lambda table: 2 ** distort(table),
    "intensities with negatives": lambda table: 2 ** distort(table) - 15,
    "ct": lambda table: 35 - distort(table),
}


def fit_model(name="t+dlda", values=X, **options):
    options = ({} if name == "ktsp" else {"n_genes": 12}) | options
    return gx.method(name, positive="case", inner_folds=3, **options).fit(values, Y).lock()


def compute_accuracy(model, table, **options):
    return (model.predict(table, **options)["call"] == NEW_Y).mean()


def get_note_codes(table):
    return {note.code for note in get_notes(table)}


def run_command(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def model():
    return fit_model()


@pytest.fixture(scope="module")
def bridged(model):
    return model.bridge_platform(distort(BRIDGING))


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("form", ["standardize", "combat", "paired"])
def test_a_bridged_model_is_accurate_on_the_new_scale(model, platform, form, tmp_path):
    convert = PLATFORMS[platform]
    options = {"paired_expression": BRIDGING} if form == "paired" else {"method": form}
    bridged = model.bridge_platform(convert(BRIDGING), **options)
    bridged, new = gx.load_model(bridged.save(tmp_path / "model.json")), convert(NEW)
    assert bridged.record.bridge.parent_hash == model.hash != bridged.hash
    predicted = bridged.predict(new)
    assert (predicted["call"] == NEW_Y).mean() > 0.96  # the Bayes accuracy is 0.997
    assumptions = set() if form == "paired" else {"bridge_assumes_class_mix"}
    assert get_note_codes(predicted) - {"samples_not_scored"} == assumptions
    alone = bridged.predict(new.iloc[[5]][bridged.record.required_genes])
    assert alone["score"].item() == predicted["score"].iloc[5]


@pytest.mark.parametrize(
    ("name", "training", "options"),
    [
        ("t+dlda", "ct", {}),
        ("t+dlda", "counts", {"preprocess": ["cpm", "scale"]}),
        ("t+dlda", "intensities", {"preprocess": "none"}),
        ("t+knn", "log2", {"preprocess": ["quantile"]}),
        ("ktsp", "counts", {"k": 5}),
    ],
)
def test_any_rule_and_training_scale_can_be_bridged(name, training, options):
    model = fit_model(name, PLATFORMS[training](X), **options)
    convert = PLATFORMS["log10 ratios"]
    accuracy = compute_accuracy(model.bridge_platform(convert(BRIDGING)), convert(NEW))
    assert accuracy > max(compute_accuracy(model, PLATFORMS[training](NEW)) - 0.05, 0.8)


def test_standardizing_matches_the_hand_calculation():
    model = fit_model(preprocess="none")
    genes, bridging, new = list(model.genes), distort(BRIDGING), distort(NEW)
    expected = ((new - bridging.mean()) / bridging.std() * X.std() + X.mean())[genes]
    scores = model.bridge_platform(bridging).predict(new)["score"]
    assert scores.to_numpy() == pytest.approx(model.record.rule.score(expected.to_numpy()))


def test_combat_matches_sva_with_training_as_the_reference_batch():
    # R 4.2.2, sva 3.46.0: ComBat(t(x), batch, ref.batch = 1) of the packaged case.
    [case] = [
        c for c in read_cases(REFERENCE_DIRECTORY / "batch.json") if c.id == "combat/reference"
    ]
    x, batches = case.load_data().T.add_prefix("g"), case.load_data("samples")["batch"]
    expected = np.array(case.expected["matrix"]).T[batches == 2]
    target = GeneMoments.estimate(x[batches == 1].to_numpy(), may_be_unlogged=False)
    values = x[batches == 2].to_numpy()
    centers, slopes = fit_combat(values, target)
    assert target.means + slopes * (values - centers) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("method", ["standardize", "combat"])
def test_paired_samples_are_matched_by_id_and_may_be_of_one_class(model, method):
    controls = DATA.draw(1, 30, seed=4).expression
    paired = pd.concat([controls.iloc[::-1], BRIDGING.iloc[:3]])
    bridged = model.bridge_platform(3 * controls - 20, paired_expression=paired, method=method)
    assert compute_accuracy(bridged, 3 * NEW - 20) > 0.96
    assert bridged.record.bridge.sample_count == 31


def test_paired_samples_reproduce_the_scores_of_an_exact_conversion(model):
    bridged = model.bridge_platform(5 - BRIDGING / 2, paired_expression=BRIDGING)  # like delta Ct
    expected = model.predict(NEW)["score"].to_numpy()
    assert bridged.predict(5 - NEW / 2)["score"].to_numpy() == pytest.approx(expected)


def test_mismatched_or_exchanged_pairs_are_refused(model):
    with pytest.raises(gx.InputError, match="do not agree"):
        model.bridge_platform(BRIDGING, paired_expression=NEW.iloc[:60].set_axis(BRIDGING.index))
    with pytest.raises(gx.InputError, match="exchanged"):
        model.bridge_platform(BRIDGING, paired_expression=2**BRIDGING)


def test_a_signature_needs_paired_samples_and_records_them():
    signature = gx.signature(weights={X.columns[0]: 1}, threshold=8, positive=1, negative=0)
    with pytest.raises(gx.InputError, match="no training data"):
        signature.bridge_platform(BRIDGING)
    bridged = signature.bridge_platform(BRIDGING / 3, paired_expression=BRIDGING)
    assert bridged.predict(NEW / 3)["score"].to_numpy() == pytest.approx(NEW.iloc[:, 0])
    truth = pd.Series(np.arange(60) % 2, BRIDGING.index)
    validation = gx.validate(truth, model=bridged, expression=BRIDGING / 3)
    assert "shared_samples" in [note.code for note in validation.notes]


def test_a_bridged_model_can_be_bridged_again(model):
    on_ct = model.bridge_platform(35 - BRIDGING)
    twice = on_ct.bridge_platform(distort(NEW.iloc[:60]))
    assert compute_accuracy(twice, distort(NEW)) > 0.96
    assert len(twice.shared_samples(pd.concat([BRIDGING, NEW.iloc[:60]]))) == 120


def test_an_inferred_direction_that_contradicts_the_gene_means_is_refused(model):
    for table, scale in [(lambda x: 8 - x, "ct"), (lambda x: x + 20, "logged")]:
        with pytest.raises(gx.InputError, match="State the direction"):
            model.bridge_platform(table(BRIDGING))
        assert (
            compute_accuracy(model.bridge_platform(table(BRIDGING), scale=scale), table(NEW)) > 0.96
        )


def test_the_amount_of_input_changes_no_score(model):
    for platform, change in [("ct", lambda x: x + 2), ("counts", lambda x: x / 2)]:
        bridged, new = (
            model.bridge_platform(PLATFORMS[platform](BRIDGING)),
            PLATFORMS[platform](NEW),
        )
        expected = bridged.predict(new)["score"].to_numpy()
        assert bridged.predict(change(new))["score"].to_numpy() == pytest.approx(expected)


def test_a_qpcr_panel_is_normalised_by_its_own_reference_genes(model):
    def measure_ct(table):
        rng = np.random.default_rng(len(table))
        housekeeping = {gene: rng.normal(12, 0.1, len(table)) for gene in ("ACTB", "GAPDH")}
        amounts = rng.normal(0, 2, (len(table), 1))
        return 35 - table[list(model.genes)].assign(**housekeeping) + amounts

    bridged = model.bridge_platform(measure_ct(BRIDGING))
    assert bridged.record.reference_genes == ["ACTB", "GAPDH"]
    assert compute_accuracy(bridged, measure_ct(NEW)) > 0.96
    named = model.bridge_platform(measure_ct(BRIDGING), reference_genes=["ACTB"])
    assert named.record.reference_genes == ["ACTB"]
    with pytest.raises(gx.InputError, match="no reference gene"):
        model.bridge_platform(measure_ct(BRIDGING)[list(model.genes)])
    with pytest.raises(gx.InputError, match=r"absent from expression.*'B2M'"):
        model.bridge_platform(measure_ct(BRIDGING), reference_genes=["B2M"])


def test_absent_reference_genes_are_not_required(model):
    absent = [gene for gene in model.record.reference_genes if gene not in model.genes][:10]
    bridged = model.bridge_platform(distort(BRIDGING).drop(columns=absent))
    assert set(bridged.record.reference_genes) == set(model.record.reference_genes) - set(absent)
    assert compute_accuracy(bridged, distort(NEW).drop(columns=absent)) > 0.96


@pytest.mark.parametrize("replacement", [None, np.nan, 0.0], ids=["absent", "empty", "constant"])
def test_a_linear_score_omits_only_a_minor_gene(model, replacement, tmp_path):
    def remove_genes(table, genes):
        if replacement is None:
            return table.drop(columns=list(genes))
        return table.assign(**dict.fromkeys(genes, replacement))

    bridged = model.bridge_platform(remove_genes(BRIDGING, model.genes[-1:]))
    bridged = gx.load_model(bridged.save(tmp_path / "model.json"))
    assert bridged.genes == model.genes[:-1]
    assert model.genes[-1] in bridged.record.notes["bridge_genes_omitted"]
    assert compute_accuracy(bridged, NEW.drop(columns=model.genes[-1])) > 0.96
    with pytest.raises(gx.InputError, match=f"lacks 3 .*{model.genes[0]}.*the limit is 10%"):
        model.bridge_platform(remove_genes(BRIDGING, model.genes[:3]))


def test_genes_at_the_detection_limit_neither_exclude_samples_nor_prevent_a_bridge(model):
    intensities, noise = 2**BRIDGING, np.random.default_rng(0).normal(0, 2, len(BRIDGING))
    intensities[model.genes[-1]] = noise  # always below the floor
    intensities[model.genes[-2]] = [500, 300, *noise[2:]]  # expressed in two samples
    bridged = model.bridge_platform(intensities)
    assert (bridged.genes, bridged.record.bridge.sample_count) == (model.genes[:-1], 60)


def test_other_rules_need_all_their_genes():
    model = fit_model("t+knn")
    with pytest.raises(gx.InputError, match="Only a trained linear score"):
        model.bridge_platform(BRIDGING.drop(columns=model.genes[-1]))


@pytest.mark.parametrize(
    ("expression", "options", "message"),
    [
        (BRIDGING.iloc[:19], {}, "at least 20 samples, but there are 19"),
        (BRIDGING.iloc[:25].mul([np.nan] * 6 + [1] * 19, axis=0), {}, "19 are usable"),
        (BRIDGING, {"paired_expression": BRIDGING.iloc[:9]}, "at least 10 samples with the same"),
        (BRIDGING, {"paired_expression": NEW}, "no sample id in common"),
        (BRIDGING, {"method": "quantile"}, "method"),
        (BRIDGING, {"scale": "log"}, "scale"),
        (BRIDGING.T, {}, "transpose"),
        (BRIDGING.add_prefix("probe_"), {}, "gene_map"),
        (BRIDGING.to_numpy(), {}, "column numbers only"),
        (BRIDGING * np.nan, {}, "no numeric value"),
    ],
)
def test_unusable_input_is_refused(model, expression, options, message):
    with pytest.raises(gx.InputError, match=message):
        model.bridge_platform(expression, **options)


def test_failed_bridging_samples_do_not_change_the_map(model, bridged):
    failed = distort(NEW.iloc[:3])
    failed.iloc[0], failed.iloc[1] = np.nan, 2 ** failed.iloc[1]
    failed.loc[failed.index[2], model.genes[0]] = 999
    with_failures = model.bridge_platform(pd.concat([distort(BRIDGING), failed]))
    assert "3 samples" in with_failures.record.notes["bridge_samples_excluded"]
    expected = bridged.predict(distort(NEW))["score"].to_numpy()
    assert with_failures.predict(distort(NEW))["score"].to_numpy() == pytest.approx(expected)


def test_unpaired_samples_of_one_class_are_noted(model, bridged):
    one_class = model.bridge_platform(distort(NEW[NEW_Y == "case"]))
    assert "bridge_scores_vary_little" in one_class.record.notes
    assert list(bridged.record.notes) == ["bridge_assumes_class_mix"]


@pytest.mark.parametrize("name", ["averaged_lda", "t+knn"])
def test_a_model_with_covariates_is_bridged_without_them(name, tmp_path):
    def simulate_age(labels):
        noise = np.random.default_rng(len(labels)).normal(0, 5, len(labels))
        return (50 + 10 * (labels == "case") + noise).to_frame("age")

    options = {"permutations": 0, "learning_curve": False, "scheme": gx.kfold(2, repeats=1)}
    method = gx.method(name, n_genes=3, positive="case", inner_folds=3)
    model = gx.develop(X, Y, method=method, covariates=simulate_age(Y), **options).model
    PLATFORMS["ct"](BRIDGING).to_csv(tmp_path / "ct.csv")
    arguments = model.save(tmp_path / "old.json"), tmp_path / "ct.csv", "-o", tmp_path / "new.json"
    assert run_command("bridge", *arguments).exit_code == 0

    bridged, age = gx.load_model(tmp_path / "new.json"), simulate_age(NEW_Y)
    assert "bridge_scores_vary_little" not in bridged.record.notes
    expected = model.predict(NEW, covariates=age)
    predicted = bridged.predict(PLATFORMS["ct"](NEW), covariates=age)
    assert (predicted["call"] == expected["call"]).mean() > 0.9
    assert (predicted["probability"] - expected["probability"]).abs().mean() < 0.06


def test_validity_and_shift_are_judged_on_the_new_platform(model):
    convert = PLATFORMS["counts"]
    bridged = model.bridge_platform(convert(BRIDGING))
    with pytest.raises(gx.InputError, match="another scale"):
        bridged.predict(NEW)
    shallow = pd.concat([convert(NEW.iloc[:1]) // 100, convert(NEW.iloc[1:])])
    assert bridged.predict(shallow)["no_call_reason"].iloc[0] == NoCallReason.TOO_FEW_READS
    for label in ("case", "control"):
        assert "shifted_scores" not in get_note_codes(bridged.predict(convert(NEW[label == NEW_Y])))
    shifted = NEW.copy()
    shifted[list(model.genes)] += 2 * np.sign(model.record.rule.weights)
    [note] = [n for n in get_notes(bridged.predict(convert(shifted))) if n.code == "shifted_scores"]
    assert "gxstats bridge" in note.message


def test_a_missing_value_is_imputed_only_if_it_was_before(bridged):
    incomplete = distort(NEW).assign(**{bridged.genes[-1]: np.nan})
    assert compute_accuracy(bridged, incomplete) > 0.96
    strict = fit_model(preprocess="none").bridge_platform(distort(BRIDGING))
    assert strict.predict(incomplete.assign(**{strict.genes[-1]: np.nan}))["call"].isna().all()


def test_bridging_samples_cannot_validate_the_model(model):
    new = distort(NEW)
    bridged = model.bridge_platform(new.iloc[:40])
    plan = {"test": {"model_hash": bridged.hash}, "acceptance": {"sensitivity": 0.5}}
    assert gx.validate(NEW_Y, model=bridged, expression=new.iloc[40:], plan=plan).verdict == "met"
    assert gx.validate(NEW_Y, model=bridged, expression=new, plan=plan).verdict == "not evaluable"
    renamed = new.round(3).rename(index="copy of {}".format)
    assert bridged.shared_samples(renamed).index.tolist() == renamed.index[:40].tolist()
    assert len(bridged.shared_samples(X)) == len(X)
    assert get_note_codes(bridged.shared_samples(new)) == {"overlap_checked_by_id_only"}


@pytest.mark.parametrize(
    "path", sorted((VERSION_1 / "models").glob("*.json")), ids=lambda path: path.stem
)
def test_a_version_1_model_is_bridged_or_refused_with_the_reason(path):
    model = gx.load_model(path)
    table = gx.read_expression(
        VERSION_1 / ("counts.csv" if "counts" in path.stem else "logged.csv")
    )
    new = 3 * table if "counts" in path.stem else 0.7 * table + np.linspace(0, 2, table.shape[1])
    new, expected = new.rename(index="new {}".format), model.predict(table)["call"].to_numpy()
    paired = model.bridge_platform(new, paired_expression=table.set_axis(new.index))
    assert (paired.predict(new)["call"].to_numpy() == expected).mean() >= 0.8
    if path.stem == "signature":
        with pytest.raises(gx.InputError, match="paired_expression"):
            model.bridge_platform(new)
    else:
        assert (
            model.bridge_platform(new).predict(new)["call"].to_numpy() == expected
        ).mean() >= 0.8


@pytest.mark.parametrize("name", ["t+lda", "t+naive_bayes", "t+qda", "t+knn", "golub", "ktsp"])
def test_version_1_class_means_give_the_overall_means_of_unequal_classes(name):
    is_kept = (Y == "case") | (np.arange(len(Y)) < 25)
    options = {"k": 3} if name == "ktsp" else {"n_genes": 6}
    fit = gx.method(name, positive="case", preprocess="none", inner_folds=3, **options)
    model = fit.fit(X[is_kept], Y[is_kept]).lock()
    content, values = json.loads(model.to_json())["model"], X.loc[is_kept, list(model.genes)]
    summary, decision = content.pop("summary"), content.pop("decision")
    content |= decision | {"threshold_source": decision["source"]}
    content["reference"] = {
        **{key: summary[key] for key in ("scale", "low_means", "high_means")},
        **dict.fromkeys(["least_peak", "small_share", "negative_share", "low_score"], 0.0),
        **{"high_score": 1.0, "score_deviation": 1.0, "deviations": values.std().tolist()},
    }
    moments = migrate_version_1(content)["summary"].moments
    if name == "ktsp":  # the votes do not show which class has a gene's higher mean
        assert moments is None
    else:
        scores = model.record.rule.score(np.stack([moments.means, values.mean()]))
        assert scores[0] == pytest.approx(scores[1])


def test_the_command_stores_the_gene_map_and_follows_the_overwrite_policy(
    model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    model.save("model.json")
    for name, table in {"bridging.csv": BRIDGING, "new.csv": NEW}.items():
        PLATFORMS["ct"](table).add_prefix("assay_").T.rename_axis("gene").to_csv(name)
    Path("map.csv").write_text("".join(f"assay_{gene},{gene}\n" for gene in X.columns))
    command = ("bridge", "model.json", "bridging.csv", "--gene-map", "map.csv", "-o")
    result = run_command(*command, "new.json")
    assert result.exit_code == 0, result.output
    assert "similar mix of classes" in " ".join(result.output.split())
    expected = model.bridge_platform(
        gx.read_expression("bridging.csv"), gene_map={f"assay_{g}": g for g in X.columns}
    )
    assert json.loads(Path("new.json").read_text("utf-8"))["sha256"] == expected.hash
    assert run_command("predict", "new.json", "new.csv", "-o", "calls.csv").exit_code == 0
    assert (pd.read_csv("calls.csv", index_col="sample")["call"] == NEW_Y).mean() > 0.96

    assert run_command(*command, "new.json").exit_code == 0
    assert run_command(*command, "new.json", "--method", "combat").exit_code == 2
    assert run_command(*command, "model.json", "--overwrite").exit_code == 2
    assert gx.load_model("new.json").hash == expected.hash
    assert run_command(*command, "new.json", "--method", "combat", "--overwrite").exit_code == 0
    assert gx.load_model("new.json").record.bridge.method == "combat"


@pytest.mark.shared
def test_an_er_model_from_vdx_is_accurate_on_nki(shared):
    directory = shared / "data" / "breast_two_platforms"
    expression = gx.read_expression(directory / "expression.csv.gz")
    samples = gx.read_samples(directory / "samples.csv").loc[expression.index]
    vdx, nki = (expression[samples["study"] == study] for study in ("VDX", "NKI"))
    model = gx.method(positive="ER+").fit(vdx, samples.loc[vdx.index, "class"]).lock()
    bridging, test = np.split(np.random.default_rng(0).permutation(len(nki)), [50])
    calls = model.bridge_platform(nki.iloc[bridging]).predict(nki.iloc[test])["call"]
    truth = samples.loc[calls.index, "class"]
    assert (calls == truth).groupby(truth).mean().min() >= 0.85
