"""What a column's name suggests, and finding the column that a user means."""

import re
from collections.abc import Sequence

from clearlearn.core.errors import InputError, suggestion

_ENTITIES = frozenset({
    "account", "applicant", "athlete", "borrower", "client", "cust", "customer", "device", "donor",
    "driver", "employee", "guest", "household", "individual", "member", "participant", "passenger",
    "patient", "person", "player", "respondent", "session", "speaker", "student", "subject",
    "subscriber", "user", "visitor",
})  # fmt: skip
_RECORDS = frozenset({
    "booking", "case", "claim", "entry", "invoice", "line", "obs", "observation", "order", "policy",
    "record", "row", "sample", "serial", "ticket", "transaction", "txn",
})  # fmt: skip
_KEYS = frozenset({"id", "ids", "uid", "uuid", "guid", "identifier"})
_NUMBERINGS = frozenset({"no", "nr", "nbr", "num", "number", "key", "code", "ref", "name", "hash"})
_COUNTERS = frozenset(
    {"", "index", "idx", "row", "rownames", "rownum", "unnamed", "no", "nr", "key"}
)
_TIMES = frozenset({"date", "datetime", "day", "epoch", "month", "period", "quarter", "t", "time",
                    "timestamp", "ts", "week", "year", "yr"})  # fmt: skip


def words_of(name: str) -> list[str]:
    """
    >>> words_of("PassengerID"), words_of("customer_no. 2")
    (['passenger', 'id'], ['customer', 'no'])
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.casefold())


def names_a_key(name: str) -> bool:
    """customer_id, UserID, id_patient, invoice_no."""
    words = words_of(name) or [""]
    nouns = _ENTITIES | _RECORDS
    joined = any(
        words[-1].removesuffix(end) in nouns for end in ("id", "no") if words[-1].endswith(end)
    )
    numbered = len(words) > 1 and words[-1] in _NUMBERINGS and words[-2] in nouns
    return words[0] in _KEYS or words[-1] in _KEYS or joined or numbered


def names_an_entity(name: str) -> bool:
    """A key, or just whom the row is about: customer, Patient."""
    return names_a_key(name) or "".join(words_of(name)) in _ENTITIES | {"email", "username"}


def names_a_counter(name: str) -> bool:
    """A row number's usual names. A name of digits alone is not one of them."""
    return "".join(words_of(name)) in _COUNTERS | _RECORDS and not name.strip().isdigit()


def names_a_time(name: str) -> bool:
    return (words_of(name) or [""])[-1] in _TIMES


def find_column(name: str, columns: Sequence[str], source: str, role: str) -> str:
    """The column with exactly this name. Anything else is an error that suggests the nearest."""
    if name not in columns:
        raise InputError(f"{source} has no column {name!r} {role}. {suggestion(name, columns)}")
    return name


def names_a_person(name: str) -> bool:
    """Among several keys, customer_id matters more than order_id."""
    return any(word.removesuffix("id") in _ENTITIES for word in words_of(name))
