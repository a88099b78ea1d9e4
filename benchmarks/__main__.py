"""python -m benchmarks [SUITE ...] [-k TEXT] [--skip PEER]"""

import argparse
import logging
import warnings
from dataclasses import replace
from importlib import import_module

from benchmarks.timing import report

SUITES = (
    "trees", "optimal", "linear", "lasso", "svm", "additive", "bayes", "clusters", "ica", "rl",
    "reading", "commands", "scale",
)  # fmt: skip

parser = argparse.ArgumentParser(description="Print clearlearn's speed beside its peers'.")
parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}, memory; default: all")
parser.add_argument("-k", default="", help="only the cases whose name holds this text")
parser.add_argument("--skip", action="append", default=[], help="a peer to leave out")
options = parser.parse_args()
warnings.simplefilter("ignore")
logging.disable(logging.WARNING)

for suite in options.suites or (*SUITES, "memory"):
    if suite == "memory":
        import_module("benchmarks.memory").main()
        continue
    for case in import_module(f"benchmarks.{suite}").cases():
        if options.k in case.name:
            peers = {name: peer for name, peer in case.peers.items() if name not in options.skip}
            report(replace(case, peers=peers))
