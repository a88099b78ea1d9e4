"""fit, predict and evaluate."""

import json
import shlex
from contextlib import ExitStack, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from clearlearn.cli import options, terminal
from clearlearn.cli.start import without_pandas
from clearlearn.core.errors import require
from clearlearn.core.files import check_destination, write_whole
from clearlearn.core.text import inert


@options.reads_a_table
def fit(
    data: options.Data,
    target: options.Target,
    out: options.ModelOut = None,
    model: options.Models = None,
    task: options.Task = None,
    metric: options.Metric = None,
    positive: options.Positive = None,
    folds: options.Folds = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    group: options.Group = None,
    time: options.Time = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    report: options.Report = None,
    no_report: options.NoReport = False,
    show_rows: options.ShowRows = False,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Tune and score readable models on a table, and save the simplest good one."""
    out = out or _model_name(data)
    require(not (report and no_report), "Give --report or --no-report, not both.")
    report = None if no_report else report or f"{out.removesuffix('.clm')}.html"
    check_destination(out, [data])
    if report:
        require(Path(report).resolve() != Path(out).resolve(), "--report and --out must differ.")
        check_destination(report, [data])
    # Dask warns if its workers have a package that this process lacks.
    with terminal.progress(quiet=as_json), nullcontext() if scheduler else without_pandas():
        from clearlearn.cli.head_start import compiling_ahead
        from clearlearn.store.files import save
        from clearlearn.study.fitting import job

        with nullcontext() if model or jobs == 1 else compiling_ahead():
            study = job.fit(
                data, target, model=model or (), task=task, metric=metric, positive=positive,
                folds=folds, drop=drop or (), keep=keep or (), group=group, time=time, seed=seed,
                jobs=jobs, memory=memory, scheduler=scheduler, **reading,
            )  # fmt: skip
        save(study.model, out)
        if report:
            write_whole(report, study.to_html(show_rows).encode())
    if as_json:
        terminal.print_json(study.to_dict() | {"saved": out, "report": report})
    else:
        saved = inert(f"{out} and {report}" if report else out)
        usage = inert(shlex.join(["clearlearn", "predict", out, "NEW.csv"]))
        print(f"{study}\n\nSaved {saved}. To use the model: {usage}")


@options.reads_a_table
def predict(
    model: options.SavedModel,
    data: options.Data,
    out: options.TableOut = None,
    keep: options.Carry = None,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Write a prediction, and each class's probability, for every row of a table."""
    from clearlearn.study.applying import predicting
    from clearlearn.study.large import writing

    given = {"memory": memory, "scheduler": scheduler, "keep": keep or (), **reading}
    if as_json and not out:
        with terminal.progress(quiet=True):
            result = predicting.predict_table(model, data, **given)
        rows, findings = json.loads(result.frame.write_json()), list(map(asdict, result.findings))
        terminal.print_json({"rows": len(rows), "predictions": rows, "findings": findings})
        return
    with ExitStack() as stack:
        with terminal.progress(quiet=as_json):
            if out:
                written = predicting.predict_file(model, data, out, **given)
            else:
                pieces = predicting.predicted_pieces(model, data, **given)
                content, written = stack.enter_context(writing.rendered(pieces, ""))
        if not out:
            terminal.print_csv(content)
    if as_json:
        terminal.print_json(asdict(written) | {"saved": out})
    else:
        terminal.warn(written.findings)


@options.reads_a_table
def evaluate(
    model: options.SavedModel,
    data: options.Data,
    target: options.Answers = None,
    metric: options.Metric = None,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Score a saved model on new labelled rows, with 95% intervals."""
    from clearlearn.study.applying.evaluating import evaluate_table

    with terminal.progress(quiet=as_json):
        evaluation = evaluate_table(
            model, data, target=target, metric=metric, memory=memory, scheduler=scheduler, **reading
        )
    if as_json:
        terminal.print_json(evaluation.to_dict())
    else:
        terminal.warn(evaluation.findings)
        print(evaluation)


def _model_name(data: str) -> str:
    stem = Path(Path(data).name.removesuffix(".gz")).stem
    return f"{'model' if stem in ('', '-', 'stdin') else stem}.clm"
