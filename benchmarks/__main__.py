"""Usage: python -m benchmarks [SUITE ...]. Prints Markdown tables."""

import argparse
import importlib
import os
import pkgutil
import platform

from . import suites
from .timing import Result

_SCALES = {"s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs")], "B": [(2**20, "MiB"), (2**10, "KiB")]}


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _amount(cost: float, unit: str) -> str:
    scales = _SCALES[unit]
    size, name = next((scale for scale in scales if cost >= scale[0]), scales[-1])
    return f"{_figure(cost / size)} {name}"


def _row(result: Result) -> str:
    ours = result.costs["ours"]
    others = [
        f"{name} {_amount(cost, result.unit)} (**{_figure(cost / ours)}x**)"
        for name, cost in sorted(result.costs.items(), key=lambda entry: entry[1])
        if name != "ours"
    ]
    cells = [result.workload, _amount(ours, result.unit), "; ".join(others), result.target]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(known))
    chosen = parser.parse_args().suites or known
    if unknown := set(chosen) - set(known):
        parser.error(f"no suite is called {', '.join(sorted(unknown))}")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    for name in chosen:
        print(f"\n### {name}\n\n| Workload | Ours | Others (their cost over ours) | Target |")
        print("|---|---|---|---|")
        for result in importlib.import_module(f"{suites.__name__}.{name}").measure():
            print(_row(result), flush=True)


if __name__ == "__main__":
    main()
