"""Which columns the models may learn from, and saying why the others are left out."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from clearlearn.core.errors import InputError, quoted
from clearlearn.core.records import Finding
from clearlearn.study.checks import roles as why
from clearlearn.study.checks.names import names_a_counter
from clearlearn.study.checks.roles import Role, plain_kind

DROPPED, GROUPING, LEAK = "dropped by you", "groups the rows", "gives the target away"

_SAID = (
    (
        "id",
        (why.ROW_KEY, why.NEARLY_KEY, why.ROW_NUMBER, why.ENTITY),
        "Left out as an identifier: {}. --keep COLUMN uses one.",
    ),
    ("text", (why.FREE_TEXT,), "Left out as free text, which these models do not read: {}."),
    ("constant", (why.CONSTANT, why.EMPTY), "Left out as empty or constant: {}."),
)


def apply_options(
    roles: list[Role],
    frame: pl.DataFrame,
    drop: Collection[str],
    keep: Collection[str],
    group: str | None,
) -> list[Role]:
    """The user's word overrides ours. A lone run of numbers is x, not a row number."""
    chosen = []
    for role in roles:
        if role.name in drop:
            role = replace(role, reason=DROPPED)
        elif role.name in keep and role.reason:
            role = _restored(role, frame)
        elif role.name == group and role.name not in keep:
            role = replace(role, kind="id", reason=GROUPING)
        chosen.append(role)
    if not any(role.used for role in chosen):
        chosen = [
            _restored(r, frame) if r.reason == why.ROW_NUMBER and not names_a_counter(r.name) else r
            for r in chosen
        ]
    return chosen


def with_text(roles: list[Role]) -> list[Role]:
    """For models that read words."""
    return [replace(role, reason="") if role.reason == why.FREE_TEXT else role for role in roles]


def used_columns(frame: pl.DataFrame, roles: list[Role], source: str) -> pl.DataFrame:
    """The columns in use. Numbers that serve as codes become text."""
    used = [role for role in roles if role.used]
    if not used:
        left = ", ".join(f"{quoted([role.name])} ({role.reason})" for role in roles[:5])
        remedy = f"Left out: {left}. Use --keep COLUMN to learn from one." if roles else "Add some."
        raise InputError(f"{source} has no columns to learn from. {remedy}")
    return pl.DataFrame([
        frame[role.name].cast(pl.Int128).cast(pl.String)
        if role.kind == "category" and frame[role.name].dtype.is_numeric() else frame[role.name]
        for role in used
    ])  # fmt: skip


def left_out_findings(roles: list[Role]) -> list[Finding]:
    findings = []
    for kind, reasons, message in _SAID:
        if names := tuple(role.name for role in roles if role.reason in reasons):
            findings.append(Finding(kind, names, message.format(quoted(names, 8))))
    if names := tuple(role.name for role in roles if role.kind == "text" and role.used):
        message = f"Read as word counts, by the linear and bayes models only: {quoted(names, 8)}."
        findings.append(Finding("text", names, message))
    return findings


def _restored(role: Role, frame: pl.DataFrame) -> Role:
    return replace(
        role,
        kind="category" if role.reason == why.ENTITY else plain_kind(frame[role.name]),
        reason="",
    )
