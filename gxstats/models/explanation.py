"""Text and tables that describe a locked model fully enough to score a sample manually."""

import numpy as np
import pandas as pd

from gxstats.core.text import format_count, format_number
from gxstats.core.types import Floats
from gxstats.models import scorers
from gxstats.models.covariates import CovariateModel
from gxstats.models.decisions import Decision, RiskGroupDecision, Threshold
from gxstats.models.model_file import Bridge, ModelRecord, Training
from gxstats.preprocessing.platform_map import PlatformMap

_SETTING_LABELS = {"n_genes": "number of genes", "cost": "C"}


def tabulate_rule(record: ModelRecord) -> pd.DataFrame:
    """One row of model coefficients for each gene or pair, in rank order."""
    rule, genes = record.rule, np.array(record.genes, dtype=object)
    descriptions = np.array(
        [record.gene_descriptions.get(gene, "") for gene in genes], dtype=object
    )
    if isinstance(rule, scorers.PairVoteScorer):
        pairs = zip(rule.lower, rule.higher, rule.vote_if_equal, strict=True)
        table = {
            "pair": [f"{genes[a]} {'≤' if tie == 1 else '<'} {genes[b]}" for a, b, tie in pairs],
            "weight": rule.weights,
        }
        pair_descriptions = zip(descriptions[rule.lower], descriptions[rule.higher], strict=True)
        descriptions = np.array(
            [f"{a or '?'}; {b or '?'}" for a, b in pair_descriptions], dtype=object
        )
    else:
        table = {"gene": genes, **_get_gene_parameters(rule)}
        for step in record.preprocessing.per_gene:
            source = "bridge" if isinstance(step, PlatformMap) else "training"
            table |= {f"{source}_{name[:-1]}": getattr(step, name) for name in step.per_gene}
    if (covariates := record.covariates) and covariates.gene_slopes is not None:
        slopes = zip(covariates.terms, covariates.gene_slopes, strict=True)
        table |= {f"slope on {term}": values for term, values in slopes}
    table |= record.figures
    return pd.DataFrame(table | ({"description": descriptions} if record.gene_descriptions else {}))


def tabulate_covariates(record: ModelRecord) -> pd.DataFrame:
    """One row for each numeric covariate, and for each level but a covariate's first."""
    model = record.covariates
    columns = (model.terms, model.coefficients, model.means) if model else ([], [], [])
    return pd.DataFrame(dict(zip(("term", "weight", "training_mean"), columns, strict=True)))


def _get_gene_parameters(rule: scorers.Scorer) -> dict[str, Floats]:
    match rule:
        case scorers.LinearScorer():
            return {"weight": rule.weights}
        case scorers.WeightedVoteScorer():
            return {"weight": rule.weights, "centre": rule.centres}
        case scorers.CentroidScorer():
            return _tabulate_centroids(rule.negative, rule.positive)
        case scorers.NeighbourScorer():
            return _tabulate_centroids(rule.negative.mean(axis=0), rule.positive.mean(axis=0))
        case scorers.NaiveBayesScorer():
            negative, positive = np.sqrt(rule.variances)
            return _tabulate_centroids(*rule.means) | {
                "sd_negative": negative,
                "sd_positive": positive,
            }
        case scorers.QuadraticScorer():
            return _tabulate_centroids(*rule.means)
    return {}


def _tabulate_centroids(negative: Floats, positive: Floats) -> dict[str, Floats]:
    return {
        "difference": positive - negative,
        "centre_negative": negative,
        "centre_positive": positive,
    }


def describe_model(record: ModelRecord) -> list[tuple[str, str]]:
    lines = [("Method", f"{record.name}: {record.description}")]
    if training := record.training:
        samples = _describe_training_samples(training, record.decision)
        lines.append(("Trained on", f"{samples}, {format_count(training.n_genes, 'gene')}"))
    if record.bridge:
        lines.append(("Bridged", _describe_bridge(record.bridge)))
    genes = f"{len(record.genes):,}"
    if record.inputs:
        genes += f"; with those for normalisation, {len(record.inputs):,} must be measured"
    lines += [("Genes in use", genes), ("Preprocessing", record.preprocessing_description)]
    if record.reference_genes:
        lines.append(("Reference genes", ", ".join(record.reference_genes)))
    if record.tuning:
        settings = ", ".join(
            f"{_SETTING_LABELS.get(k, k)} = {v:.4g}" for k, v in record.settings.items()
        )
        lines.append(("Tuning", f"{settings}: {record.tuning}"))
    score = _describe_score(record.rule)
    if record.covariates:
        lines.append(("Covariates", "; ".join(e.describe() for e in record.covariates.encodings)))
        score = _describe_combined_score(score, record.covariates)
    decision = record.decision
    if record.log_odds_prior is not None and not record.calibration:
        score += f" (the log odds of {decision.labels[-1]} at prior {record.log_odds_prior:.3g}, "
        score += "if the model's assumptions held; they are not calibrated)"
    cutoff_noun = "cut-off" if len(decision.cutoffs) == 1 else "cut-offs"
    call = f"{decision.describe_calls()} ({cutoff_noun}: {decision.source})"
    lines += [("Score", score), ("Call", call)]
    if isinstance(record.rule, scorers.WeightedVoteScorer) and record.rule.no_call_below:
        lines.append(("No call", f"if the score lies within {record.rule.no_call_below:g} of 0"))
    if calibration := record.calibration:
        probability = (
            f"of {decision.labels[-1]} at a prevalence of {calibration.format_prevalence()}: "
            f"{calibration.format_formula()}, from a logistic fit to the inner folds' held-out "
            "scores"
        )
        lines.append(("Probability", probability))
    if isinstance(decision, RiskGroupDecision) and decision.risk:
        risk = (
            f"of an event by {decision.format_horizon()}: {decision.risk.format_formula()}, from "
            "a Cox fit to the inner folds' held-out scores"
        )
        lines.append(("Risk", risk))
    return lines


def _describe_training_samples(training: Training, decision: Decision) -> str:
    if isinstance(decision, Threshold):
        return (
            f"{training.n_positive:,} {decision.positive} and "
            f"{training.n_negative:,} {decision.negative} samples"
        )
    return f"{training.sample_count:,} samples ({training.n_positive:,} with an event)"


def _describe_bridge(bridge: Bridge) -> str:
    method = "ComBat" if bridge.method == "combat" else "each gene's mean and SD"
    samples = "samples run on both platforms" if bridge.is_paired else "unpaired samples"
    return (
        f"from model {bridge.parent_hash[:12]} to another platform, by {method} in "
        f"{bridge.sample_count:,} {samples}"
    )


def _describe_combined_score(gene_score: str, model: CovariateModel) -> str:
    terms = "".join(
        f" {'−' if weight < 0 else '+'} {abs(weight):.6g} × [{term}]"
        for term, weight in zip(model.terms, model.coefficients, strict=True)
    )
    if model.is_additive:
        return f"{gene_score}{terms}"
    text = f"{model.intercept:.6g} + {model.gene_score_weight:.6g} × the gene score{terms}. "
    if model.gene_slopes is not None:
        text += "Each gene's value is first reduced by slope × (term − its training mean). "
    return f"{text}The gene score is {gene_score}"


def _describe_score(rule: scorers.Scorer) -> str:
    match rule:
        case scorers.LinearScorer():
            return f"{rule.intercept:.6g} + the sum of weight × value over the genes"
        case scorers.WeightedVoteScorer():
            return "the sum of the votes, weight × (value − centre), over the sum of their sizes"
        case scorers.PairVoteScorer():
            tie_rule = "; equal values give half a vote" if 0.5 in rule.vote_if_equal else ""
            return f"the weighted share of the pairs whose order holds{tie_rule}"
        case scorers.CentroidScorer():
            return f"the {rule.metric} with the positive centroid less that with the negative"
        case scorers.NeighbourScorer():
            return (
                f"the share of positives among the {rule.k} nearest training samples by "
                f"{rule.metric} distance, each positive counting {rule.positive_weight:.3g}"
            )
    kind = "a full covariance" if isinstance(rule, scorers.QuadraticScorer) else "independent genes"
    return f"the log ratio of two normal densities, each with {kind}, plus the prior log odds"


def build_worked_example(record: ModelRecord) -> tuple[pd.DataFrame, str]:
    rule, table = record.rule, tabulate_rule(record)
    x = _build_synthetic_sample(record)
    if covariates := record.covariates:
        design = np.concatenate([e.build_example() for e in covariates.encodings])[None]
        [combined_score] = covariates.score(rule, x, design)
        x = covariates.adjust_genes(x, design)
    [score] = rule.score(x)
    if isinstance(rule, scorers.PairVoteScorer):
        values = {"left_value": x[0, rule.lower], "right_value": x[0, rule.higher]}
        steps = table[["pair", "weight"]].assign(**values, vote=rule.compute_votes(x)[0])
        calculation = f"The weighted share of the votes is {format_number(score)}"
    elif isinstance(rule, scorers.LinearScorer):
        steps = table[["gene", "weight"]].assign(value=x[0], product=x[0] * rule.weights)
        calculation = (
            f"The products add up to {score - rule.intercept:.6g}; with the intercept "
            f"{rule.intercept:.6g} the score is {score:.4g}"
        )
    elif isinstance(rule, scorers.WeightedVoteScorer):
        votes = rule.compute_votes(x)[0]
        steps = table[["gene", "weight", "centre"]].assign(value=x[0], vote=votes)
        calculation = (
            f"The votes add up to {format_number(votes.sum())} and their sizes to "
            f"{format_number(np.abs(votes).sum())}, so the score is {format_number(score)}"
        )
    else:
        steps, calculation = (
            table[["gene"]].assign(value=x[0]),
            f"The score is {format_number(score)}",
        )
    if covariates:
        pairs = zip(covariates.terms, design[0], strict=True)
        score, terms = combined_score, ", ".join(f"[{term}] = {value:g}" for term, value in pairs)
        calculation = (
            f"{calculation.replace(' score is', ' gene score is')}. With "
            f"{terms}, the score is {score:.4g}"
        )
    probability = _describe_probability(record, score)
    if rule.is_no_call(np.array([score]))[0]:
        return steps, f"{calculation}, which is too near 0 for a call.{probability}"
    [index] = record.decision.assign_calls(np.array([score]))
    call, relation = record.decision.labels[index], "at or above" if index else "below"
    if len(record.decision.cutoffs) > 1:
        return steps, f"{calculation}, so the risk group is {call}.{probability}"
    noun = "call" if isinstance(record.decision, Threshold) else "risk group"
    return (
        steps,
        f"{calculation}, which is {relation} the cut-off: the {noun} is {call}.{probability}",
    )


def _describe_probability(record: ModelRecord, score: float) -> str:
    if isinstance(decision := record.decision, RiskGroupDecision):
        if decision.risk is None:
            return ""
        [risk] = decision.risk.compute_risks(np.array([score]))
        return (
            f" The risk of an event by {decision.format_horizon()} is "
            f"{decision.risk.format_formula()} = {format_number(risk)}."
        )
    if (calibration := record.calibration) is None:
        return ""
    [probability] = calibration.compute_probabilities(np.array([score]))
    return (
        f" At a prevalence of {calibration.format_prevalence()}, the probability of "
        f"{decision.positive} is {calibration.format_formula()} = {format_number(probability)}."
    )


def _build_synthetic_sample(record: ModelRecord) -> Floats:
    """Synthetic preprocessed values, rounded to three significant digits."""
    fractions = np.resize([1.0, 0.0, 0.5], len(record.genes))
    if (summary := record.summary) is None:
        return 1 + 2 * fractions[None]
    values = summary.low_means + fractions * (summary.high_means - summary.low_means)
    return np.array([[float(f"{value:.3g}") for value in values]])
