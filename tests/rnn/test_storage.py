import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import gqsim as gq
from gqsim.rnn import ESQN, RNNClassifier, RNNRegressor, load

X = pd.DataFrame({"größe": np.sin(np.arange(60)), "b": np.cos(np.arange(60) / 3)})
Y = X.sum(axis=1)
MODELS = {
    "regressor": lambda: RNNRegressor((3, 2), recurrent=True, alpha=1, max_iter=20).fit(X, X),
    "classifier": lambda: RNNClassifier(3, alpha=1, bins=2).fit(X, pd.Series(np.where(Y > 0, "oui", "非"))),
    "esqn": lambda: ESQN(5, n_trials=2, random_state=np.random.RandomState(0)).fit(X, Y),
    "esqn with a network": lambda: ESQN(5, n_trials=2, readout=RNNRegressor(2, alpha=1)).fit(X, Y),
    "esqn with scikit-learn's ridge": lambda: ESQN(5, n_trials=2, readout=Ridge()).fit(X, Y),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_or_pickled_model_predicts_identically(name, tmp_path):
    model = MODELS[name]()
    model.save(tmp_path / "model.gq")
    for twin in (load(tmp_path / "model.gq"), pickle.loads(pickle.dumps(model))):
        assert type(twin) is type(model)
        assert vars(twin).keys() == vars(model).keys()
        assert_array_equal(twin.predict(X), model.predict(X))


@pytest.mark.parametrize("name", ["regressor", "esqn"])
def test_files_of_format_1_still_open(name):
    """Both were trained on X and Y above, which they fit closely."""
    assert_allclose(load(Path(__file__).parents[1] / "format1" / f"{name}.npz").predict(X), Y, atol=0.02)


def test_damage_anywhere_is_reported_or_harmless(tmp_path, rng):
    model, path = MODELS["classifier"](), tmp_path / "model"
    model.save(path)
    whole = path.read_bytes()
    cut = [whole[:size] for size in (0, 10, len(whole) // 2, len(whole) - 5)]
    flipped = [whole[:k] + bytes([whole[k] ^ 255]) + whole[k + 1 :] for k in rng.integers(len(whole), size=300)]
    reported = 0
    for content in [*cut, *flipped, pickle.dumps(model)]:
        path.write_bytes(content)
        try:
            assert_array_equal(load(path).predict_proba(X), model.predict_proba(X))
        except gq.ModelError:
            reported += 1
    assert reported > 100


def rewritten(path, change):
    arrays = dict(np.load(path))
    description = json.loads(arrays["description"].tobytes())
    change(description, arrays)
    np.savez(path, **arrays | {"description": np.frombuffer(json.dumps(description).encode(), np.uint8)})
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda description, _: description.update(gqsim_model_format=3), "Upgrade gqsim"),
        (lambda description, _: description.update(model={"estimator": ["Popen", {"dict": {}}]}), "damaged"),
        (lambda _, arrays: arrays.update(array0=np.array([print], object)), "damaged"),
        (
            lambda description, _: description["model"]["estimator"][1]["dict"].update(rest_={"array": "array0"}),
            "damaged",
        ),
    ],
)
def test_a_file_can_only_describe_a_whole_model(change, message, tmp_path):
    MODELS["esqn"]().save(tmp_path / "model.npz")
    with pytest.raises(gq.ModelError, match=message):
        load(rewritten(tmp_path / "model.npz", change))


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path):
    (path := tmp_path / "model").write_text("old")
    with pytest.raises(ValueError, match="not fitted"):
        RNNRegressor().save(path)
    with pytest.raises(gq.ModelError, match="Use pickle"):
        ESQN(5, n_trials=1, readout=DecisionTreeRegressor()).fit(X, Y).save(path)
    assert path.read_text() == "old"
