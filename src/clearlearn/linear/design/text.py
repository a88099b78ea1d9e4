"""A design with free text: word counts follow the indicators, and like them are never scaled."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import hstack

from clearlearn.core.arrays import Indices
from clearlearn.core.training import Training
from clearlearn.linear.design.dense import CORE_INDICATORS, Design
from clearlearn.linear.options import Options
from clearlearn.linear.terms import Terms


class TextDesign(Design):
    spells_out = False

    def __init__(self, training: Training, terms: Terms, options: Options) -> None:
        super().__init__(training, terms, options)
        words = terms.words
        self.order = np.append(self.order, words)
        self.n_params += len(words)
        if self.n_params - self.n_dense <= CORE_INDICATORS:
            self.n_core = self.n_params
        self.per_row += self.counts.nnz / self.n_rows
        self.ridge = np.append(self.ridge, np.ones(len(words)))

    @cached_property
    def counts(self) -> Any:
        data = self.training.data
        return data.words[:, self.terms.word_columns(data.schema)].sorted_indices()

    @property
    def gram_is_exact(self) -> bool:
        return self.n_core == self.n_params

    @cached_property
    def mean_squares(self) -> np.ndarray:
        sparse = self.order[len(self.columns) :]
        squares = self.terms.spread[sparse] ** 2 + self.terms.mean[sparse] ** 2
        return np.append(np.ones(self.n_dense), squares)

    def _indicators(self, rows: slice | Indices) -> Any:
        if not self.groups:
            return self.counts[rows]
        return hstack([super()._indicators(rows), self.counts[rows]], "csr")
