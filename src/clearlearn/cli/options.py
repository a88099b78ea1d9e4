"""The commands' arguments and options."""

from inspect import Signature, signature
from typing import Annotated, Any

from typer import Argument, Option


def option(flag: str, metavar: str | None, help: str, panel: str | None = None) -> Any:
    return Option(flag, metavar=metavar, help=help, show_default=False, rich_help_panel=panel)


def _scoring(flag: str, metavar: str, help: str) -> Any:
    return option(flag, metavar, help, "Columns and scoring")


def _reading(flag: str, metavar: str | None, help: str) -> Any:
    return option(flag, metavar, help, "Reading the table")


Text = str | None
Texts = list[str] | None

_FORMATS = "CSV, TSV, Excel, ODS, Parquet or JSON Lines; - is standard input."
Data = Annotated[str, Argument(metavar="DATA", help=_FORMATS)]
SavedModel = Annotated[str, Argument(metavar="MODEL", help="A .clm file.")]
Json = Annotated[bool, option("--json", None, "Print one JSON object and nothing else.")]

Target = Annotated[str, option("--target", "COL", "The column to predict.")]
ModelOut = Annotated[Text, option("--out", "FILE", "The model file. Default: DATA's name + .clm.")]
_MODELS = "tree, linear, additive, bayes (the usual four), small-tree, optimal, perceptron, svm."
Models = Annotated[Texts, option("--model", "NAME", _MODELS)]
Jobs = Annotated[int | None, option("--jobs", "N", "Threads. Default: all cores.")]
_BUDGET = "Stream a table that needs more, such as 2GB. Default: half of the memory."
Memory = Annotated[Text, option("--memory", "SIZE", _BUDGET, "Large tables")]
Scheduler = Annotated[Text, option("--scheduler", "ADDRESS", "A Dask cluster.", "Large tables")]
Report = Annotated[Text, option("--report", "FILE", "The HTML page to write.")]
NoReport = Annotated[bool, option("--no-report", None, "Write no page.")]
ShowRows = Annotated[bool, option("--show-rows", None, "Let the page show rows of the table.")]

Task = Annotated[Text, _scoring("--task", "NAME", "classification or regression.")]
_METRICS = "accuracy, balanced_accuracy, auc, log_loss, f1, r2, rmse or mae."
Metric = Annotated[Text, _scoring("--metric", "NAME", _METRICS)]
Positive = Annotated[Text, _scoring("--positive", "CLASS", "The class of interest, of two.")]
Folds = Annotated[Text, _scoring("--folds", "N|loo", "Default: 5, or 3 from 100,000 rows.")]
Drop = Annotated[Texts, _scoring("--drop", "COL", "Leave a column out. Repeatable.")]
Keep = Annotated[Texts, _scoring("--keep", "COL", "Use a column that was left out. Repeatable.")]
Group = Annotated[Text, _scoring("--group", "COL|none", "Rows that share this stay in one fold.")]
Time = Annotated[Text, _scoring("--time", "COL|none", "Validate forward in time by this column.")]
Seed = Annotated[int, _scoring("--seed", "N", "Seeds the folds. Default: 0.")]

TableOut = Annotated[Text, option("--out", "FILE", "A .csv, .tsv or .parquet file to write.")]
Carry = Annotated[Texts, option("--keep", "COL", "Carry a column along. Repeatable.")]
Answers = Annotated[Text, option("--target", "COL", "The answers, if not named as at fit.")]

_HEADER = "Whether the first row holds names. Without, they are column_1, column_2, ..."


def _reading_options(
    *,
    sep: Annotated[Text, _reading("--sep", "CHAR", "The separator, or tab.")] = None,
    header: Annotated[bool | None, _reading("--header/--no-header", None, _HEADER)] = None,
    encoding: Annotated[str, _reading("--encoding", "NAME", "If not UTF-8: cp1252, ...")] = "utf-8",
    sheet: Annotated[Text, _reading("--sheet", "NAME", "The workbook's sheet.")] = None,
    decimal: Annotated[Text, _reading("--decimal", "MARK", "A point or a comma.")] = None,
    date_format: Annotated[Text, _reading("--date-format", "FORMAT", "Such as %d/%m/%Y.")] = None,
) -> None:
    """Only the signature is used."""


def reads_a_table(command: Any) -> Any:
    """Give a command the reading options, which arrive in its closing ``**reading``."""
    *own, _ = signature(command).parameters.values()
    command.__signature__ = Signature([*own, *signature(_reading_options).parameters.values()])
    command.__annotations__ |= _reading_options.__annotations__
    return command
