"""`psokit compare` and `psokit report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from psokit.api.sensitivity import is_sample
from psokit.cli.console import FAILED, output_to_stderr, say
from psokit.cli.folder import SAMPLE, write_trials
from psokit.cli.sensitivity import summary
from psokit.errors import ConfigError, counted, import_extra
from psokit.files import write_text
from psokit.storage.stored_run import CHECKPOINT, read_run

if TYPE_CHECKING:
    from psokit.comparison import Comparison


Out = Annotated[Path | None, typer.Option(help="The folder for the results.")]
Workers = Annotated[int | None, typer.Option(help="Processes; -1 for every core.")]
Dask = Annotated[str | None, typer.Option(help="The address of a Dask scheduler.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only validate and count.")]
RetryFailed = Annotated[
    bool, typer.Option("--retry-failed", help="Repeat the runs that failed before.")
]


def compare(
    file: Annotated[Path, typer.Argument(help="A study in TOML, YAML or JSON. It may run code.")],
    out: Out = None,
    workers: Workers = None,
    dask: Dask = None,
    dry_run: DryRun = False,
    retry_failed: RetryFailed = False,
) -> None:
    """Run the missing runs of a study, and report on it."""
    from psokit.comparison import evaluations_in_words
    from psokit.studies.runner import count_missing, run_study
    from psokit.studies.study import load_study

    executor = None if dask is None else {"name": "dask", "address": dask}
    with output_to_stderr():
        study = load_study(file, workers, executor)
    if out is None and not dry_run:
        raise ConfigError("name a folder for the results", "--out")
    runs = len(study.cells) * len(study.seeds)

    def announce(missing: int) -> None:
        counts = (
            f"{counted(len(study.problems), 'problem')} × "
            f"{counted(len(study.algorithms), 'algorithm')} × "
            f"{counted(len(study.seeds), 'seed')} = {counted(runs, 'run')} of "
            f"{evaluations_in_words([cell.budget for cell in study.cells])}; {missing:,} to do."
        )
        typer.echo(counts, err=not dry_run)

    if dry_run:
        announce(count_missing(study, out, retry_failed))
    if out is not None and not dry_run:
        try:
            with output_to_stderr():
                comparison = run_study(study, out, retry_failed, None, announce)
        except KeyboardInterrupt:
            say("The finished runs are saved, and the same command goes on from them.")
            raise
        _show(comparison, out)
        if comparison.failed:
            raise typer.Exit(FAILED)


def report(folder: Annotated[Path, typer.Argument(help="The folder of a study or a run.")]) -> None:
    """Print the state of a study or a run, finished or not, and write its tables and report."""
    from psokit.studies.outputs import REPORT_NEEDS, write_outputs
    from psokit.studies.store import FILE_NAME

    places = [each for each in (folder, folder / SAMPLE) if (each / CHECKPOINT).is_file()]
    if places and not (folder / FILE_NAME).exists():
        runs = [*map(read_run, places)]
        for place, run in zip(places, runs, strict=True):
            result = run.result
            typer.echo(summary(result) if is_sample(run.options) else result.summary(1000))
            if run.pending:
                typer.echo(f"  pending: {run.pending}")
            write_trials(result, place)
        for module in REPORT_NEEDS:
            import_extra(module, "report")
        from psokit.report.run import as_html

        sample = next((run for run in runs if is_sample(run.options)), None)
        write_text(folder / "report.html", as_html(runs[0], sample, folder / "profile.csv"))
        say(f"The report is {folder / 'report.html'}")
        return
    if not (folder / FILE_NAME).exists():
        raise ConfigError(f"there is no {folder / FILE_NAME} of a study, or {CHECKPOINT} of a run")
    comparison = write_outputs(folder)
    _show(comparison, folder)
    for module in REPORT_NEEDS:
        import_extra(module, "report")


def _show(comparison: "Comparison", folder: Path) -> None:
    from psokit.studies.tables import print_table

    print_table(comparison)
    if (folder / "report.html").exists():
        say(f"The report is {folder / 'report.html'}")
    else:
        say('For report.html: pip install "psokit[report]", and run `psokit report`.')
