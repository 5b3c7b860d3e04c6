"""Tables and a plot from a folder of the quality benchmark's runs."""

import json
from pathlib import Path

import numpy as np
from quality_specialists import SPECIALISTS
from quality_tasks import BBOB_FUNCTIONS, BBOB_SUITES, BBOB_TARGETS, GENERAL_SUITES, SUITES


def records(out: Path, suite: str, solver: str, problem: str = "*") -> list[dict]:
    paths = sorted((out / suite / solver).glob(f"{problem}-*.json"))
    return [json.loads(path.read_text()) for path in paths]


def load(out: Path, suite: str, solver: str, problem: str = "*") -> list[list[int]]:
    """For each run, the evaluations at which it reached its targets."""
    return [record["hits"] for record in records(out, suite, solver, problem)]


def score(runs: list[list[int]]) -> float:
    return float(np.mean([len(hits) for hits in runs])) / len(BBOB_TARGETS)


def is_complete(out: Path, suite: str, solver: str) -> bool:
    return len(load(out, suite, solver)) == SUITES[suite]


def cell(out: Path, suite: str, solver: str) -> str:
    if not is_complete(out, suite, solver):
        return "not run"
    runs = load(out, suite, solver)
    return f"{score(runs):.3f}" if suite in BBOB_SUITES else f"{sum(map(len, runs))}/{len(runs)}"


def _print_table(head: list[str], rows: list[list[str]]) -> None:
    for row in (head, ["---"] * len(head), *rows):
        print("|", " | ".join(row), "|")
    print()


def tables(out: Path, solvers: list[str], variants: list[str]) -> None:
    for names in (solvers, variants):
        rows = [[name, *(cell(out, suite, name) for suite in GENERAL_SUITES)] for name in names]
        _print_table(["", *GENERAL_SUITES], rows)

    rivals = ("adaptive", "pycma")
    suites = [s for s in BBOB_SUITES if all(is_complete(out, s, solver) for solver in rivals)]

    def pair(suite: str, function: int) -> str:
        return " / ".join(f"{score(load(out, suite, s, f'f{function}')):.2f}" for s in rivals)

    rows = [[f"f{f}", *(pair(suite, f) for suite in suites)] for f in BBOB_FUNCTIONS]
    _print_table([" / ".join(rivals), *suites], rows)


def against_specialists(out: Path, presets: list[str]) -> None:
    for suite in ("cec2006", "fits"):
        rows = []
        for solver in (s for s in (*presets, *SPECIALISTS[suite]) if is_complete(out, suite, s)):
            runs = records(out, suite, solver)
            hits = [run["hits"][0] for run in runs if run["hits"]]
            misses = [run["stderr_miss"] for run in runs if run["stderr_miss"] is not None]
            infeasible = sum(run["best"] == np.inf for run in runs)
            counts = (len(hits), infeasible, np.median(hits), np.mean(hits))
            worst = f"{np.max(misses):.3%}" if misses else ""
            rows.append([solver, *(f"{count:,.0f}" for count in counts), worst])
        _print_table([suite, "solved", "infeasible", "median", "mean", "worst stderr"], rows)

    def errors(solver: str) -> np.ndarray:
        return np.maximum([run["best"] for run in records(out, "cec2022", solver)], 1e-8)

    def duel(ours: np.ndarray, theirs: np.ndarray) -> str:
        ties = np.isclose(ours, theirs, rtol=0, atol=1e-8)
        wins, losses = (ours < theirs)[~ties].sum(), (ours > theirs)[~ties].sum()
        return f"{wins} : {losses}, {(wins + ties.sum() / 2) / len(ties):.0%}"

    ours, peers = (
        [solver for solver in solvers if is_complete(out, "cec2022", solver)]
        for solvers in (presets, SPECIALISTS["cec2022"])
    )
    rows = [[name, *(duel(errors(name), errors(peer)) for peer in peers)] for name in ours]
    _print_table(["cec2022: wins : losses, and the share with ties as half", *peers], rows)


def plot(out: Path, solvers: list[str], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6), layout="constrained")
    panels = figure.subplots(2, 3, sharey=True).flat
    for panel, (suite, (variables, budget)) in zip(panels, BBOB_SUITES.items(), strict=True):
        evaluations = np.geomspace(5 * variables, budget, 300)
        for index, solver in enumerate(solvers):
            if is_complete(out, suite, solver):
                runs = load(out, suite, solver)
                reached = np.searchsorted(np.sort(np.concatenate(runs)), evaluations, "right")
                share = reached / (len(runs) * len(BBOB_TARGETS))
                style = {"color": f"C{index}", "linewidth": 2.5 if index == 0 else 1.2}
                panel.semilogx(evaluations, share, label=solver, **style)
        panel.set(title=f"{variables} variables, {budget:,} evaluations", ylim=(0, 1))
        panel.grid(alpha=0.3)
    figure.axes[0].legend(frameon=False)
    figure.supxlabel("evaluations")
    figure.supylabel("share of the BBOB targets reached")
    figure.savefig(path, dpi=100)
