"""cluster, anomalies and sample."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from clearlearn.cli import options, terminal
from clearlearn.cli.options import option
from clearlearn.core.errors import require
from clearlearn.core.files import check_destination, write_whole
from clearlearn.core.records import Finding
from clearlearn.core.text import inert

K = Annotated[int | None, option("-k", "N", "How many clusters. Default: chosen from the data.")]
_SHARE = "Flag this share of rows, such as 0.01. Default: those that chance does not explain."
Contamination = Annotated[float | None, option("--contamination", "SHARE", _SHARE)]
Count = Annotated[int, option("-n", "N", "How many rows to draw.")]
Save = Annotated[options.Text, option("--save", "FILE", "A .clm model file to write, for predict.")]
Seed = Annotated[int, option("--seed", "N", "Seeds the random draws. Default: 0.")]
Drop = Annotated[options.Texts, option("--drop", "COL", "Leave a column out. Repeatable.")]
Keep = Annotated[
    options.Texts, option("--keep", "COL", "Use a column that was left out. Repeatable.")
]


@options.reads_a_table
def cluster(
    data: options.Data,
    k: K = None,
    out: options.TableOut = None,
    report: options.Report = None,
    save: Save = None,
    drop: Drop = None,
    keep: Keep = None,
    seed: Seed = 0,
    jobs: options.Jobs = None,
    show_rows: options.ShowRows = False,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Group similar rows, and say what sets each group apart. --out adds the column cluster."""
    _check_outputs(data, out, report, save)
    with terminal.progress(quiet=as_json):
        from clearlearn.study.unlabelled.clustering import cluster_table

        result = cluster_table(
            data, k, drop=drop or (), keep=keep or (), seed=seed, jobs=jobs, memory=memory,
            scheduler=scheduler, **reading,
        )  # fmt: skip
    _deliver(result, out, report, save, show_rows, as_json)


@options.reads_a_table
def anomalies(
    data: options.Data,
    out: options.TableOut = None,
    contamination: Contamination = None,
    report: options.Report = None,
    save: Save = None,
    drop: Drop = None,
    keep: Keep = None,
    seed: Seed = 0,
    jobs: options.Jobs = None,
    show_rows: options.ShowRows = False,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Find strange rows, and say why. --out adds the columns score, anomaly and reason."""
    _check_outputs(data, out, report, save)
    with terminal.progress(quiet=as_json):
        from clearlearn.study.unlabelled.anomalies import find_anomalies

        chosen: dict[str, Any] = {"drop": drop or (), "keep": keep or (), "seed": seed}
        result = find_anomalies(data, contamination=contamination, jobs=jobs, **chosen, **reading)
    _deliver(result, out, report, save, show_rows, as_json)


@options.reads_a_table
def sample(
    data: options.Data,
    n: Count,
    out: options.TableOut = None,
    drop: Drop = None,
    keep: Keep = None,
    seed: Seed = 0,
    jobs: options.Jobs = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Draw new rows that resemble a table's. Identifiers and free text are left empty."""
    _check_outputs(data, out)
    with terminal.progress(quiet=as_json):
        from clearlearn.study.unlabelled.sampling import sample_table

        result = sample_table(
            data, n, drop=drop or (), keep=keep or (), seed=seed, jobs=jobs, **reading
        )
    findings = [*result.findings, *(_write_table(result.frame, out) if out or not as_json else ())]
    if as_json:
        where = {"saved": out} if out else {"sample": json.loads(result.frame.write_json())}
        record = {"rows": n, "components": result.components, **where}
        terminal.print_json(record | {"findings": list(map(asdict, findings))})
    else:
        terminal.warn(findings)
        if out:
            print(inert(f"Saved {out}."))


def _check_outputs(data: str, *outputs: str | None) -> None:
    named = [output for output in outputs if output]
    for output in named:
        check_destination(output, [data])
    distinct = len({Path(output).resolve() for output in named}) == len(named)
    require(distinct, "--out, --report and --save must name different files.")


def _write_table(frame: Any, out: str | None) -> Sequence[Finding]:
    from clearlearn.report.sheets import table_bytes

    content, findings = table_bytes(frame, out or "")
    write_whole(out, content) if out else terminal.print_csv(content)
    return findings


def _deliver(
    result: Any, out: str | None, report: str | None, save: str | None, rows: bool, as_json: bool
) -> None:
    from clearlearn.store import files

    page, findings = result.to_html(rows) if report else "", list(result.findings)
    if out:
        findings += result.write(out).findings
    if report:
        write_whole(report, page.encode())
    if save:
        files.save(result.model, save)
    if as_json:
        written = {"saved": out, "report": report, "model_file": save}
        terminal.print_json(result.to_dict() | written | {"findings": list(map(asdict, findings))})
        return
    terminal.warn(findings)
    saved = ", ".join(name for name in (out, report, save) if name)
    closing = f"Saved {saved}." if saved else "To write the result for every row, give --out FILE."
    print(f"{result}\n\n{inert(closing)}")
