"""Why a row gets its answer, for any model whose score is a sum of parts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clearlearn.core.arrays import Floats
from clearlearn.core.errors import require
from clearlearn.core.limits import MAX_EXPLAINED_PARTS
from clearlearn.core.model import Model
from clearlearn.core.target import Label
from clearlearn.core.text import Listing, Printable, aligned, inert, rounded, signed
from clearlearn.core.words import Worded


@dataclass(frozen=True, eq=False, repr=False)
class Contributions(Printable):
    """One row's score: ``base`` plus each feature's part. ``start`` says what the base is."""

    prediction: Label
    outputs: tuple[Label, ...]
    score: Floats  # per output
    base: Floats
    features: tuple[str, ...]
    values: tuple[float | str | None, ...]
    parts: Floats  # outputs × features
    start: str = "typical row"

    def __str__(self) -> str:
        k = int(self.score.argmax())
        rows = [(f"({self.start})", rounded(self.base[k]))]
        for j in np.argsort(-np.abs(self.parts[k]), stable=True):
            value = self.values[j]
            shown = "missing" if value is None else str(value)
            shown = shown.removesuffix(".0") if isinstance(value, float) else shown
            rows.append((f"{self.features[j]} = {shown}", signed(self.parts[k, j])))
        total = "total"
        if self.outputs:
            total = f"{'log odds' if len(self.outputs) == 1 else 'score'} of {self.outputs[k]}"
        answer = inert(self.prediction) if self.outputs else rounded(float(self.prediction))
        lines = aligned([*rows, (total, rounded(self.score[k]))])
        return "\n".join([f"Predicts {answer}", *(f"  {line}" for line in lines)])


def scored_labels(model: Model) -> tuple[Label, ...]:
    """The classes that have a score. Of two, only the second has: its log odds."""
    labels = model.target.labels
    return labels[1:] if len(labels) == 2 else labels


def written_out(rows: Any, n_scores: int) -> Any:
    """Sparse rows with their zeros, since each zero gets a part in each score."""
    if not hasattr(rows, "toarray"):
        return rows
    most = max(1, MAX_EXPLAINED_PARTS // (rows.shape[1] * n_scores))
    require(
        rows.shape[0] <= most,
        f"An explanation lists all {rows.shape[1]:,} columns, which is too much for the "
        f"{rows.shape[0]:,} rows of this sparse X. Explain at most {most:,} at a time.",
    )
    return rows.toarray()


def list_contributions(
    model: Model, rows: Any, base: Floats, parts: Floats, per_word: Floats, start: str
) -> Listing[Contributions]:
    """``parts`` is outputs × rows × features. A text gets a part for each of its words."""
    schema, answers, listed = model.schema, model.predict(rows).tolist(), []
    plain = [j for j in range(len(schema.features)) if j not in schema.texts]
    names = tuple(schema.features[j].name for j in plain)
    worded, labels = isinstance(rows, Worded), scored_labels(model)
    for i, row in enumerate(rows.plain if worded else rows):
        features, own = names, parts[:, i, plain]
        values = tuple(schema.features[j].decode(row[j]) for j in plain)
        if worded:
            span = slice(*rows.counts.indptr[i : i + 2])
            words, counts = rows.counts.indices[span], rows.counts.data[span]
            features += tuple(schema.word_names[word] for word in words)
            values += tuple(counts.tolist())
            own = np.hstack([own, per_word[:, words] * counts])
        score = base + own.sum(axis=1)
        listed.append(Contributions(answers[i], labels, score, base, features, values, own, start))
    return Listing(listed)
