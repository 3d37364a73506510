"""The stored models and streams were made by the release that wrote format 1, as were the outputs they must give."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gqsim as gq
from gqsim.rnn import load

STORED = Path(__file__).parents[1] / "format1"
TIME = np.arange(120)
SERIES = np.column_stack([np.sin(TIME / 3) + 0.1 * np.sin(TIME * TIME), TIME / 10 + np.cos(TIME / 5)])

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def assert_as_stored(found, name):
    with np.load(STORED / "esqn-outputs.npz") as outputs:
        assert_allclose(found, outputs[name], rtol=1e-7, atol=1e-7)


def unpickled():
    return pickle.loads((STORED / "esqn.pickle").read_bytes())


@pytest.mark.parametrize("name", ["series", "readout"])
def test_a_file_predicts_what_it_did_even_after_it_is_saved_again(name, tmp_path):
    model = load(STORED / f"esqn-{name}.npz")
    model.save(tmp_path / "again")
    for twin in (model, load(tmp_path / "again"), pickle.loads(pickle.dumps(model))):
        assert_as_stored(twin.predict(SERIES), f"{name} predict")
        assert_as_stored(twin.forecast(SERIES, 15), f"{name} forecast")
        assert_as_stored(twin.transform(SERIES[:10]), f"{name} transform")


@pytest.mark.parametrize("name", ["rls", "lms", "plain"])
def test_a_stream_goes_on_as_it_would_have(name):
    stored = unpickled()
    fresh = stored["model"].stream("lms" if name == "lms" else "rls")
    if name == "plain":
        fresh.predict(SERIES[:90])
    else:
        fresh.learn(SERIES[:90], SERIES[1:91])
    for stream in (pickle.loads(pickle.dumps(stored[name])), stored[name], fresh):
        assert_as_stored(stream.forecast(5), f"{name} at once")
        assert_as_stored(stream.learn(SERIES[90:-1], SERIES[91:]), f"{name} learn")
        assert_as_stored(stream.forecast(5), f"{name} forecast")


@pytest.mark.slow
def test_a_pickle_opens_before_gqsim_is_imported():
    code = f"import pickle; print(pickle.load(open({str(STORED / 'esqn.pickle')!r}, 'rb'))['model'].n_units)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "4\n"


def test_intervals_need_a_new_fit():
    model = unpickled()["model"]
    with pytest.raises(gq.ModelError, match="Fit it again"):
        model.forecast(SERIES, 3, interval=0.9)
    assert model.fit(SERIES).forecast(SERIES, 3, interval=0.9).lower.shape == (3, 2)
