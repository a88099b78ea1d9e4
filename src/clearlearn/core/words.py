"""Free text as counts of words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from clearlearn.core.arrays import Floats, Indices
from clearlearn.core.blocks import parallel_map, row_blocks
from clearlearn.core.frames import Labels

# A run of letters and digits, a currency sign, or one character of a script that has no spaces.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = rf"[\p{{Sc}}{_UNSPACED}]|[\w--{_UNSPACED}]+"
_PHRASE, _SENTENCE = 3, 6  # words
_FEW_VALUES, _JUDGED, _TEXTS_AT_ONCE = 20, 2000, 8000
_SPLIT = WeakKeyDictionary[Labels, Any]()


@dataclass(frozen=True, eq=False)
class Worded:
    """Encoded rows with text. ``counts`` is sparse: rows × the words of each text column."""

    plain: Floats
    counts: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return self.plain.shape

    def __len__(self) -> int:
        return len(self.plain)

    def __getitem__(self, rows: slice | Indices) -> "Worded":
        return Worded(self.plain[rows], self.counts[rows])


def is_free_text(values: Sequence[Any], n_known: int) -> bool:
    """Whether a column's distinct values are sentences, or phrases that are not proper names."""
    share = len(values) / max(1, n_known)
    if len(values) < _PHRASE or share <= (0.2 if len(values) > _FEW_VALUES else 0.8):
        return False
    import polars as pl

    texts = pl.Series(list(map(str, values))).sort().gather_every(1 + len(values) // _JUDGED)
    words = texts.str.count_matches(rf"[{_UNSPACED}]{{1,2}}|\S+").to_numpy().mean()
    lower = texts.str.count_matches(r"(^|\s)\p{Ll}").to_numpy().mean()
    return bool(words >= _SENTENCE or (words >= _PHRASE and 2 * lower > words))


def vocabulary(labels: Labels) -> tuple[str, ...]:
    """Every word, in lower case and in sorted order."""
    return tuple(_words(labels).explode(empty_as_null=False).unique().sort())


def word_counts(labels: Labels, known: Sequence[str]) -> Any:
    """Rows × known words. Other words are ignored, and a missing text has none."""
    import polars as pl
    from scipy.sparse import csr_array

    words = _words(labels)
    codes = words.explode(empty_as_null=False).cast(pl.Enum(known), strict=False).to_physical()
    found = codes.is_not_null().to_numpy()
    texts = np.repeat(np.arange(len(words), dtype=np.int32), words.list.len().to_numpy())[found]
    cells = np.ones(len(texts)), (texts, codes.drop_nulls().cast(pl.Int32).to_numpy())
    return csr_array(cells, shape=(len(words) + 1, len(known)))[labels.codes]


def telling_words(counts: Any, classes: Indices, most: int) -> Indices:
    """The words whose presence says most about the class, by the χ² statistic."""
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(classes)), (classes, np.arange(len(classes)))))
    seen, shares = members @ counts.sign(), np.bincount(classes) / len(classes)
    totals = seen.sum(axis=0)
    used = np.flatnonzero((totals > 0) & (totals < len(classes)))
    squares = (seen.power(2).T @ (1 / shares.clip(1e-300)))[used] / totals[used] - totals[used]
    return used[np.argsort(-squares / (1 - totals[used] / len(classes)), stable=True)[:most]]


def _words(labels: Labels) -> Any:
    """Each distinct text as a list of words. A fit needs them twice, and they are slow to find."""
    import polars as pl

    def split(some: slice) -> Any:
        return texts[some].str.normalize("NFKC").str.to_lowercase().str.extract_all(_WORD)

    if labels not in _SPLIT:
        texts = pl.Series(list(map(str, labels.values)), dtype=pl.String)
        _SPLIT[labels] = pl.concat(parallel_map(split, row_blocks(len(texts), _TEXTS_AT_ONCE)))
    return _SPLIT[labels]
