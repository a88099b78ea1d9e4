"""python -m benchmarks.sweep [-k TEXT ...] [--everything] [--log FILE [--chart FILE]]"""

import argparse
import json
import logging
import warnings
from dataclasses import asdict
from itertools import chain
from pathlib import Path

from benchmarks.sweep import commands, library, summary
from benchmarks.sweep.results import Result

parser = argparse.ArgumentParser(description="Time every feature on every shape, beside its peers.")
parser.add_argument("-k", action="append", default=[], help="only cases whose name holds this text")
parser.add_argument("--everything", action="store_true", help="every shape in every interface")
parser.add_argument("--log", type=Path, help="keep results here; a case run again replaces its own")
parser.add_argument("--chart", type=Path, help="print the table of the log, and draw its chart")
options = parser.parse_args()
warnings.simplefilter("ignore")
logging.disable(logging.WARNING)


def wanted(case):
    return all(text in case.name for text in options.k)


def run():
    for result in chain(*(s.results(wanted, options.everything) for s in (library, commands))):
        print(result, flush=True)
        if options.log:
            with options.log.open("a") as log:
                print(json.dumps(asdict(result)), file=log)


def summarise():
    logged = (Result(**json.loads(line)) for line in options.log.read_text().splitlines())
    results = list({(result.name, result.step): result for result in logged}.values())
    print(summary.table(results))
    summary.chart(results).savefig(options.chart, dpi=110)


if options.chart and not options.log:
    parser.error("--chart needs the --log of a run")
summarise() if options.chart else run()
