"""Formulas and column names, looked up in ``data``."""

import pandas as pd
lazy import formulaic

from gxstats.core.columns import find_column
from gxstats.core.errors import InputError
from gxstats.core.types import Values


def resolve_column(values: Values, data: pd.DataFrame | None) -> Values:
    """The column that ``values`` names, if it is a name; otherwise ``values`` itself."""
    return find_column(data, values) if isinstance(values, str) and data is not None else values


def resolve_truth(truth: Values, score: Values, data: pd.DataFrame | None) -> Values:
    """The outcome alone, or None if there is none."""
    return None if truth is None else resolve_truth_and_scores(truth, score, data)[0]


def resolve_truth_and_scores(
    truth: Values, score: Values, data: pd.DataFrame | None
) -> tuple[Values, dict[str, Values]]:
    """The outcome and the named scores, from a formula, column names or the values themselves."""
    if score is None:
        if not (isinstance(truth, str) and "~" in truth):
            raise InputError('Give the outcome and the scores, or "outcome ~ score" with data=.')
        if data is None:
            raise InputError(f"The formula {truth!r} needs data=, a DataFrame.")
        return _evaluate_formula(truth, data)
    truth = resolve_column(truth, data)
    if data is not None and isinstance(score, list | tuple) and set(map(type, score)) == {str}:
        return truth, {name: find_column(data, name) for name in score}
    if isinstance(score, pd.DataFrame):
        if score.columns.has_duplicates:
            raise InputError(
                f"Two scores are called {score.columns[score.columns.duplicated()][0]!r}."
            )
        return truth, {str(name): column for name, column in score.items()}
    if isinstance(score, dict):
        return truth, {str(name): resolve_column(column, data) for name, column in score.items()}
    score = resolve_column(score, data)
    name = getattr(score, "name", None)
    return truth, {name if isinstance(name, str) else "score": score}


def resolve_truth_and_score(
    truth: Values, score: Values, data: pd.DataFrame | None
) -> tuple[Values, Values, str]:
    """The outcome, a single score and that score's name."""
    truth, scores = resolve_truth_and_scores(truth, score, data)
    if len(scores) != 1:
        raise InputError(f"Give one score here, not {len(scores)}. marker_table() takes several.")
    [(name, values)] = scores.items()
    return truth, values, name


def _evaluate_formula(formula: str, data: pd.DataFrame) -> tuple[pd.Series, dict[str, pd.Series]]:
    def evaluate_term(term: formulaic.parser.types.Term) -> pd.Series:
        [first, *others] = term.factors
        if not others and first.eval_method.value == "lookup":
            return find_column(data, first.expr)
        matrix = formulaic.Formula([term]).get_model_matrix(data, na_action="ignore")
        if matrix.shape[1] != 1:
            raise InputError(f"The term {term} of {formula!r} must give one column of numbers.")
        return pd.Series(matrix.to_numpy()[:, 0], index=data.index, name=str(term))

    try:
        parsed = formulaic.Formula(formula)
        left, right = list(parsed.lhs), [term for term in parsed.rhs if term.degree > 0]
        if len(left) != 1 or not right:
            raise InputError(f"The formula {formula!r} must read like 'outcome ~ score'.")
        scores = [evaluate_term(term) for term in right]
        return evaluate_term(left[0]), {str(values.name): values for values in scores}
    except (formulaic.errors.FormulaicError, AttributeError) as error:
        raise InputError(f"The formula {formula!r} cannot be used: {error}") from error
