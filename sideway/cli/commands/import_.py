from pathlib import Path
from typing import Any

import click

from sideway.cli import kafka_options

TREE_FILES = (".json", ".ubj", ".txt")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@kafka_options.model
@kafka_options.on_deployment
def command(deployment: Any, file: Path, model: str) -> None:
    """Serve a model from a file, and go on learning from there.

    FILE is Sideway's own, or trees from XGBoost (.json, .ubj) or LightGBM (.txt).
    """
    from sideway.agents.steering import import_model
    from sideway.models.model import Model
    from sideway.models.storage import MAGIC

    with file.open("rb") as opened:
        is_ours = opened.read(len(MAGIC)) == MAGIC
    if not is_ours and file.suffix.lower() in TREE_FILES:
        from sideway.models.imported import load_trees

        loaded = load_trees(file)
    else:
        loaded = Model.load(file)
    version, field = import_model(deployment, loaded, model)["version"], deployment.settings.model_by
    whose = f" where {field!r} is {model!r}" if model else f" where {field!r} is missing (see --model)"
    click.echo(f"Imported; version {version} is served{whose if field else ''}.")
