import argparse
import re
import sys

from benchmarks import latency, load, rivals, sweep

parser = argparse.ArgumentParser(
    prog="benchmarks", description="Times urnstat beside its peers, and prints Markdown tables."
)
parser.add_argument("--seed", type=int, default=1, help="draws other inputs")
parser.add_argument(
    "--only", default="", help="a regular expression for the rows to run; the other tables are sweep and load"
)
arguments = parser.parse_args()

rivals.install()
agreed = latency.report(arguments.seed, arguments.only)
if re.search(arguments.only, "sweep"):
    print()
    agreed &= sweep.report(arguments.seed)
if re.search(arguments.only, "load"):
    print()
    load.report(arguments.seed)
sys.exit(0 if agreed else "Some p-values differ from a peer's.")
