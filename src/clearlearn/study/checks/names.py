"""What a column's name suggests, and finding the column that a user means."""

import re
from collections.abc import Sequence

from clearlearn.core.errors import InputError, suggestion

Names = str | Sequence[str]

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
_INDEXES = frozenset({"idx", "rownames", "rowname", "rownum", "slno", "sno", "srno", "unnamed"})
_COUNTERS = _INDEXES | {"", "code", "index", "key", "no", "nr", "seq", "seqno"}
_TIMES = frozenset({
    "at", "date", "datetime", "day", "dt", "epoch", "hour", "month", "period", "quarter", "step",
    "t", "time", "timestamp", "ts", "week", "year", "yr",
})  # fmt: skip
_AMOUNTS = frozenset({
    "age", "amount", "cost", "count", "income", "n", "num", "price", "qty", "quantity", "salary",
    "total",
})  # fmt: skip
_WRITINGS = frozenset({
    "body", "comment", "comments", "desc", "description", "headline", "item", "message", "note",
    "notes", "product", "query", "review", "subject", "summary", "text", "title",
})  # fmt: skip
_PROPERTIES = frozenset({
    "area", "category", "class", "county", "diag", "diagnosis", "district", "fips", "grade", "icd",
    "model", "postal", "postcode", "region", "score", "tract", "type", "version", "zip", "zipcode",
    "weight", "zone",
})  # fmt: skip
_CLASSES = frozenset({
    "cat", "category", "class", "cluster", "code", "diagnosis", "group", "kind", "label", "segment",
    "species", "status", "target", "type", "y",
})  # fmt: skip
_EARLIER = frozenset({
    "ago", "base", "baseline", "before", "estimate", "estimated", "expected", "forecast", "initial",
    "lag", "lagged", "last", "list", "old", "open", "past", "planned", "pre", "prev", "previous",
    "prior", "sched", "scheduled", "start", "yesterday",
})  # fmt: skip
_UNITS_OF_STUDY = frozenset({"animal", "child", "company", "family", "farm", "firm", "worker"})
# Ordinary words that end as keys do: paid, valid, lipid, steroid, casino, INR.
_NO_KEY = re.compile(
    "(ai|oi|ui|aci|bi|[bdg]ri|vali|soli|mi|pi|vi|wi|resi|rigi)d$|[aeiou]no$|^p?[fist]nr$"
)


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


def hints_at_a_key(name: str) -> bool:
    """schoolid, pupilNR, firm. Such a name is not enough: the values must agree."""
    last = (words_of(name) or [""])[-1]
    ends_so = last.endswith(("id", "nr", "no")) and not _NO_KEY.search(last)
    return ends_so or last == "pid" or "".join(words_of(name)) in _UNITS_OF_STUDY


def names_an_entity(name: str) -> bool:
    """A key, or just whom the row is about: customer, Patient."""
    return names_a_key(name) or "".join(words_of(name)) in _ENTITIES | {"email", "username"}


def names_a_counter(name: str) -> bool:
    """A row number's usual names. A name of digits alone is not one of them."""
    return "".join(words_of(name)) in _COUNTERS | _RECORDS and not name.strip().isdigit()


def names_an_index(name: str) -> bool:
    """What pandas, R and spreadsheets call a row's label, whatever the order of the rows."""
    later = re.search(r"(?<![.\d])[1-9]", name)  # "Unnamed: 3" is data that lost its name
    return "".join(words_of(name)) in _INDEXES and not later


def names_a_time(name: str) -> bool:
    """year, created_at, date_id."""
    words = [word for word in words_of(name) if word not in _KEYS | {"key"}]
    return (words or [""])[-1] in _TIMES


def names_a_writing(name: str) -> bool:
    """title, product_name: words that say something, though they are capitalised as names are."""
    words = [word for word in words_of(name) if word != "name"]
    return (words or [""])[-1] in _WRITINGS


def names_an_amount(name: str) -> bool:
    """age, n_children, total_goals; but not age_group."""
    words = words_of(name) or [""]
    return words[-1] in _AMOUNTS - {"num"} or (len(words) > 1 and words[0] in ("n", "num", "total"))


def names_a_class(name: str) -> bool:
    """label, fault_type; and the last column of a file with no header."""
    return (words_of(name) or [""])[-1] in _CLASSES | {"column"}


def names_a_property(name: str) -> bool:
    """zip, model, age, year: what rows have in common, rather than whom they are about."""
    return names_an_amount(name) or names_a_time(name) or not _PROPERTIES.isdisjoint(words_of(name))


def names_a_person(name: str) -> bool:
    """Among several keys, customer_id matters more than order_id."""
    return any(word.removesuffix("id") in _ENTITIES for word in words_of(name))


def names_an_earlier(name: str, target: str) -> bool:
    """last_price or list_price, for price; pop2010, for pop2020."""
    own, other = words_of(name), words_of(target)
    numbered = own == other and re.search(r"\d", name) and re.search(r"\d", target)
    return bool(numbered or _EARLIER.intersection(own).difference(other))


def names_the_target(name: str, target: str) -> bool:
    """price_usd or LogPrice, for price."""
    words = set(words_of(target))
    return bool(words) and words < set(words_of(name)) and not names_an_earlier(name, target)


def find_column(name: str, columns: Sequence[str], source: str, role: str) -> str:
    """The column with exactly this name. Anything else is an error that suggests the nearest."""
    if name not in columns:
        raise InputError(f"{source} has no column {name!r} {role}. {suggestion(name, columns)}")
    return name


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
