"""Reference cases of batch adjustment and of normalisation to reference genes."""

from typing import Any

import numpy as np
import pandas as pd

from gxstats.core.types import Floats
from gxstats.preprocessing.combat import CombatVariant, estimate_batch_effects
from gxstats.preprocessing.panel import PanelSelector
from gxstats.preprocessing.reference import PanelScale, ReferenceGenes
from gxstats.qualification.cases import Case

_PANEL_SCALES: dict[str, PanelScale] = {"log": "logged", "linear": "unlogged", "ct": "ct"}


def compute_combat(case: Case) -> dict[str, Any]:
    """Bridging standardises by stored training moments; these cases do so by least squares."""
    x, samples = case.load_data().to_numpy(dtype=float).T, case.load_data("samples")
    batches, reference = samples[case.inputs["batch"]], case.options["reference"]
    indicators = pd.get_dummies(batches, dtype=float)
    covariates = samples[case.inputs["covariates"]].to_numpy(dtype=float)
    design = np.hstack([indicators, covariates])
    coefficients = np.linalg.lstsq(design, x)[0]
    batch_means, effects = np.split(coefficients, [indicators.shape[1]])
    is_reference = ((batches == reference) | (reference is None)).to_numpy()
    centers = indicators[is_reference].mean().to_numpy() @ batch_means + covariates @ effects
    deviations = np.sqrt(((x - design @ coefficients)[is_reference] ** 2).mean(axis=0))

    variant: CombatVariant = "parametric" if case.options["parametric"] else "nonparametric"
    variant = "mean_only" if case.options["mean_only"] else variant
    z = (x - centers) / deviations
    for batch in set(batches) - {reference}:
        rows = (batches == batch).to_numpy()
        batch_effects = estimate_batch_effects(z[rows], variant)
        z[rows] = (z[rows] - batch_effects.locations) / batch_effects.scales
    return {"matrix": (centers + deviations * z).T}


def compute_housekeeping(case: Case) -> dict[str, Any]:
    x, scale = case.load_data().to_numpy(dtype=float).T, _PANEL_SCALES[case.options["scale"]]
    genes = pd.RangeIndex(x.shape[1])
    step = ReferenceGenes(genes=case.inputs["reference_rows"], scale=scale).locate_genes(genes)
    step = PanelSelector(step, x).fit_panel(np.arange(len(x)))[0]
    if scale != "unlogged":  # the reference negates delta Ct, so that higher is more expression
        return {"matrix": step.apply(x).T * (-1 if scale == "ct" else 1)}
    # The step gives log2(ratio + prior); the reference multiplies the ratio by the mean level.
    ratios: Floats = 2 ** step.apply(x) - step.prior
    levels = x.sum(axis=1) / ratios.sum(axis=1)
    return {"factors": levels.mean() / levels, "matrix": (ratios * levels.mean()).T}
