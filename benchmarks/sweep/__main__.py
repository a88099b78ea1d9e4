"""python -m benchmarks.sweep [-k TEXT ...] [--everything]"""

import argparse
import json
import logging
import warnings
from dataclasses import asdict
from pathlib import Path

from benchmarks.sweep import library

parser = argparse.ArgumentParser(description="Time every feature on every shape, beside its peers.")
parser.add_argument("-k", action="append", default=[], help="only cases whose name holds this text")
parser.add_argument("--everything", action="store_true", help="put every shape in frames too")
parser.add_argument("--log", type=Path, help="add each result to this file of JSON lines")
options = parser.parse_args()
warnings.simplefilter("ignore")
logging.disable(logging.WARNING)


def wanted(case):
    return all(text in case.name for text in options.k)


for result in library.results(wanted, options.everything):
    print(result, flush=True)
    if options.log:
        with options.log.open("a") as log:
            print(json.dumps(asdict(result)), file=log)
