"""A page as one HTML file, with no script and nothing to fetch."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

import clearlearn
from clearlearn.core.text import inert
from clearlearn.plot.charts import short
from clearlearn.report.blocks import Page
from clearlearn.report.geometry import bars_layout, chart_layout

_OPTION = re.compile(r"(?<!\S)--[a-z][a-z-]{1,15}")


def render(page: Page, embedded: bool = False) -> str:
    """A whole document or, if ``embedded``, an element whose styles stay inside it."""
    template = _environment().get_template("page.html")
    return template.render(page=page, embedded=embedded, version=clearlearn.__version__)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("clearlearn.report"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        optimized=False,  # it takes longer than it saves on one page
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        kind=lambda block: type(block).__name__.lower(),
        bars_layout=bars_layout,
        chart_layout=chart_layout,
    )
    environment.filters.update(short=short, prose=_prose)
    return environment


def _prose(text: str) -> Markup:
    """Options are set as code, which also keeps a line from breaking between their hyphens."""
    return Markup(_OPTION.sub(r"<code>\g<0></code>", str(escape(inert(short(text, 2000))))))


def _shown(value: Any) -> Any:
    """Every value passes through here, and is then escaped."""
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value
