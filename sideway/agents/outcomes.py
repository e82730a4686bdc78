"""A labelled block as the curator and the detectors need it: labels beside what was served."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sideway.agents.reading import label_of
from sideway.models.arrays import Array, Floats
from sideway.models.features.labels import Coded, class_key, target_values
from sideway.topics.internal import LabelledBlock, Unpacked


@dataclass
class Outcomes:
    rows: Unpacked
    labels: Coded
    keys: Array  # of the labels' classes; empty texts in a regression
    predicted: Array
    errors: Floats  # 0 or 1, or in a regression the distance; NaN where there was no model to answer


def outcomes_of(block: LabelledBlock, regression: bool) -> Iterator[Outcomes]:
    texts = block.texts(block.labels)
    place_of = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    places = np.fromiter(map(place_of.__getitem__, texts), np.int64, len(texts))
    distinct = [label_of(text) for text in place_of]
    for rows in block.by_model():
        used, own = np.unique(places[rows.rows], return_inverse=True)
        labels, predicted = Coded([distinct[place] for place in used.tolist()], own), rows.predicted()
        if regression:
            keys, errors = predicted, np.abs(rows.answers - target_values(labels))
        else:
            keys = np.array([class_key(label) for label in labels.distinct], object)[own]
            errors = np.where(predicted == "", np.nan, predicted != keys)
        yield Outcomes(rows, labels, keys, predicted, errors)
