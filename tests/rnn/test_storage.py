import io
import json
import pickle
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import gqsim as gq
from gqsim.rnn import ESQN, RNNClassifier, RNNRegressor, load

pytestmark = pytest.mark.filterwarnings("ignore::gqsim.rnn.ExtrapolationWarning")
FORMAT_1 = Path(__file__).parents[1] / "format1"
X = pd.DataFrame({"größe": np.sin(np.arange(60)), "b": np.cos(np.arange(60) / 3)})
Y = X.sum(axis=1)
MODELS = {
    "regressor": lambda: RNNRegressor((3, 2), recurrent=True, alpha=1, max_iter=20).fit(X, X),
    "classifier": lambda: RNNClassifier(3, alpha=1, bins=2).fit(X, pd.Series(np.where(Y > 0, "oui", "非"))),
    "default": lambda: RNNClassifier(class_weight={np.int64(0): 2}).fit(X, (Y > 0).astype(int)),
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
    assert_allclose(load(FORMAT_1 / f"{name}.npz").predict(X), Y, atol=0.02)


@pytest.mark.parametrize("stored", ["file", "pickle"])
def test_estimators_of_format_1_give_what_they_gave(stored, tmp_path):
    """The outputs were recorded by the gqsim that wrote the models, on rows both in and out of their range."""
    names, rows, then = ["classifier", "deep_regressor"], 1.5 * X[:8], np.load(FORMAT_1 / "estimators_outputs.npz")
    *pickled, unfitted = pickle.loads((FORMAT_1 / "estimators.pickle").read_bytes())
    assert unfitted.get_params() == RNNClassifier(7).get_params()
    classifier, regressor = pickled if stored == "pickle" else [load(FORMAT_1 / f"{name}.npz") for name in names]
    assert_array_equal(classifier.predict(rows), then["classifier_predict"])
    assert_allclose(classifier.predict_proba(rows), then["proba"], rtol=1e-9)
    assert_allclose(regressor.predict(rows), then["deep_regressor_predict"], rtol=1e-9)
    for name, model in zip(names, (classifier, regressor), strict=True):
        net = model.to_network(rows.iloc[1])
        assert_allclose([net.arrival, net.service], [then[f"{name}_arrival"], then[f"{name}_service"]], rtol=1e-12)
        assert_allclose(gq.solve(net).load, then[f"{name}_load"], rtol=1e-9)
        model.save(tmp_path / "again")
        assert_array_equal(load(tmp_path / "again").predict(rows), model.predict(rows))
    with pytest.raises(ValueError, match="afresh"):
        regressor.partial_fit(X, X)
    assert regressor.fit(X, Y).score(X, Y) > 0.5


def test_a_loaded_model_goes_on_training_as_the_original_does(tmp_path):
    model, y = MODELS["default"]().set_params(random_state=0), (Y > 0).astype(int)
    model.save(tmp_path / "model")
    twin = load(tmp_path / "model")
    assert twin.class_weight == {0: 2}
    assert_array_equal(twin.partial_fit(X, y).predict_proba(X), model.partial_fit(X, y).predict_proba(X))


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
    np.savez_compressed(path, **arrays | {"description": np.frombuffer(json.dumps(description).encode(), np.uint8)})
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


def header(shape, dtype="<f8"):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"shape": shape, "descr": dtype, "fortran_order": False})
    return stream.getvalue()


def filled(shape, byte=0):
    return header(shape) + bytes([byte]) * (8 * np.prod(shape))


EXTRA, NO_LINKS = {"array": "extra"}, [[], [], []]
INFLATED = {
    # name: (attributes to set, a member to add)
    "zeros": ({"more_": EXTRA}, lambda: filled((4_000_000,))),
    "an unused array": ({}, lambda: filled((4_000_000,))),
    "a matrix of one weight": ({"more_": EXTRA}, lambda: filled((1200, 1200), 1)),
    "a header with no data": ({"more_": EXTRA}, lambda: header((10**9,))),
    "items of no size": ({"more_": {"objects": EXTRA}}, lambda: header((10**9,), "<U0")),
    "an empty array with long sides": ({"more_": EXTRA}, lambda: header((10**9, 0))),
    "one array many times": ({"more_": [EXTRA] * 1000}, lambda: filled((100_000,))),
    "a sparse shape": ({"more_": {"sparse": [*NO_LINKS, {"tuple": [10**9, 10**9]}]}}, None),
    "many sparse shapes": ({"more_": [{"sparse": [*NO_LINKS, {"tuple": [10**5, 1]}]}] * 1000}, None),
    "a long description": ({"more_": [[]] * 1_000_000}, None),
    "layer sizes": ({"layer_sizes_": [8, 10**8, 2]}, None),
    "layer sizes that cancel": ({"layer_sizes_": [8, 10**8, 3 - 10**8, 2]}, None),
    "features": ({"n_features_in_": 10**9}, None),
}


@pytest.mark.parametrize("name", INFLATED)
def test_a_small_file_cannot_take_much_memory(name, tmp_path):
    attributes, extra = INFLATED[name]
    MODELS["classifier"]().save(path := tmp_path / "model.npz")
    rewritten(path, lambda description, _: description["model"]["estimator"][1]["dict"].update(attributes))
    if extra:
        with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("extra.npy", extra())
    tracemalloc.start()
    try:
        with pytest.raises(gq.ModelError, match="damaged"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 2e7
    finally:
        tracemalloc.stop()


def test_real_models_that_compress_very_well_still_load(tmp_path, rng):
    wide = rng.random((8, 600))
    model = RNNRegressor(1, alpha=1, max_iter=2).fit(wide, wide[:, 0])
    model.save(path := tmp_path / "model")
    assert model.w_plus_.nbytes > 100 * path.stat().st_size
    assert_array_equal(load(path).predict(wide), model.predict(wide))
    model.loss_curve_ = [0.0] * 400_000
    model.save(path)
    assert load(path).loss_curve_ == model.loss_curve_


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path):
    (path := tmp_path / "model").write_text("old")
    with pytest.raises(ValueError, match="not fitted"):
        RNNRegressor().save(path)
    with pytest.raises(gq.ModelError, match="Use pickle"):
        ESQN(5, n_trials=1, readout=DecisionTreeRegressor()).fit(X, Y).save(path)
    assert path.read_text() == "old"
