"""How good an answer the `adaptive` preset finds within a budget, beside other optimizers.

    python tests/benchmarks/quality.py run --out DIR [--nist DIR] [--solvers ...] [--suites ...]
    python tests/benchmarks/quality.py report --out DIR [--plot FILE]
    python tests/benchmarks/quality.py overhead

Each finished run is a file in the --out folder and is not repeated, so a folder can be filled in
stages. Delete a solver's files after changing it. docs/benchmarks/quality.md has the results.
"""

import argparse
import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

import quality_overhead
import quality_report
from quality_peers import PEERS, unconstrained
from quality_specialists import SPECIALISTS
from quality_tasks import SUITES, Counter, Finished, Task, tasks_of
from quality_variants import PRESETS, VARIANTS

SOLVERS = PRESETS | PEERS | VARIANTS
for specialists in SPECIALISTS.values():
    SOLVERS |= specialists


def measure(solver: str, task: Task) -> dict:
    counter = Counter(task)
    with contextlib.suppress(Finished):
        SOLVERS[solver](task, unconstrained(task, counter) if solver in PEERS else counter)
    return {key: getattr(counter, key) for key in ("hits", "best", "evaluations", "stderr_miss")}


def fill(folder: Path, solver: str, tasks: Iterator[Task]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for task in tasks:
        path = folder / f"{task.problem}-{task.seed}.json"
        if not path.exists():
            path.write_text(json.dumps(measure(solver, task)))


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="make the runs that the folder lacks")
    run.add_argument("--out", type=Path, required=True)
    run.add_argument("--nist", type=Path, help="the folder of NIST's .dat files; else left out")
    run.add_argument("--solvers", nargs="+", choices=SOLVERS)
    run.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    report = commands.add_parser("report", help="print the tables")
    report.add_argument("--out", type=Path, required=True)
    report.add_argument("--plot", type=Path, help="an image of targets against evaluations")
    commands.add_parser("overhead", help="time the optimizers themselves")
    return parser.parse_args()


def main() -> None:
    arguments = parse()
    if arguments.command == "overhead":
        quality_overhead.report()
    elif arguments.command == "report":
        quality_report.tables(arguments.out, [*PRESETS, *PEERS], ["adaptive", *VARIANTS])
        quality_report.against_specialists(arguments.out, [*PRESETS, *VARIANTS])
        if arguments.plot:
            quality_report.plot(arguments.out, [*PRESETS, *PEERS], arguments.plot)
    else:
        for suite in arguments.suites:
            if suite in ("nist", "fits") and arguments.nist is None:
                print(f"{suite}: left out, as there is no --nist")
                continue
            for solver in arguments.solvers or [*PRESETS, *SPECIALISTS.get(suite, PEERS)]:
                fill(arguments.out / suite / solver, solver, tasks_of(suite, arguments.nist))
                print(suite, solver, quality_report.cell(arguments.out, suite, solver), flush=True)


if __name__ == "__main__":
    main()
