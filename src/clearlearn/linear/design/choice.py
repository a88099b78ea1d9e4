"""Which kind of design suits some rows."""

from dataclasses import replace

from clearlearn.core.stream import Stream
from clearlearn.core.training import Training
from clearlearn.linear.census import Census, learn_terms, take_census, terms_of
from clearlearn.linear.design.dense import CORE_INDICATORS, Design
from clearlearn.linear.design.row_space import RowSpaceDesign, replaced_terms
from clearlearn.linear.design.sparse import SparseDesign
from clearlearn.linear.design.text import TextDesign
from clearlearn.linear.options import Options
from clearlearn.linear.terms import Terms

_SMALL = 2**18  # cells of a wide sparse matrix, which is then faster dense


def design_for(
    training: Training, options: Options, terms: Terms | None = None, reduce: bool = True
) -> Design:
    """With ``reduce``, an L2 fit of more terms than rows is made in the space of the rows."""
    data = training.data
    n_rows, width = data.matrix.shape
    reduce = reduce and options.penalty != 0 and not options.descends
    lasso = options.sparsifies and not training.n_classes
    stays_sparse = lasso and width <= min(CORE_INDICATORS, 4 * n_rows)  # its Gram matrix is cheap
    if reduce and data.is_sparse and n_rows < width <= _SMALL // n_rows and not stays_sparse:
        training = replace(training, data=data.dense())
    if terms is None:
        terms = learn_terms(training, options.penalty == 0, options.intercept)
    if terms.texts:
        return TextDesign(training, terms, options)
    if training.data.is_sparse:
        return SparseDesign(training, terms, options)
    if reduce and not options.sparsifies and replaced_terms(terms) > n_rows:
        return RowSpaceDesign(training, terms, options)
    return Design(training, terms, options)


def stream_design(stream: Stream, options: Options) -> Design:
    """With the terms of all the rows, which take a pass, and their sample to stand in for them."""
    sample, census = stream.sample, Census(*stream.summed_with_totals(take_census))
    terms = terms_of(census, sample.data.schema, options.penalty == 0, options.intercept)
    totals = stream.totals
    weights = sample.weights_or_ones * (totals.weight / sample.total_weight)
    design = design_for(replace(sample, weights=weights), options, terms, reduce=False)
    design.stream, step = stream, totals.first / totals.weight
    mean = stream.shift + step
    design.y_mean = design.y_shift = mean * options.intercept
    about_mean = totals.second - totals.first * step
    design.total_squares = about_mean + totals.weight * (mean - design.y_mean) ** 2
    return design
