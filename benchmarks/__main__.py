"""Time every feature, and print a Markdown table: python -m benchmarks [NAME ...]"""

import sys
from importlib import import_module

from benchmarks.timing import SHARED

FEATURES = ("fitting", "reporting", "studies", "reading", "modes", "gating", "count", "app")

if not SHARED.is_dir():
    sys.exit("The benchmarks need the public data in ../shared.")
print("| What | Seconds | Peak MB | |\n|---|---:|---:|---|")
for name in sys.argv[1:] or FEATURES:
    for row in import_module(f"benchmarks.{name}").run():
        memory = f"{row.megabytes:,.0f}" if row.megabytes else ""
        print(f"| {row.label} | {row.seconds:.3g} | {memory} | {row.remark} |", flush=True)
