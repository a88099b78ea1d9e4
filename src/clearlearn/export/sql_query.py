"""A query as a chain of steps, each a SELECT from the one before, and expressions of bounded depth.

SQLite's parser stops near 20 nested CASEs, and a flat sum of 1,000 terms is too deep for it and
for DuckDB. Everything here nests by the logarithm of its size.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count

from clearlearn.core.errors import require
from clearlearn.core.text import inert
from clearlearn.export.dialects import Dialect

_FAN = 16
_LINE = 90
_LONG = 30_000  # characters
_BREAK = "\0"  # a line break of the layout: a quoted name may hold a real one


class Query:
    def __init__(self, dialect: Dialect, table: str, keep: Sequence[str]) -> None:
        self.dialect = dialect
        self._steps: list[str] = []
        self._from = ".".join(map(dialect.quote, table.split("."))) + " AS t"
        self._prefix = "stage" if table.casefold().startswith("step") else "step"
        self._taken = {b"true", b"false"}  # SQLite renames a step's column with either name
        self._tries: dict[str, Iterator[int]] = defaultdict(lambda: count(1))
        self._read: dict[bytes, str] = {}
        self._kept = {name: self.alias(f"kept {name}") for name in keep}
        self._carried = {alias: self.raw(name) for name, alias in self._kept.items()}

    def raw(self, column: str) -> str:
        """A column of the table. SQLite would take an unknown bare name for a string."""
        self._refuse_twin(self._read, self.dialect.identity(column), column)
        return f"t.{self.dialect.quote(column)}"

    def alias(self, wanted: str) -> str:
        """A new, quoted name for a step's column."""
        stem = inert(wanted).encode()[:48].decode(errors="ignore") or "_"
        names = (f"{stem} {n}" if n > 1 else stem for n in self._tries[stem])
        name = next(name for name in names if self.dialect.identity(name) not in self._taken)
        self._taken.add(self.dialect.identity(name))
        return self.dialect.quote(name)

    def step(self, purpose: str, columns: dict[str, str]) -> None:
        """The next step sees only these columns, and the kept ones."""
        if not columns:
            return
        name = f"{self._prefix}{len(self._steps) + 1}_{purpose}"
        listed = self._listed(self._carried | columns, "      ")
        self._steps.append(
            f"  {name} AS (\n    SELECT\n{listed}\n    FROM {self._from}{self.dialect.fence}\n  )"
        )
        self._from, self._carried = name, {alias: alias for alias in self._carried}

    def select(self, outputs: dict[str, str]) -> str:
        """The whole statement, with no closing semicolon, so that it can be wrapped."""
        for name in self._kept:
            clash = self.dialect.identity(name) in map(self.dialect.identity, outputs)
            require(not clash, f"--keep {name!r} has the name of an output column. Rename it.")
        columns = {name: self._carried[alias] for name, alias in self._kept.items()} | outputs
        written: dict[bytes, str] = {}
        for name in columns:
            self._refuse_twin(written, self.dialect.stored(name), name)
        if self.dialect.discount and sum(map(len, [*self._steps, *outputs.values()])) > _LONG:
            columns |= self._discounted(outputs)
        source = self._from
        if self._steps:
            steps = ",\n".join(self._steps)
            source = f"(\n  WITH\n{steps}\n  SELECT * FROM {self._from}\n) AS model"
        listed = self._listed({self.dialect.quote(n): sql for n, sql in columns.items()}, "  ")
        return f"SELECT\n{listed}\nFROM {source}\n"

    def _discounted(self, outputs: dict[str, str]) -> dict[str, str]:
        """Compute the outputs under the dialect's discount, and return their new names."""
        aliases = {name: self.alias(name) for name in outputs}
        self.step("outputs", {aliases[name]: sql for name, sql in outputs.items()})
        name = f"{self._prefix}{len(self._steps) + 1}_no_jit"
        self._steps.append(f"  {name} AS (\n{self.dialect.discount.format(x=self._from)}\n  )")
        self._from = name
        return aliases

    def _refuse_twin(self, seen: dict[bytes, str], key: bytes, name: str) -> None:
        require(
            seen.setdefault(key, name) == name,
            f"{self.dialect.name} cannot tell the columns {seen[key]!r} and {name!r} apart. "
            "Rename one, and fit again.",
        )

    def _listed(self, columns: dict[str, str], margin: str) -> str:
        require(
            len(columns) <= self.dialect.most_columns,
            f"The query needs {len(columns):,} columns, and {self.dialect.name} allows "
            f"{self.dialect.most_columns:,}. Use the duckdb dialect, or fewer columns or classes.",
        )
        return ",\n".join(
            margin + (sql if sql == name else f"{indented(sql, margin)} AS {name}")
            for name, sql in columns.items()
        ).replace(_BREAK, "\n")


def indented(sql: str, margin: str = "  ") -> str:
    return sql.replace(_BREAK, _BREAK + margin)


def case(branches: Iterable[tuple[str, str]], otherwise: str | None = None) -> str:
    """The result of the first test that holds."""
    lines = [f"WHEN {test} THEN {result}" for test, result in branches]
    if not lines:
        return otherwise or "NULL"
    lines += [f"ELSE {otherwise}"] if otherwise else []
    if sum(map(len, lines)) < _LINE:
        return f"CASE {' '.join(lines)} END"
    return indented(_BREAK.join(["CASE", *lines])) + _BREAK + "END"


def one_of(x: str, literals: Sequence[str]) -> str:
    return f"{x} = {literals[0]}" if len(literals) == 1 else f"{x} IN ({', '.join(literals)})"


def by_text(
    dialect: Dialect, x: str, results: dict[str, str], otherwise: str | None = None, depth: int = 3
) -> str:
    """The result for x's text. A long list branches on single characters first.

    A binary search would depend on the database's order of texts, and this does not.
    """
    texts: dict[str, list[str]] = defaultdict(list)
    for text, result in results.items():
        texts[result].append(text)
    if len(texts) <= 3 * _FAN or not depth:
        tests = (one_of(x, list(map(dialect.text, own))) for own in texts.values())
        return case(zip(tests, texts, strict=True), otherwise)
    at = min(range(min(max(map(len, results)), 64)), key=lambda at: _crowding(results, at))
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for text, result in results.items():
        groups[text[at : at + 1]][text] = result
    tests = (f"substr({x}, {at + 1}, 1) = {dialect.text(letter)}" for letter in groups)
    inner = (by_text(dialect, x, group, otherwise, depth - 1) for group in groups.values())
    return case(zip(tests, inner, strict=True), otherwise)


def _crowding(texts: Iterable[str], at: int) -> int:
    return sum(size**2 for size in Counter(text[at : at + 1] for text in texts).values())


def steps(x: str, edges: Sequence[str], values: Sequence[str]) -> str:
    """``values[i]`` for the first edge that x does not exceed, or else the last value."""
    changes = [i for i in range(len(edges)) if values[i] != values[i + 1]]
    edges, values = [edges[i] for i in changes], [values[i] for i in (*changes, -1)]
    size = 1
    while size * _FAN < len(values):
        size *= _FAN
    if size > 1:
        starts = range(0, len(values), size)
        values = [steps(x, edges[at : at + size - 1], values[at : at + size]) for at in starts]
        edges = edges[size - 1 :: size]
    return case(zip((f"{x} <= {edge}" for edge in edges), values, strict=False), values[-1])


def total(terms: Sequence[str]) -> str:
    plus = " + " if sum(map(len, terms)) < _LINE else f"{_BREAK}+ "
    return _grouped(terms, plus.join, lambda group: f"({indented(group)})")


def greatest(dialect: Dialect, terms: Sequence[str]) -> str:
    return _grouped(terms, lambda group: f"{dialect.greatest}({', '.join(group)})", str)


def _grouped(
    terms: Sequence[str], join: Callable[[Sequence[str]], str], wrap: Callable[[str], str]
) -> str:
    size = 4 * _FAN
    while len(terms) > size:
        groups = (terms[at : at + size] for at in range(0, len(terms), size))
        terms = [wrap(join(group)) if len(group) > 1 else group[0] for group in groups]
    return join(terms) if len(terms) > 1 else terms[0]
