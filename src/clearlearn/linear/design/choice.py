"""Which kind of design suits some rows."""

from clearlearn.core.training import Training
from clearlearn.linear.census import learn_terms
from clearlearn.linear.design.dense import Design
from clearlearn.linear.design.row_space import RowSpaceDesign
from clearlearn.linear.design.sparse import SparseDesign
from clearlearn.linear.design.text import TextDesign
from clearlearn.linear.options import Options
from clearlearn.linear.terms import Terms


def design_for(
    training: Training, options: Options, terms: Terms | None = None, reduce: bool = True
) -> Design:
    """With ``reduce``, a ridge fit of more numbers than rows is made in the space of the rows."""
    if terms is None:
        terms = learn_terms(training, options.penalty == 0, options.intercept)
    if terms.texts:
        return TextDesign(training, terms, options)
    if training.data.is_sparse:
        return SparseDesign(training, terms, options)
    plain_ridge = options.penalty != 0 and not options.sparsifies and not options.descends
    if reduce and plain_ridge and len(terms.numbers) > len(training):
        return RowSpaceDesign(training, terms, options)
    return Design(training, terms, options)
