"""explain and export."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from clearlearn.cli import options, terminal
from clearlearn.cli.options import Text, option
from clearlearn.core.errors import require, suggestion
from clearlearn.core.files import check_destination, write_whole

_FORMATS = ["sql", "onnx", "json", "dot"]

Rows = Annotated[Text, Argument(metavar="DATA", help="A table that holds the rows to explain.")]
_ROW = "A row of DATA to explain. The first row of data is 1. Repeatable."
Row = Annotated[list[int] | None, option("--row", "N", _ROW)]
_TO = "sql, onnx, json or dot (Graphviz). Default: by the ending of --out."
To = Annotated[Text, option("--to", "FORMAT", _TO)]
Out = Annotated[Text, option("--out", "FILE", "Default: standard output, or MODEL's name + .onnx.")]
Table = Annotated[
    Text, option("--table", "NAME", "The table or view to read. Default: data.", "SQL")
]
_DIALECTS = "sqlite (the default), duckdb or postgres."
Dialect = Annotated[Text, option("--dialect", "NAME", _DIALECTS, "SQL")]
_KEEP = "Carry a column, such as a key, along. Repeatable."
Keep = Annotated[options.Texts, option("--keep", "COL", _KEEP, "SQL")]


@options.reads_a_table
def explain(
    model: options.SavedModel,
    data: Rows = None,
    row: Row = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Show a saved model in words, or why a row gets its answer."""
    with terminal.progress(quiet=as_json):
        from clearlearn.study.applying.explaining import explain_table

        explanation = explain_table(model, data, row=row, **reading)
    if as_json:
        terminal.print_json(explanation.to_dict())
    else:
        terminal.warn(explanation.findings)
        print(explanation)


def export(
    model: options.SavedModel,
    to: To = None,
    out: Out = None,
    table: Table = None,
    dialect: Dialect = None,
    keep: Keep = None,
    as_json: options.Json = False,
) -> None:
    """Write a saved model as SQL, ONNX, JSON or Graphviz, to run where clearlearn does not."""
    to = (to or Path(out or "").suffix[1:]).lower()
    require(to, "Give --to sql, onnx, json or dot.")
    require(to in _FORMATS, f"There is no format {to!r}. {suggestion(to, _FORMATS)}")
    given = {"table": table, "dialect": dialect, "keep": keep}
    sql = {name: value for name, value in given.items() if value is not None}
    require(to == "sql" or not sql, f"--{next(iter(sql), '')} is for --to sql only. Leave it out.")
    out = out or (f"{Path(model).stem}.onnx" if to == "onnx" else None)
    if out:
        check_destination(out, [model])

    import clearlearn
    from clearlearn.store.files import load_model

    exported = getattr(clearlearn, f"to_{to}")(load_model(model), **sql)
    content = exported.SerializeToString() if to == "onnx" else exported.encode()
    if out:
        write_whole(out, content)
    if as_json:
        terminal.print_json({"format": to} | ({"saved": out} if out else {"text": exported}))
    elif out:
        terminal.say(f"Saved {out}.")
    else:
        terminal.print_csv(content)
