"""Fitted models as files that hold no code: a NumPy archive of arrays, and a JSON description among them."""

from __future__ import annotations

import copy
import functools
import importlib
import json
import zipfile
from collections.abc import Callable
from os import PathLike
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from gqsim.atomic import replacing
from gqsim.errors import ModelError

FORMAT = 2
FORMAT_KEY = "gqsim_model_format"
LARGEST = 2**33

CLASSES = {
    **dict.fromkeys(["RNNRegressor", "RNNClassifier", "ESQN"], "gqsim.rnn"),
    **dict.fromkeys(["LinearRegression", "Ridge", "RidgeCV", "Lasso", "ElasticNet"], "sklearn.linear_model"),
}
"""All that a file can make."""

Fit = TypeVar("Fit", bound=Callable[..., Any])


def all_or_nothing(fit: Fit) -> Fit:
    """Make a `fit` that fails, or is interrupted, leave the estimator as it was."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        draft = copy.copy(self)
        fit(draft, *args, **kwargs)
        self.__dict__ = draft.__dict__
        return self

    return guarded  # type: ignore[return-value]


class Storable:
    """An estimator that can be saved or pickled, and that opens what an earlier gqsim stored in either way."""

    def _upgrade_from_format_1(self) -> None:
        """Turn the attributes of format 1 into today's, so that the model predicts what it did."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), FORMAT_KEY: FORMAT}  # type: ignore[dict-item]

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = state.pop(FORMAT_KEY, 1)
        super().__setstate__(state)  # type: ignore[misc]
        if version == 1:
            self._upgrade_from_format_1()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to a file that `gqsim.rnn.load` reads. A failed write loses nothing."""
        check_is_fitted(self)
        arrays: dict[str, Any] = {}
        description = json.dumps({FORMAT_KEY: FORMAT, "model": _encode(self, arrays)})
        with replacing(path) as file:
            np.savez_compressed(file, description=np.frombuffer(description.encode(), np.uint8), **arrays)


def load(path: str | PathLike[str]) -> Any:
    """The model that `save` wrote. Nothing in the file is run."""
    with open(path, "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if sum(member.file_size for member in archive.infolist()) > LARGEST:
                raise ModelError(f"{path} unpacks to more than 8 GiB, which is more than any model that gqsim saves.")
            if archive.testzip() is not None:
                raise ValueError("a checksum is wrong")
            file.seek(0)
            arrays = np.load(file, allow_pickle=False)
            description = json.loads(arrays["description"].tobytes())
            if (version := description[FORMAT_KEY]) not in (1, FORMAT):
                raise ModelError(f"{path} has format {version!r}, and this gqsim reads up to {FORMAT}. Upgrade gqsim.")
            model = _decode(description["model"], arrays, version)
            model._check_whole()
        except ModelError:
            raise
        except Exception as error:  # a bad file can make the readers raise almost anything
            raise ModelError(
                f"{path} is damaged, or was not written by save() ({error}). Save the model again."
            ) from error
    return model


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON data, in which an object with one key stands for whatever JSON lacks."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.random.RandomState):
        return None
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple | range):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": _encode(value.tolist(), arrays)}
    if isinstance(value, np.ndarray):
        arrays[key := f"array{len(arrays)}"] = value
        return {"array": key}
    if sparse.issparse(value):
        links = value.tocoo()
        return {"sparse": _encode([links.data, links.row, links.col, links.shape], arrays)}
    name = type(value).__name__
    if name in CLASSES and type(value) is _class(name):
        return {"estimator": [name, _encode(vars(value), arrays)]}
    raise ModelError(f"A {name} cannot be saved without code. Use pickle, or one of {', '.join(CLASSES)}.")


def _decode(data: Any, arrays: Any, version: int) -> Any:
    if isinstance(data, list):
        return [_decode(item, arrays, version) for item in data]
    if not isinstance(data, dict):
        return data
    ((kind, content),) = data.items()
    match kind:
        case "tuple":
            return tuple(_decode(content, arrays, version))
        case "dict":
            return {key: _decode(item, arrays, version) for key, item in content.items()}
        case "objects":
            return np.array(_decode(content, arrays, version), object)
        case "array":
            return arrays[content]
        case "sparse":
            values, rows, columns, shape = _decode(content, arrays, version)
            return sparse.coo_array((values, (rows, columns)), shape).tocsr()
        case "estimator":
            estimator = _class(content[0])()
            vars(estimator).update(_decode(content[1], arrays, version))
            if version == 1 and isinstance(estimator, Storable):
                estimator._upgrade_from_format_1()
            return estimator
    raise KeyError(kind)


def _class(name: str) -> Any:
    return getattr(importlib.import_module(CLASSES[name]), name)
