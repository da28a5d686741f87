"""The method registry: create an algorithm from a method name and its options."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from gxstats.algorithms import cox_rules, diagonal_rules, lasso, liknon, logistic
from gxstats.algorithms.base import Algorithm
from gxstats.algorithms.decision_rule import Rule
from gxstats.algorithms.linear_discriminant import Fisher, Lda
from gxstats.algorithms.nearest_centroid import NearestCentroid
from gxstats.algorithms.nearest_neighbours import NearestNeighbours
from gxstats.algorithms.quadratic_discriminant import Qda
from gxstats.algorithms.shrunken_centroids import Pam
from gxstats.algorithms.svm import Svm
from gxstats.core import checks
from gxstats.core.errors import InputError, create_unknown_name_error
from gxstats.core.outcomes import OutcomeKind
from gxstats.measures.tasks import TASKS
from gxstats.selection import rank_statistics, subset_search, top_pairs, univariate
from gxstats.selection.averaged_lda import AveragedLda
from gxstats.selection.averaged_ridge import AveragedRidge
from gxstats.selection.floating_genetic import Floating, Genetic
from gxstats.selection.recursive_elimination import FisherElimination, SvmElimination
from gxstats.selection.select_then_classify import SelectThenClassify
from gxstats.selection.select_then_regress import CoxScore, SelectThenRegress
from gxstats.selection.selector import Selector

DEFAULT_METHOD = TASKS["binary"].default_method
_GOLUB_GENES = 50

SELECTORS: dict[str, type[Selector]] = {
    "t": univariate.PooledT,
    "welch": univariate.Welch,
    "moderated_t": univariate.ModeratedT,
    "wilcoxon": rank_statistics.Wilcoxon,
    "snr": univariate.SignalToNoise,
    "pearson": univariate.Pearson,
    "spearman": rank_statistics.Spearman,
    "tnom": rank_statistics.Tnom,
    "info_gain": rank_statistics.InformationGain,
    "median_vote": rank_statistics.MedianVote,
    "pairs": subset_search.GreedyPairs,
    "all_pairs": subset_search.AllPairs,
    "forward": subset_search.Forward,
    "floating": Floating,
    "genetic": Genetic,
    "svm_rfe": SvmElimination,
    "fld_rfe": FisherElimination,
    "all": univariate.AllGenes,
}
RULES: dict[str, type[Rule]] = {
    "nmc": NearestCentroid,
    "dlda": diagonal_rules.DiagonalLda,
    "lda": Lda,
    "qda": Qda,
    "naive_bayes": diagonal_rules.NaiveBayes,
    "fld": Fisher,
    "knn": NearestNeighbours,
    "svm": Svm,
    "logistic": logistic.Logistic,
}
# Whole methods: first a selector with a rule, then those that choose their own genes.
SELECTOR_RULE_METHODS: dict[str, tuple[type[Selector], type[Rule]]] = {
    "golub": (univariate.TwoTailedSnr, diagonal_rules.GolubVote),
    "ccp": (univariate.PooledT, diagonal_rules.CompoundCovariate),
}
EMBEDDED_METHODS: dict[str, type[Algorithm]] = {
    "averaged_lda": AveragedLda,
    "tsp": top_pairs.TopPair,
    "ktsp": top_pairs.TopPairs,
    "liknon": liknon.Liknon,
    "lasso": lasso.Lasso,
    "elastic_net": lasso.ElasticNet,
    "pam": Pam,
}
_QUICK_COMPONENTS = {
    "t",
    "welch",
    "moderated_t",
    "snr",
    "pearson",
    "nmc",
    "dlda",
    "naive_bayes",
    "averaged_lda",
    "averaged_ridge",
    "cox_score",
    *SELECTOR_RULE_METHODS,
}


@dataclasses.dataclass(frozen=True)
class Catalog:
    """The methods of one kind of outcome. ``combine`` joins a selector and a rule."""

    description: str
    selectors: Mapping[str, type[Selector]]
    rules: Mapping[str, Any]
    selector_rule_methods: Mapping[str, tuple[type[Selector], Any]]
    embedded_methods: Mapping[str, type[Algorithm]]
    default_selector: str
    default_rule: str
    combine: Any

    def find_full_name(self, parts: list[str]) -> str | None:
        """Return the name with the default selector or rule filled in, if this catalog has it."""
        match parts:
            case [selector, rule] if selector in self.selectors and rule in self.rules:
                return f"{selector}+{rule}"
            case [name] if name in self.selector_rule_methods or name in self.embedded_methods:
                return name
            case [name] if name in self.selectors:
                return f"{name}+{self.default_rule}"
            case [name] if name in self.rules:
                return f"{self.default_selector}+{name}"
        return None

    def list_names(self) -> list[str]:
        combined = [f"{selector}+{rule}" for selector in self.selectors for rule in self.rules]
        whole_methods = [*self.selector_rule_methods, *self.embedded_methods]
        return [*whole_methods, *self.rules, *self.selectors, *combined]

    def get_component_types(self, name: str) -> tuple[Any, ...]:
        if name in self.embedded_methods:
            return (self.embedded_methods[name],)
        if name in self.selector_rule_methods:
            return self.selector_rule_methods[name]
        selector, rule = name.split("+")
        return self.selectors[selector], self.rules[rule]


CATALOGS: dict[OutcomeKind, Catalog] = {
    "binary": Catalog(
        description="two classes",
        selectors=SELECTORS,
        rules=RULES,
        selector_rule_methods=SELECTOR_RULE_METHODS,
        embedded_methods=EMBEDDED_METHODS,
        default_selector="t",
        default_rule="nmc",
        combine=SelectThenClassify,
    ),
    "survival": Catalog(
        description="time to event",
        selectors={"cox_score": CoxScore, "all": univariate.AllGenes},
        rules={
            "ccp": cox_rules.CoxCompoundCovariate,
            "superpc": cox_rules.SupervisedComponent,
            "ridge": cox_rules.CoxRidge,
        },
        selector_rule_methods={},
        embedded_methods={
            "averaged_ridge": AveragedRidge,
            "lasso": lasso.CoxLasso,
            "elastic_net": lasso.CoxElasticNet,
        },
        default_selector="cox_score",
        default_rule="ridge",
        combine=SelectThenRegress,
    ),
}


def methods() -> pd.DataFrame:
    """Every name that ``gx.method`` knows, with its kind, description, options and outcomes.

    A method is ``selector+rule`` or a whole method. For two classes, a selector alone goes with
    the rule ``nmc``, and a rule alone with the selector ``t``. For time to event (the outcome
    ``survival``) they are ``ridge`` and ``cox_score``.

    Examples
    --------
    >>> methods().loc["knn", "options"]
    'prior, metric, k'
    >>> methods().loc["lasso", "outcomes"]
    'binary, survival'
    """
    rows = []
    for outcome_kind, catalog in CATALOGS.items():
        whole_methods = {name: rule for name, (_, rule) in catalog.selector_rule_methods.items()}
        kinds: dict[str, Mapping[str, Any]] = {
            "selector": catalog.selectors,
            "rule": catalog.rules,
            "whole method": {**whole_methods, **catalog.embedded_methods},
        }
        rows += [
            (name, kind, part.label, ", ".join(_get_option_types(part)), outcome_kind)
            for kind, parts in kinds.items()
            for name, part in parts.items()
        ]
    table = pd.DataFrame(rows, columns=["name", "kind", "description", "options", "outcomes"])
    table = table.groupby("name", sort=False).agg(
        {
            "kind": "first",
            "description": lambda labels: " or ".join(labels.unique()),
            "options": "first",
            "outcomes": ", ".join,
        }
    )
    return pd.concat(group for _, group in table.groupby("kind", sort=False))


def find_outcome_kinds(name: str | None) -> list[OutcomeKind]:
    """Return the kinds of outcome that a method supports. An unknown name is an error."""
    if name is None:
        return list(CATALOGS)
    parts = _split_name(name)
    if kinds := [kind for kind, catalog in CATALOGS.items() if catalog.find_full_name(parts)]:
        return kinds
    if len(parts) == 2:
        selector, rule = parts
        selectors = {key: c for c in CATALOGS.values() for key in c.selectors}
        rules = {key: c for c in CATALOGS.values() for key in c.rules}
        checks.check_choice("selector", selector, selectors)
        if rule not in rules:
            checks.check_choice("rule", rule, selectors[selector].rules)
        raise InputError(
            f"The selector {selector!r} is for {selectors[selector].description}, but the rule "
            f"{rule!r} is for {rules[rule].description}. `gxstats methods` lists the outcomes of "
            "each."
        )
    names = dict.fromkeys(each for catalog in CATALOGS.values() for each in catalog.list_names())
    error = create_unknown_name_error("method", name, list(names))
    raise InputError(f"{error} `gxstats methods` lists them all.")


def normalize_method_name(name: str | None, kind: OutcomeKind = "binary") -> str:
    """Return the canonical name for a kind of outcome, with any default part filled in."""
    if name is None:
        return TASKS[kind].default_method
    if full_name := CATALOGS[kind].find_full_name(_split_name(name)):
        return full_name
    supported = " or ".join(CATALOGS[each].description for each in find_outcome_kinds(name))
    raise InputError(
        f"The method {name!r} is for {supported}, but the outcome is "
        f"{CATALOGS[kind].description}. Use the default ({TASKS[kind].default_method!r}), or a "
        f"method that `gxstats methods` lists for {kind!r} outcomes."
    )


def is_quick(name: str) -> bool:
    """Whether training costs about one pass over the data, so that permutations are cheap."""
    return set(name.split("+")) <= _QUICK_COMPONENTS


def create_algorithm(
    name: str,
    n_genes: int | str,
    max_genes: int | str | None,
    options: Mapping[str, Any],
    kind: OutcomeKind = "binary",
) -> Algorithm:
    """The algorithm for a full name. An option that none of its parts has is an error."""
    catalog = CATALOGS[kind]
    parts = catalog.get_component_types(name)
    known_options = {option for part in parts for option in _get_option_types(part)}
    if unknown_options := [option for option in options if option not in known_options]:
        option_text = (
            f"Its options are {', '.join(sorted(known_options))}."
            if known_options
            else "It has none."
        )
        scope = f" for {catalog.description}" if kind != "binary" else ""
        raise InputError(
            f"The method {name!r} has no option {unknown_options[0]!r}{scope}. {option_text}"
        )
    components = [_create_component(part, options) for part in parts]

    is_embedded = name in catalog.embedded_methods
    default_limit = (parts[0] if is_embedded else catalog.combine).default_max_genes
    size = None if n_genes == "auto" else checks.check_integer("n_genes", n_genes, minimum=1)  # type: ignore[arg-type]
    limit: Any = default_limit if max_genes == "auto" else max_genes
    if limit is not None:
        limit = checks.check_integer("max_genes", limit, minimum=1)
    if "max_genes" in known_options:
        return dataclasses.replace(components[0], n_genes=size, max_genes=limit)
    if is_embedded or parts[0] is univariate.AllGenes:
        if size is not None or limit != default_limit:
            raise InputError(f"The method {name!r} takes no n_genes or max_genes.")
        if is_embedded:
            return components[0]
    return catalog.combine(
        selector=components[0],
        rule=components[1],
        n_genes=size or (_GOLUB_GENES if name == "golub" else None),
        max_genes=limit,
    )


def _split_name(name: str) -> list[str]:
    return [part.strip() for part in str(name).casefold().split("+")]


def _get_option_types(part: Any) -> dict[str, Any]:
    return {field.name: field.type for field in dataclasses.fields(part) if field.init}


def _create_component(part: Any, options: Mapping[str, Any]) -> Any:
    option_types = _get_option_types(part)
    return part(
        **{
            n: _check_option(n, value, option_types[n])
            for n, value in options.items()
            if n in option_types
        }
    )


def _check_option(name: str, value: Any, annotation: Any) -> Any:
    if typing.get_origin(annotation) is typing.Literal:
        return checks.check_choice(name, value, typing.get_args(annotation))
    if annotation is bool:
        if value not in (True, False):
            raise InputError(f"{name} must be True or False, not {value!r}.")
        return bool(value)
    return value if (name, value) == ("prior", "sample") else _OPTION_CHECKS[name](name, value)


def _check_non_negative(name: str, value: float) -> float:
    return 0.0 if value == 0 else checks.check_positive(name, value)


_OPTION_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "prior": checks.check_fraction,
    "k": functools.partial(checks.check_integer, minimum=1, maximum=1000),
    "cost": checks.check_positive,
    "penalty": checks.check_positive,
    "alpha": functools.partial(checks.check_fraction, inclusive=True),
    "no_call_below": functools.partial(checks.check_fraction, inclusive=True),
    "shrinkage": _check_non_negative,
}
