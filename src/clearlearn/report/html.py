"""A page as one HTML file, with no script and nothing to fetch."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import clearlearn
from clearlearn.core.text import inert
from clearlearn.plot.charts import short
from clearlearn.report.blocks import Page
from clearlearn.report.geometry import bars_layout, chart_layout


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
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        kind=lambda block: type(block).__name__.lower(),
        bars_layout=bars_layout,
        chart_layout=chart_layout,
    )
    environment.filters["short"] = short
    return environment


def _shown(value: Any) -> Any:
    """Every value passes through here, and is then escaped."""
    return inert(value) if isinstance(value, str) and not isinstance(value, Markup) else value
