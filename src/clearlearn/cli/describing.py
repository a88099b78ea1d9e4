"""describe."""

from typing import Annotated, Any

from clearlearn.cli import options, terminal
from clearlearn.core.files import check_destination, write_whole

_TARGET = "Add each column's information gain about this one."
Target = Annotated[options.Text, options.option("--target", "COL", _TARGET)]


@options.reads_a_table
def describe(
    data: options.Data,
    target: Target = None,
    report: options.Report = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Show each column's type, gaps and fitted distribution."""
    if report:
        check_destination(report, [data])
    with terminal.progress(quiet=as_json):
        from clearlearn.study.unlabelled.describing import describe_table

        description = describe_table(data, target, **reading)
        if report:
            write_whole(report, description.to_html().encode())
    if as_json:
        terminal.print_json(description.to_dict() | {"report": report})
    else:
        terminal.warn(description.findings)
        print(description)
        if report:
            terminal.say(f"Saved {report}.")
