"""Preprocessing for training: stateless steps run once, fitted steps in every fold."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from gxstats.algorithms.base import Algorithm
from gxstats.algorithms.fold_medians import compute_fold_medians
from gxstats.algorithms.folds import CachedMatrix, Folds, take_block
from gxstats.core.errors import InputError
from gxstats.core.outcomes import Outcome
from gxstats.core.types import Bools, Floats, Ints
from gxstats.preprocessing.expression import Expression, describe_first_cell
from gxstats.preprocessing.filters import Expressed, Filter
from gxstats.preprocessing.panel import LowCountFilter, PanelSelector
from gxstats.preprocessing.pipeline import Step
from gxstats.preprocessing.reference import ReferenceGenes
from gxstats.preprocessing.steps import Impute, Transform
from gxstats.training.depth_filter import DepthNoiseFilter

# Above this fraction of expressed genes, dropping the others saves less than the copy costs.
_MAX_FRACTION_TO_COPY = 0.75


class PreparedMatrix:
    """``columns`` are the genes of the expression matrix that ``matrix`` holds.

    The steps fall into ``fixed_steps``, then perhaps a panel of reference genes, which is fitted
    once for each training set, then ``fold_steps``, which are fitted in each inner fold too.
    """

    def __init__(self, expression: Expression, steps: Sequence[Step], *, keep_all: bool) -> None:
        steps = [
            step.locate_genes(expression.genes) if isinstance(step, ReferenceGenes) else step
            for step in steps
        ]
        first_learnt = next(
            (
                i
                for i, step in enumerate(steps)
                if isinstance(step, Transform) and step.requires_fit
            ),
            len(steps),
        )
        self.fold_steps, panel_step = steps[first_learnt:], None
        if self.fold_steps and isinstance(self.fold_steps[0], ReferenceGenes):
            panel_step, self.fold_steps = self.fold_steps[0], self.fold_steps[1:]
        if expression.has_missing and not (
            self.fold_steps and isinstance(self.fold_steps[0], Impute)
        ):
            cell = describe_first_cell(
                np.isnan(expression.values), expression.samples, expression.genes
            )
            raise InputError(
                f"The value of {cell} is missing (NaN). Use preprocess='auto', or put 'impute' "
                "before any other step that learns from the data."
            )

        values, self.fixed_steps, self.filters = expression.values, [], []
        for step in steps[:first_learnt]:
            if isinstance(step, Filter):
                self.filters.append((step, step.summarize_samples(values)))
            else:
                values = step.apply(values)
                self.fixed_steps.append(step)

        # A gene that is zero in every sample (common in RNA-seq) fails the filter in every fold.
        self.columns, self.keep_all = np.arange(values.shape[1]), keep_all
        dependent_steps = [*self.fold_steps, *(self.fixed_steps if panel_step else ())]
        needs_all = any(getattr(step, "needs_whole_sample", False) for step in dependent_steps)
        needs_all |= keep_all or bool(panel_step and panel_step.genes)
        expressed_masks = [
            evidence.any(axis=0) for step, evidence in self.filters if isinstance(step, Expressed)
        ]
        if (
            expressed_masks
            and not needs_all
            and 0 < expressed_masks[0].mean() <= _MAX_FRACTION_TO_COPY
        ):
            self.columns = np.flatnonzero(expressed_masks[0])
            values = values.take(self.columns, axis=1)
            self.filters = [(step, e.take(self.columns, axis=1)) for step, e in self.filters]
        self.matrix = CachedMatrix(values)
        self.panel_selector = panel_step and PanelSelector(panel_step, self.matrix.values)
        selectors = (summary for step, summary in self.filters if isinstance(step, LowCountFilter))
        self.depth_selector = self.panel_selector or next(selectors, None)

    @property
    def only_imputes(self) -> bool:
        return [type(step) for step in self.fold_steps] == [Impute]


class TrainingData:
    """The rows of one training set, normalised to the reference genes that they select.

    The panel does not depend on the outcome, and the inner folds share it and so one matrix.
    ``columns`` are the columns of the prepared matrix that this one holds.
    """

    def __init__(self, prepared: PreparedMatrix, rows: Ints) -> None:
        self._prepared, self._source_rows = prepared, rows
        self._matrix, self._rows = prepared.matrix, rows
        self._panel_steps: list[Transform] = []
        self._cache: dict[object, object] = {}
        self.columns, self._is_quantified = np.arange(len(prepared.columns)), None
        if not prepared.panel_selector:
            return
        step, self._is_quantified = prepared.panel_selector.fit_panel(rows)
        if self._is_quantified is not None and not (prepared.fold_steps or prepared.keep_all):
            self.columns = np.flatnonzero(self._is_quantified)  # offsets the cost of the copy
        values = prepared.matrix.values
        block, panel = (take_block(values, rows, c) for c in (self.columns, step.panel_columns))
        self._matrix = CachedMatrix(step.normalize_in_place(block, panel))
        self._rows, self._panel_steps = np.arange(len(rows)), [step]

    def generate_folds(
        self, outcome: Outcome, fold: Ints, count: int, algorithm: Algorithm
    ) -> Iterator[tuple[Folds, list[Transform]]]:
        """Groups of training sets, each with the steps that its first set learnt.

        Where no step learns, or only imputation does, all the sets share one matrix as one group.
        """
        for folds, steps in self._preprocess_folds(outcome, fold, count, algorithm.uses_ranks):
            if not algorithm.is_linear and self._depth_filter:
                keep_partners = algorithm.votes_by_pairs
                folds = self._depth_filter.restrict_folds(folds, keep_partners=keep_partners)
            yield folds, steps

    @cached_property
    def _depth_filter(self) -> DepthNoiseFilter | None:
        selector, x = self._prepared.depth_selector, self._prepared.matrix.values
        return selector and DepthNoiseFilter(selector, x, self._source_rows, self.columns)

    def _preprocess_folds(
        self, outcome: Outcome, fold: Ints, count: int, uses_ranks: bool
    ) -> Iterator[tuple[Folds, list[Transform]]]:
        prepared, matrix, rows = self._prepared, self._matrix, self._rows
        gene_masks = [
            step.compute_masks(e, self._source_rows, fold, count) for step, e in prepared.filters
        ]
        if self._is_quantified is not None:
            gene_masks.append(np.tile(self._is_quantified, (count, 1)))
        if len(self.columns) < len(prepared.columns):
            gene_masks = [mask.take(self.columns, axis=1) for mask in gene_masks]
        if not prepared.fold_steps:
            eligible = _intersect_gene_masks(gene_masks)
            folds = Folds(matrix, rows, outcome, fold, count, eligible, cache=self._cache)
            yield folds, self._panel_steps
            return
        if prepared.only_imputes and not uses_ranks:
            medians = compute_fold_medians(matrix, rows, fold, count)
            eligible, fills = (
                _intersect_gene_masks([*gene_masks, ~np.isnan(medians)]),
                np.nan_to_num(medians),
            )
            folds = Folds(matrix, rows, outcome, fold, count, eligible, fills)
            yield folds, [*self._panel_steps, Impute(medians=fills[0])]
            return
        x = matrix.values if self._panel_steps else matrix.values[rows]
        for index in range(count):
            single_fold = np.where(fold == index, 0, -1)
            values, learnt, fold_gene_masks = self._fit_fold_steps(x, single_fold)
            eligible = _intersect_gene_masks(
                [*(gene_mask[[index]] for gene_mask in gene_masks), *fold_gene_masks]
            )
            folds = Folds(
                CachedMatrix(values), np.arange(len(x)), outcome, single_fold, 1, eligible
            )
            yield folds, [*self._panel_steps, *learnt]

    def _fit_fold_steps(self, x: Floats, fold: Ints) -> tuple[Floats, list[Transform], list[Bools]]:
        learnt: list[Transform] = []
        gene_masks = []
        for step in self._prepared.fold_steps:
            if isinstance(step, Filter):
                gene_masks.append(
                    step.compute_masks(step.summarize_samples(x), np.arange(len(x)), fold, 1)
                )
                continue
            training = x[fold < 0]
            if isinstance(step, Impute) and (is_empty := np.isnan(training).all(axis=0)).any():
                gene_masks.append(np.atleast_2d(~is_empty))
            if isinstance(step, ReferenceGenes):
                fitted, is_quantified = PanelSelector(step, x).fit_panel(np.flatnonzero(fold < 0))
                learnt.append(fitted)
                gene_masks += [] if is_quantified is None else [np.atleast_2d(is_quantified)]
            else:
                learnt.append(step.fit(training))
            x = learnt[-1].apply(x)
        return x, learnt, gene_masks


def _intersect_gene_masks(gene_masks: list[Bools]) -> Bools | None:
    if not gene_masks:
        return None
    eligible = np.logical_and.reduce(gene_masks)
    if not eligible.any(axis=1).all():
        raise InputError(
            "No gene passes the preprocessing filters. Check them against the data's scale."
        )
    return eligible
