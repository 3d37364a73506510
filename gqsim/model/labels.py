"""Which queues the labels of a pandas series or data frame stand for. pandas itself is never imported."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gqsim.errors import ModelError, quote
from gqsim.model.names import Names

if TYPE_CHECKING:
    import pandas as pd

_BY_POSITION = "Label it with the queues' names, or give its to_numpy() to have it read in order."


def is_default(labels: pd.Index) -> bool:
    """Whether they are 0, 1, 2, ..., which is what pandas gives for no labels."""
    return labels.dtype.kind in "iu" and labels.tolist() == list(range(len(labels)))


def say_which(labels: pd.Index, names: Names) -> bool:
    """Whether they tell queues apart. Words cannot, if the queues have no names: those then only set an order."""
    if is_default(labels):
        return False
    return bool(names.given) or not _are_words(labels) or any(label in names for label in labels)


def _are_words(labels: pd.Index) -> bool:
    return all(isinstance(label, str) and not label.isdecimal() for label in labels)


def positions(key: str, labels: pd.Index, names: Names) -> list[int]:
    """The queue of each label: by name; by the labels of the series that gave the names; or by position."""
    given = labels.tolist()
    if not labels.is_unique:
        raise ModelError(f"{key} has the label {labels[labels.duplicated()].tolist()[0]!r} twice. {_BY_POSITION}")
    if names.row_labels is not None and set(given) == names.row_labels.keys():
        return [names.row_labels[label] for label in given]
    if all(isinstance(label, str) for label in given):
        if any(label in names or not label.isdecimal() for label in given):
            return [names.index(label, f"{key}: ") for label in given]
        given = [int(label) for label in given]  # a CSV file's header
    elif not is_default(labels) and all(str(label) in names for label in given):
        return [names.index(str(label)) for label in given]  # names such as "1" and "2", which pandas read as numbers
    if set(given) != set(range(names.size)):
        raise ModelError(
            f"{key} is labelled {quote(given)}, which are neither names nor the positions 0 to {names.size - 1}. "
            + _BY_POSITION
        )
    return [int(label) for label in given]


def frame_positions(key: str, frame: pd.DataFrame, names: Names) -> tuple[list[int], list[int]]:
    """The source of each row, and the target of each column."""
    sides = (frame.index, frame.columns)
    if is_default(frame.index) == is_default(frame.columns):
        return positions(key, frame.index, names), positions(key, frame.columns, names)
    unlabelled, labelled = sides if is_default(frame.index) else sides[::-1]
    if not say_which(labelled, names):
        return list(range(names.size)), list(range(names.size))
    by_name = _are_words(labelled) or all(str(label) in names for label in labelled)
    if by_name and positions(key, labelled, names) != positions(key, unlabelled, names):
        lacking, named = ("rows", "columns") if unlabelled is sides[0] else ("columns", "rows")
        raise ModelError(
            f"{key} has its {named} named {quote(labelled.tolist())}, which is not the queues' order, and its "
            f"{lacking} have no names. Name both, as in DataFrame(data, index=names, columns=names)."
        )
    return positions(key, frame.index, names), positions(key, frame.columns, names)
