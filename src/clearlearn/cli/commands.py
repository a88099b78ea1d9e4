"""fit, predict and evaluate."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from clearlearn.cli import options, terminal
from clearlearn.core.files import check_destination, write_whole
from clearlearn.core.text import inert

Columns = list[str] | None
_READING = ("sep", "header", "encoding", "sheet", "decimal", "date_format")


def fit(
    data: options.Data,
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    out: Annotated[str | None, Option(metavar="FILE", help="Where to save the model. Default: DATA's name, with .clm, here.")] = None,
    model: Annotated[Columns, Option(metavar="NAME", help="Choose only among these: tree, linear, optimal. Repeatable.")] = None,
    task: Annotated[str | None, Option(metavar="NAME", help="classification or regression.")] = None,
    metric: options.MetricName = None,
    positive: Annotated[str | None, Option(metavar="CLASS", help="The class of interest, of two.")] = None,
    folds: Annotated[str | None, Option(metavar="N|loo", help="How many folds. Default: 5.")] = None,
    drop: Annotated[Columns, Option(metavar="COL", help="Leave a column out. Repeatable.")] = None,
    keep: Annotated[Columns, Option(metavar="COL", help="Use a column that would be left out. Repeatable.")] = None,
    group: Annotated[str | None, Option(metavar="COL|none", help="Keep rows that share this value in one fold.")] = None,
    time: Annotated[str | None, Option(metavar="COL|none", help="Validate forward in time by this column.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Seeds the folds.")] = 0,
    jobs: Annotated[int | None, Option(metavar="N", help="Threads. Default: all cores.")] = None,
    no_report: Annotated[bool, Option("--no-report", help="Write no file but the model.", hidden=True)] = False,
    as_json: options.Json = False,
    sep: options.Sep = None,
    header: options.Header = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:  # fmt: skip
    """Tune and score readable models on a table, and save the simplest good one."""
    reading = _reading(locals())
    out = out or _model_name(data)
    check_destination(out, [data])
    with terminal.progress(quiet=as_json):
        from clearlearn.store.files import save
        from clearlearn.study import job

        study = job.fit(
            data, target, model=model or (), task=task, metric=metric, positive=positive, folds=folds,
            drop=drop or (), keep=keep or (), group=group, time=time, seed=seed, jobs=jobs, **reading,
        )  # fmt: skip
        save(study.model, out)
    if as_json:
        terminal.print_json(study.to_dict() | {"saved": out})
    else:
        print(f"{study}\n\nSaved {inert(out)}. To use it: clearlearn predict {inert(out)} NEW.csv")


def predict(
    model: options.SavedModel,
    data: options.Data,
    out: Annotated[str | None, Option(metavar="FILE", help="A .csv, .tsv or .parquet file. Default: standard output.")] = None,
    keep: Annotated[Columns, Option(metavar="COL", help="Carry a column along. Repeatable.")] = None,
    as_json: options.Json = False,
    sep: options.Sep = None,
    header: options.Header = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:  # fmt: skip
    """Write a prediction, and each class's probability, for every row of a table."""
    reading = _reading(locals())
    from clearlearn.report.sheets import table_bytes
    from clearlearn.study.predicting import predict_table

    if out:
        check_destination(out, [model, data])
    with terminal.progress(quiet=as_json):
        result = predict_table(model, data, keep=keep or (), **reading)
    findings = list(result.findings)
    if out or not as_json:
        content, escapes = table_bytes(result.frame, out or "")
        findings += escapes
        write_whole(out, content) if out else terminal.print_csv(content)
    if as_json:
        where = {"saved": out} if out else {"predictions": json.loads(result.frame.write_json())}
        terminal.print_json(
            {"rows": len(result.frame), **where, "findings": list(map(asdict, findings))}
        )
    else:
        terminal.warn(findings)


def evaluate(
    model: options.SavedModel,
    data: options.Data,
    target: Annotated[str | None, Option(metavar="COL", help="The column of answers, if not named as at fit.")] = None,
    metric: options.MetricName = None,
    as_json: options.Json = False,
    sep: options.Sep = None,
    header: options.Header = None,
    encoding: options.Encoding = "utf-8",
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:  # fmt: skip
    """Score a saved model on new labelled rows, with 95% intervals."""
    reading = _reading(locals())
    from clearlearn.study.evaluating import evaluate_table

    with terminal.progress(quiet=as_json):
        evaluation = evaluate_table(model, data, target=target, metric=metric, **reading)
    if as_json:
        terminal.print_json(evaluation.to_dict())
    else:
        terminal.warn(evaluation.findings)
        print(evaluation)


def _reading(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in _READING}


def _model_name(data: str) -> str:
    stem = Path(Path(data).name.removesuffix(".gz")).stem
    return f"{'model' if stem in ('', '-', 'stdin') else stem}.clm"
