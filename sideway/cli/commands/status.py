from datetime import datetime
from typing import Any

import click

from sideway.cli import kafka_options, options
from sideway.errors import SidewayError

TROUBLES = {
    "corrected": "corrections",
    "repeated_labels": "repeated labels",
    "expired": "records expired without a label",
    "unmatched_labels": "labels expired without a record",
    "id_clashes": "records that shared an id",
    "ambiguous_labels": "labels of shared ids",
    "labels_of_rare_classes": "labels of classes too rare to enter",
    "labels_without_a_model": "labels past --max-models",
}


@click.command()
@options.as_json
@kafka_options.model
@kafka_options.on_deployment
def command(deployment: Any, as_json: bool, model: str) -> None:
    """Show a deployment's version, totals, lag and warnings."""
    from sideway.agents.status import read_status

    status = read_status(deployment, model)
    if model and status["model"]["key"] != model:
        raise SidewayError(f"there is no model {model!r}")
    if as_json:
        options.print_json(status)
        return
    for name, text in _lines(status):
        if text:
            click.echo(f"{name:<12} {''.join(letter if letter.isprintable() else '?' for letter in text)}")


def _drift(drift: dict[str, Any], regression: bool) -> str:
    if not drift:
        return ""
    errors = " to ".join(f"{error:.4g}" if regression else f"{error:.1%}" for error in drift["errors"])
    before = f"; the last version before it is {drift['version_before']}" if "version_before" in drift else ""
    return f"{datetime.fromtimestamp(drift['time']):%d %b %H:%M:%S}, error from {errors}{before}"


def _lines(status: dict[str, Any]) -> list[tuple[str, str]]:
    model, latency = status["model"], status["latency"]
    scores, regression = model.get("scores", {}), status["task"] == "regression"

    def score(name: str) -> str:
        return "-" if name not in scores else f"{scores[name]:.4g}" if regression else f"{scores[name]:.1%}"

    baselines = f"no change {score('no_change')}, {'mean' if regression else 'majority'} {score('majority')}"
    contest = f"{model.get('challenger')} {score('challenger')}, against the champion's {score('champion')}"
    kept = [
        f"{own['version']} ({datetime.fromtimestamp(own['time']):%d %b %H:%M})"
        for own in status["checkpoints"]
    ]
    return [
        *[("WARNING", warning) for warning in status["warnings"]],
        ("deployment", f"{status['name']}, learner {model['learner']}"),
        ("models", f"{status['models']}; shown: {model['key']}" if model["key"] else ""),
        ("version", f"{status['version']}{' (pinned by a rollback)' if status['pinned'] else ''}"),
        (
            "totals",
            "{predicted:,} predicted, {rejected:,} rejected, {learned:,} learned; drifts: {drifts:,}".format(
                **status
            ),
        ),
        ("lag", "{lag:,} records to predict, {training_lag:,} labelled rows to learn".format(**status)),
        (
            "latency",
            latency and f"median {latency['p50'] * 1000:,.0f} ms, p99 {latency['p99'] * 1000:,.0f} ms",
        ),
        (
            "error" if regression else "accuracy",
            f"{score('served')} over up to 2,000 recent labels ({baselines})" if "served" in scores else "",
        ),
        ("last drift", _drift(status["last_drift"], regression)),
        ("challenger", contest if model.get("challenger") else ""),
        (
            "waiting",
            "{waiting:,} records and {labels_waiting:,} labels, ".format(**status)
            + f"{status['disk_bytes'] / 1e6:,.0f} MB on disk",
        ),
        ("join", ", ".join(f"{status[name]:,} {text}" for name, text in TROUBLES.items() if status[name])),
        ("checkpoints", ", ".join(kept)),
    ]
