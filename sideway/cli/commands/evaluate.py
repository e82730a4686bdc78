"""`sideway evaluate`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sideway.cli import options, source_options
from sideway.errors import SidewayError

if TYPE_CHECKING:
    from sideway.evaluation.experiment import Entrant
    from sideway.evaluation.files.layout import FileOptions
    from sideway.evaluation.ranking import Ranking

OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@options.target
@click.option("--learner", "learners", multiple=True, default=["default"], metavar="NAME",
              help="Repeat it to compare learners. Options may follow the name: vfdt:grace=50")  # fmt: skip
@options.task
@options.learner_options
@options.field_rules
@options.label_delay
@click.option("--labels-until", type=click.IntRange(0), help="Only this many labels ever arrive.")
@click.option(
    "--max-rows", type=click.IntRange(1), help="Rows of each source.  [default: a file's all; else 100000]"
)
@click.option("--window", type=click.IntRange(1), help="Also score each stretch of this many rows.")
@options.seed
@options.as_json
@click.option("--report", type=OUTPUT, metavar="FILE.html", help="Write a page with charts.")
@click.option("--save", type=OUTPUT, help="Store the trained model, for `sideway import` or `sideway.load`.")
@source_options.file_options
def command(
    sources: tuple[str, ...], target: str | None, learners: tuple[str, ...], task: str | None,
    learner_options: dict[str, Any], label_delay: int, labels_until: int | None, max_rows: int | None,
    window: int | None, seed: int, as_json: bool, report: Path | None, save: Path | None,
    file_options: FileOptions, **rules: tuple[str, ...],
) -> None:  # fmt: skip
    """Test, then train, on files or generated streams.

    A SOURCE is a CSV, TSV, JSON Lines, Parquet or ARFF file, or a generator: sea:noise=0.05,every=2000
    """
    from sideway.evaluation.experiment import plan_trials
    from sideway.evaluation.ranking import rank_scores
    from sideway.evaluation.sources import open_source
    from sideway.evaluation.targets import look_alikes
    from sideway.evaluation.trial import Protocol

    sources, learners = tuple(dict.fromkeys(sources)), tuple(dict.fromkeys(learners))
    if save and len(sources) * len(learners) > 1:
        raise SidewayError("--save stores one model: give one source and one learner")
    check_outputs([path for path in (report, save) if path], sources)
    opened = [open_source(source, target, max_rows, seed, file_options) for source in sources]
    entrants = [entrant_of(text, {"seed": seed, "task": task} | learner_options) for text in learners]
    protocol = Protocol(label_delay, labels_until, window, watch=report is not None)
    # A comparison goes inside each JSON object, so those wait for the last trial.
    json_waits = as_json and min(len(sources), len(learners)) > 1
    results = []
    for entrant, trial in plan_trials(
        opened, entrants, rules, protocol, lambda note: click.echo(note, err=True)
    ):
        with progress(
            f"{entrant.title} on {Path(trial.source.name).name}", trial.source.expected_rows
        ) as show:
            results.append(trial.run(show))
        results[-1].scores["learner"] = entrant.title
        if entrant is entrants[0] and (alike := look_alikes(results[-1].classes)):
            shown = "; ".join(" and ".join(map(ascii, group)) for group in alike[:3])
            click.echo(f"{trial.source.name}: classes that look alike are kept apart: {shown}", err=True)
        if save:
            trial.model.save(save)
        if as_json and not json_waits:
            options.print_json(results[-1].scores)
        elif not as_json and entrant is entrants[-1]:
            print_source([result.scores for result in results[-len(entrants) :]], with_windows=bool(window))
    ranking = rank_scores([result.scores for result in results])
    if ranking:
        print_ranking(ranking, [result.scores for result in results], as_json)
    if report:
        from sideway.evaluation.report import render_report

        report.write_text(render_report(results, ranking, protocol), encoding="utf-8")
    for path in filter(None, (report, save)):
        click.echo(f"Wrote {path}", err=True)


def check_outputs(paths: list[Path], sources: tuple[str, ...]) -> None:
    """Before the work is done, not after."""
    for path in paths:
        if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise SidewayError(f"cannot write {path}: {path.parent} is not a writable folder")
        if path.exists() and any(Path(source).exists() and path.samefile(source) for source in sources):
            raise SidewayError(f"{path} is a source; write to another file")


def entrant_of(text: str, shared: dict[str, Any]) -> Entrant:
    from sideway.evaluation.experiment import Entrant

    name, _, written = text.partition(":")
    context = click.get_current_context()
    own = options.split_typed_pairs(context, context.command.params[0], filter(None, written.split(",")))
    return Entrant(text, name, shared | own)


@contextmanager
def progress(title: str, rows: int) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = [
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.completed:,} rows"),
        bars.TimeRemainingColumn(),
    ]
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(f"{title} (a first run compiles the learner)", total=None)
        # A text file's length is a guess, which the rows may outrun.
        yield lambda done: bar.update(task, description=title, completed=done, total=max(rows, done + 1))


def print_source(results: list[dict[str, Any]], with_windows: bool) -> None:
    from sideway.evaluation import tables

    click.echo(f"{results[0]['source']}: {tables.caption(results[0])}\n{tables.learners_table(results)}\n")
    if len(results) == 1 and "per_class" in results[0]:
        click.echo(f"{tables.classes_table(results[0])}\n")
    for result in results if with_windows else []:
        click.echo(f"{result['learner']}, by window\n{tables.windows_table(result)}\n")


def print_ranking(ranking: Ranking, results: list[dict[str, Any]], as_json: bool) -> None:
    from sideway.evaluation import tables

    if not as_json:
        click.echo("\n".join([str(tables.ranking_table(ranking)), *tables.ranking_verdict(ranking)]))
        return
    for result in results:
        options.print_json(result | {"comparison": asdict(ranking)})
