"""A fitted model in a notebook."""

import re
from typing import Any

from clearlearn.report.blocks import Page
from clearlearn.report.html import render
from clearlearn.report.models import model_blocks


def model_html(model: Any) -> str:
    """A model record as an HTML element. Notebooks are shared too, so it shows no rows."""
    kind = re.sub("(?<=[a-z])[A-Z]", lambda found: f" {found[0].lower()}", type(model).__name__)
    title = f"{kind} of {model.target.name}" if hasattr(model, "target") else kind
    return render(Page(title, "", model_blocks(model, rows=False)), embedded=True)
