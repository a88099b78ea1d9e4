"""Arguments that several commands share."""

from typing import Annotated, Any

from typer import Argument, Option

Data = Annotated[
    str,
    Argument(
        metavar="DATA", help="CSV, TSV, Excel, ODS, Parquet or JSON Lines; - is standard input."
    ),
]
SavedModel = Annotated[str, Argument(metavar="MODEL", help="A .clm file.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
MetricName = Annotated[
    str | None,
    Option(
        "--metric",
        metavar="NAME",
        help="accuracy, balanced_accuracy, auc, log_loss, f1, r2, rmse or mae.",
    ),
]


def _reading(*names: str, help: str, metavar: str | None = None) -> Any:
    return Option(
        *names, help=help, metavar=metavar, show_default=False, rich_help_panel="Reading the table"
    )


Sep = Annotated[str | None, _reading("--sep", metavar="CHAR", help="The separator, or tab.")]
Header = Annotated[
    bool | None,
    _reading(
        "--header/--no-header", help="Whether the first row holds names. Without: column_1, ..."
    ),
]
Encoding = Annotated[
    str, _reading("--encoding", metavar="NAME", help="If not UTF-8: cp1252, utf-16, ...")
]
Sheet = Annotated[str | None, _reading("--sheet", metavar="NAME", help="The workbook's sheet.")]
Decimal = Annotated[
    str | None, _reading("--decimal", metavar="MARK", help="The decimal mark: . or ,")
]
DateFormat = Annotated[
    str | None, _reading("--date-format", metavar="FORMAT", help="Such as %d/%m/%Y.")
]
