"""Run benchmark suites and print their results as Markdown.

The exit status is 1 if an engine failed or counts differ. A missed target does not change it.
"""

from __future__ import annotations

import argparse
import json
import pkgutil
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from types import ModuleType

from benchmarks import machine, suites
from benchmarks.options import Options
from benchmarks.report import Table
from benchmarks.workload import MODEL_REPOSITORY, load_model


def main() -> int:
    """Run the command and return its exit status."""
    available = {
        module.name: import_module(f"{suites.__name__}.{module.name}")
        for module in pkgutil.iter_modules(suites.__path__)
        if not module.name.startswith("_")
    }
    arguments = _parse(available)
    model = load_model(arguments.model)
    options = Options(model, arguments.size, arguments.limit, frozenset(arguments.only))
    setting = machine.describe() | {"Model": f"{model.name}, {len(model.graph):,} vertices"}
    rows = [{"Item": item, "Value": value} for item, value in setting.items()]
    print(Table("Setting", rows).markdown(), flush=True)

    reports = {}
    for name in arguments.suites:
        reports[name] = available[name].run(options)
        print(f"\n{reports[name].markdown()}", flush=True)
        if arguments.json:
            # Written after each suite, so that an interrupted run keeps what it has.
            results = {suite: asdict(report) for suite, report in reports.items()}
            arguments.json.write_text(json.dumps({"setting": setting, "suites": results}, indent=1))
    return int(any(report.problems for report in reports.values()))


def _parse(available: dict[str, ModuleType]) -> argparse.Namespace:
    summaries = (f"  {name:12}{suite.__doc__.splitlines()[0]}" for name, suite in available.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(["suites:", *summaries]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="default: all")
    add("--size", type=int, metavar="N", help="vertices, instead of the size of each target")
    add("--only", nargs="+", default=[], metavar="NAME", help="variants, patterns or engines")
    add("--limit", type=float, metavar="SECONDS", help="the time limit of one timed call")
    add("--model", type=Path, metavar="FILE", help=f"an ONNX model (default: {MODEL_REPOSITORY})")
    add("--json", type=Path, metavar="FILE", help="also write every measurement here")
    arguments = parser.parse_args()

    arguments.suites = arguments.suites or list(available)
    if unknown := sorted(set(arguments.suites) - set(available)):
        parser.error(f"no suite {', '.join(unknown)}: choose from {', '.join(available)}")
    choices = dict.fromkeys(word for name in arguments.suites for word in available[name].CHOICES)
    if unknown := sorted(set(arguments.only) - set(choices)):
        parser.error(f"--only does not know {', '.join(unknown)}: choose from {', '.join(choices)}")
    if any(value is not None and value <= 0 for value in (arguments.size, arguments.limit)):
        parser.error("--size and --limit must be positive")
    if arguments.model and not arguments.model.is_file():
        parser.error(f"no such file: {arguments.model}")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"no such folder: {arguments.json.parent}")
    return arguments


if __name__ == "__main__":
    sys.exit(main())
