"""Measures redlock against a hand-written hiredis lock, and prints a Markdown table."""

import argparse
import os
import resource
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from lab import Lab, redis_server
from processes import BenchError
from report import TABLE_HEAD, chart
from rows import ROWS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/benchmarks/run",
        description=__doc__,
        allow_abbrev=False,
        epilog="rows:\n" + "\n".join(f"  {name:16}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", type=str.lower, help="the rows to run; all by default")
    add("--quick", action="store_true", help="one small round of each row: not for publishing")
    add("--rounds", type=int, metavar="N", help="run this many rounds")
    add("--chart", type=Path, metavar="FILE", help="draw the speed rows as an SVG")
    add("--wrap", type=shlex.split, default=[], metavar="COMMAND", help="a profiler to run under")
    add("--verbose", action="store_true", help="print each command line and its raw figures")
    add("--programs", type=Path, help=argparse.SUPPRESS)  # Without it, only check the arguments.
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}; choose from {', '.join(ROWS)}")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if arguments.chart and not arguments.chart.parent.is_dir():
        parser.error(f"--chart: there is no folder {arguments.chart.parent}")
    return arguments


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    with redis_server() as server:
        version = server.admin.info()["redis_version"]
    return f"{len(os.sched_getaffinity(0))} cores of {next(models, 'a CPU')}, Redis {version}."


def main() -> None:
    arguments = parse_arguments()
    if not arguments.programs:
        return
    # Unwinding is what stops the servers.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    # The baseline's 5,000 waiters have a connection each.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    lab = Lab(
        arguments.programs, arguments.quick, arguments.verbose, arguments.wrap, arguments.rounds
    )
    print(describe_machine(), *["A quick run: sizes are cut down."] * lab.quick)
    print(f"\n{TABLE_HEAD}", flush=True)
    figures = []
    for name in arguments.rows or ROWS:
        for figure in ROWS[name](lab):
            print(figure.table_row(), flush=True)
            figures.append(figure)
    if arguments.chart:
        arguments.chart.write_text(chart(figures))


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"tests/benchmarks/run: {error}")
