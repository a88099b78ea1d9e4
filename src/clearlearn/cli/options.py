"""The commands' arguments and options."""

from typing import Annotated, Any

from typer import Argument, Option


def _option(flag: str, metavar: str | None, help: str, panel: str | None = None) -> Any:
    return Option(flag, metavar=metavar, help=help, show_default=False, rich_help_panel=panel)


def _scoring(flag: str, metavar: str, help: str) -> Any:
    return _option(flag, metavar, help, "Columns and scoring")


def _reading(flag: str, metavar: str | None, help: str) -> Any:
    return _option(flag, metavar, help, "Reading the table")


Text = str | None
Texts = list[str] | None

_FORMATS = "CSV, TSV, Excel, ODS, Parquet or JSON Lines; - is standard input."
Data = Annotated[str, Argument(metavar="DATA", help=_FORMATS)]
SavedModel = Annotated[str, Argument(metavar="MODEL", help="A .clm file.")]
Json = Annotated[bool, _option("--json", None, "Print one JSON object and nothing else.")]

Target = Annotated[str, _option("--target", "COL", "The column to predict.")]
ModelOut = Annotated[Text, _option("--out", "FILE", "The model file. Default: DATA's name + .clm.")]
Models = Annotated[Texts, _option("--model", "NAME", "tree, linear or optimal. Repeatable.")]
Jobs = Annotated[int | None, _option("--jobs", "N", "Threads. Default: all cores.")]
NoReport = Annotated[bool, Option("--no-report", help="Write no file but the model.", hidden=True)]

Task = Annotated[Text, _scoring("--task", "NAME", "classification or regression.")]
_METRICS = "accuracy, balanced_accuracy, auc, log_loss, f1, r2, rmse or mae."
Metric = Annotated[Text, _scoring("--metric", "NAME", _METRICS)]
Positive = Annotated[Text, _scoring("--positive", "CLASS", "The class of interest, of two.")]
Folds = Annotated[Text, _scoring("--folds", "N|loo", "How many folds. Default: 5.")]
Drop = Annotated[Texts, _scoring("--drop", "COL", "Leave a column out. Repeatable.")]
Keep = Annotated[Texts, _scoring("--keep", "COL", "Use a column that was left out. Repeatable.")]
Group = Annotated[Text, _scoring("--group", "COL|none", "Rows that share this stay in one fold.")]
Time = Annotated[Text, _scoring("--time", "COL|none", "Validate forward in time by this column.")]
Seed = Annotated[int, _scoring("--seed", "N", "Seeds the folds. Default: 0.")]

TableOut = Annotated[Text, _option("--out", "FILE", "A .csv, .tsv or .parquet file to write.")]
Carry = Annotated[Texts, _option("--keep", "COL", "Carry a column along. Repeatable.")]
Answers = Annotated[Text, _option("--target", "COL", "The answers, if not named as at fit.")]

Sep = Annotated[Text, _reading("--sep", "CHAR", "The separator, or tab.")]
_HEADER = "Whether the first row holds names. Without, they are column_1, column_2, ..."
Header = Annotated[bool | None, _reading("--header/--no-header", None, _HEADER)]
Encoding = Annotated[str, _reading("--encoding", "NAME", "If not UTF-8: cp1252, utf-16, ...")]
Sheet = Annotated[Text, _reading("--sheet", "NAME", "The workbook's sheet.")]
Decimal = Annotated[Text, _reading("--decimal", "MARK", "The decimal mark: a point or a comma.")]
DateFormat = Annotated[Text, _reading("--date-format", "FORMAT", "Such as %d/%m/%Y.")]
