"""What differs between databases: literals, casts and limits. In a template, {x} is the cell."""

import math
import re
from decimal import Decimal
from string import ascii_lowercase, ascii_uppercase

from clearlearn.core.errors import require
from clearlearn.core.target import Label
from clearlearn.core.text import inert
from clearlearn.export.spellings import SPACES


class Dialect:
    name: str
    most_columns: int
    fence: str  # stops the planner from copying a step's expressions into each later use
    discount = ""  # the rows of a long query, unchanged, at a lower estimated cost
    character = "chr"
    greatest = "greatest"
    collation = '"binary"'  # a column's own may ignore case or accents
    tidy: str  # ASCII letters in lower case, and each run of spaces as one
    is_boolean: str
    is_number: str
    whole_text: str  # as text, but a stored 3.0 is 3
    number_cell = (
        "CASE WHEN lower(trim(CAST({x} AS TEXT))) NOT IN ({gaps})"
        " THEN CAST({x} AS DOUBLE PRECISION) END"
    )
    date_cell: str
    date_part = "CAST(extract({field} FROM {x}) AS DOUBLE PRECISION)"
    fields = ("year", "month", "dow", "hour")

    def quote(self, name: str) -> str:
        require(
            name and "\0" not in name,
            f"SQL cannot name a table or column {name!r}. Rename it.",
        )
        return '"' + name.replace('"', '""') + '"'

    def stored(self, name: str) -> bytes:
        """As much of a name as the database keeps."""
        return name.encode()

    def identity(self, name: str) -> bytes:
        """Two names with one identity are the same column to the database."""
        return name.encode().lower()

    def text(self, value: str) -> str:
        """Control characters and backslashes go by number, which no setting or client rereads."""
        if value.isprintable() and "\\" not in value:
            return "'" + value.replace("'", "''") + "'"
        odd = re.escape("".join({c for c in value if c == "\\" or inert(c) != c}))
        parts = [
            f"{self.character}({ord(part)})" if i % 2 else "'" + part.replace("'", "''") + "'"
            for i, part in enumerate(re.split(f"([{odd}])", value) if odd else [value])
            if part
        ]
        return parts[0] if len(parts) == 1 else f"({' || '.join(parts)})"

    def number(self, value: float) -> str:
        """A double."""
        return repr(float(value))

    def exact(self, value: float) -> str:
        """This very double, to the last bit, for comparing with a column."""
        return self.number(value)

    def label(self, value: Label) -> str:
        if isinstance(value, str):
            return self.text(value)
        return self.number(value) if isinstance(value, float) else str(value).upper()


class SQLite(Dialect):
    """It casts any text to 0 or NULL, so a bad cell is made to fail, as a JSON path."""

    name = "SQLite"
    most_columns = 2000
    fence = " LIMIT -1 OFFSET 0"
    character = "char"
    greatest = "max"
    is_boolean = "typeof({x}) = 'integer'"
    is_number = "typeof({x}) <> 'text'"
    tidy = (
        "lower(CASE WHEN {x} NOT GLOB '*[^ -~]*' AND instr({x}, '  ') = 0 THEN {x} ELSE "
        + "replace(" * 8
        + "{x}"
        + "".join(f", char({ord(space)}), ' ')" for space in SPACES[1:])
        + ", ' ', ' ' || char(65535)), char(65535) || ' ', ''), char(65535), '') END)"
    )
    whole_text = (
        "CAST(CASE WHEN typeof({x}) = 'real' AND {x} = CAST({x} AS INTEGER)"
        " THEN CAST({x} AS INTEGER) ELSE {x} END AS TEXT)"
    )
    number_cell = (
        "CASE WHEN CAST({x} AS NUMERIC) = {x} THEN CAST({x} AS REAL)"
        " WHEN lower(trim({x})) NOT IN ({gaps})"
        " THEN json_extract('0', 'not a number: ' || {x}) END"
    )
    date_cell = (
        "CASE WHEN lower(trim({x})) NOT IN ({gaps}) THEN coalesce("
        "CASE WHEN trim({x}) LIKE '____-__-__%' THEN datetime(substr(trim({x}), 1, 16)) END,"
        " json_extract('0', 'not an ISO date: ' || {x})) END"
    )
    date_part = "CAST(strftime('{field}', {x}) AS REAL)"
    fields = ("%Y", "%m", "%w", "%H")

    def exact(self, value: float) -> str:
        """SQLite can misread a long decimal by a bit. It divides exact numbers correctly."""
        decimal = Decimal(self.number(value))
        places = max(0, -int(decimal.as_tuple().exponent))
        whole = int(decimal.scaleb(places))
        if abs(whole) < 2**53 and places <= 18:
            return self.number(value) if places <= 4 else f"({whole}.0 / {10**places})"
        fraction, power = math.frexp(value)
        full, rest = divmod(abs(power - 53), 62)
        factors = [f"CAST({int(fraction * 2**53)} AS REAL)", *[2**62] * full, 2**rest]
        return f"({(' * ' if power > 53 else ' / ').join(map(str, factors))})"


class DuckDB(Dialect):
    name = "DuckDB"
    most_columns = 1_000_000
    fence = ""
    is_boolean = "typeof({x}) = 'BOOLEAN'"
    is_number = "typeof({x}) <> 'VARCHAR'"
    tidy = (
        "CASE WHEN regexp_full_match({x}, '[ -~]*') AND instr({x}, '  ') = 0 THEN lower({x}) ELSE "
        "translate("
        r"regexp_replace({x}, '[ \t\n\r\x{{a0}}\x{{3000}}]+', ' ', 'g'),"
        f" '{ascii_uppercase}', '{ascii_lowercase}') END"
    )
    whole_text = (
        "CASE WHEN typeof({x}) = 'VARCHAR' THEN CAST({x} AS TEXT)"
        " ELSE regexp_replace(CAST({x} AS TEXT), '[.]0+$', '') END"
    )
    date_cell = (
        "CASE WHEN lower(trim(CAST({x} AS TEXT))) NOT IN ({gaps}) THEN CAST("
        "CASE WHEN trim(CAST({x} AS TEXT)) LIKE '____-__-__%'"
        " THEN substr(trim(CAST({x} AS TEXT)), 1, 16)"
        " ELSE error('not an ISO date: ' || CAST({x} AS TEXT)) END AS TIMESTAMP) END"
    )

    def number(self, value: float) -> str:
        """Without an exponent, a literal is a DECIMAL."""
        text = repr(float(value))
        return text if "e" in text else f"{text.removesuffix('.0')}e0"


class PostgreSQL(Dialect):
    name = "PostgreSQL"
    most_columns = 1600
    fence = " OFFSET 0"
    # The planner guesses a tenth of the rows for each unknown limit, and 1,000 for the series.
    discount = """\
    -- Changes no row. It lowers the estimated cost, since JIT takes minutes on a query this long.
    SELECT c.* FROM (
      SELECT * FROM (
        SELECT * FROM (SELECT * FROM {x} LIMIT (SELECT NULL::int)) AS a LIMIT (SELECT NULL::int)
      ) AS b LIMIT (SELECT NULL::int)
    ) AS c, generate_series(1, (SELECT 1))"""
    is_boolean = "pg_typeof({x}) = 'boolean'::regtype"
    is_number = "pg_typeof({x}) IN ('int2'::regtype, 'int4', 'int8', 'numeric', 'float8')"
    collation = '"C"'
    tidy = r"regexp_replace(lower({x}), E'[ \\t\\n\\r\\u00a0\\u3000]+', ' ', 'g')"
    whole_text = (
        "CASE WHEN pg_typeof({x}) = 'numeric'::regtype"
        " THEN regexp_replace(CAST({x} AS TEXT), '[.]0+$', '') ELSE CAST({x} AS TEXT) END"
    )
    # Other text would be read by the server's own order of day and month.
    date_cell = (
        "CASE WHEN pg_typeof({x}) IN ('date'::regtype, 'timestamp', 'timestamptz')"
        " OR trim(CAST({x} AS TEXT)) LIKE '____-__-__%' THEN CAST({x} AS TIMESTAMP)"
        " WHEN lower(trim(CAST({x} AS TEXT))) NOT IN ({gaps})"
        " THEN CAST('not an ISO date: ' || {x} AS TIMESTAMP) END"
    )

    def stored(self, name: str) -> bytes:
        return name.encode()[:63].decode(errors="ignore").encode()

    def identity(self, name: str) -> bytes:
        return self.stored(name)

    def number(self, value: float) -> str:
        return f"{float(value)!r}::float8"

    def exact(self, value: float) -> str:
        return repr(float(value))


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": PostgreSQL()}
