"""A fitted model is a true G-network, and the simulator agrees."""

import copy
import itertools

import numpy as np
import pytest
from cases import PRODUCT_FORM
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import datasets
from support import most_failures

import gqsim as gq
from gqsim.rnn import RNNClassifier, RNNRegressor, activation, rational_function
from gqsim.rnn.scaling import with_mirror
from gqsim.rnn.spiking import export
from gqsim.rnn.training.layers import Stack
from gqsim.rnn.training.shallow import Shallow

X, Y = datasets.load_iris(return_X_y=True)


KINDS = {"layered": {}, "recurrent": {"recurrent": True}, "adam": {"solver": "adam"}}


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    return RNNClassifier(4, alpha=3, max_iter=150, random_state=0, **KINDS[request.param]).fit(X, Y)


@given(st.lists(st.integers(1, 4), min_size=2, max_size=5), st.booleans(), st.integers(0))
def test_any_weights_export_to_the_same_function_under_the_constraint(sizes, recurrent, seed):
    rng, stack = np.random.default_rng(seed), Stack(sizes, recurrent=recurrent)
    weights = 10 ** rng.uniform(-3, 2, stack.size) * (rng.random(stack.size) < 0.7)
    inputs = np.vstack([list(itertools.product([0, 1], repeat=sizes[0])), rng.random((20, sizes[0]))])
    blocks = stack.blocks(weights.copy())
    scale = export.bound_loads(blocks)
    circuit = export.assemble(blocks)
    loads = circuit.loads(export.CEILING * with_mirror(inputs))
    assert_allclose(
        loads[:, -sizes[-1] :] * scale, stack.forward(weights, inputs.T)[-1].output.T, rtol=1e-9, atol=1e-12
    )
    assert min(circuit.w_plus.min(), circuit.w_minus.min(), circuit.bias.min()) >= 0
    assert np.all((circuit.w_plus + circuit.w_minus).sum(1) <= circuit.rate * (1 + 1e-13))
    assert loads.max() <= export.CEILING + 1e-12


@given(st.integers(1, 4), st.integers(1, 4), st.integers(1, 3), st.booleans(), st.integers(0))
def test_any_shallow_network_exports_to_the_same_scores(features, hidden, outputs, relative, seed):
    rng = np.random.default_rng(seed)
    network = Shallow(rng.random(features), rng.uniform(0.03, 2, features), hidden, outputs)
    theta = rng.normal(size=(1, network.size)) * 10 ** rng.uniform(-2, 0.5, network.size)
    theta[np.abs(theta) < 1e-4] = 0
    inputs = np.vstack([list(itertools.product([0, 1], repeat=features)), rng.random((20, features))])
    blocks, offset = network.blocks(theta, relative=relative)
    gain = export.bound_loads(blocks)
    circuit = export.assemble(blocks, export.thrifty_output_rate(blocks))
    loads = circuit.loads(export.CEILING * with_mirror(inputs))
    error = loads[:, -outputs:] * gain + offset - network.forward(theta, inputs).scores[0].T
    assert_allclose(error - error[:, :1] if relative else error, 0, atol=1e-7)
    assert not circuit.broken().any()
    assert circuit.bias.min() >= 0
    assert loads.max() <= export.CEILING + 1e-12


@pytest.mark.slow
def test_a_default_model_is_verified_and_answers_from_spikes(seed):
    model = RNNClassifier(random_state=0).fit(X, Y)
    assert sum(model.verify(X[:1], seed + k).agrees for k in range(3)) >= 2  # fails 3 times in 10,000
    clear = X[model.predict_proba(X).max(1) > 0.9][::4]
    assert np.sum(model.predict_simulated(clear, seed) != model.predict(clear)) <= most_failures(len(clear), 1e-3)


def test_activations_are_the_networks_loads_for_any_input(model, rng):
    rows = np.vstack([X[::30], rng.normal(0, 1e6, (50, 4))])
    loads = model.loads(rows)
    assert loads.max() < 1
    assert_allclose([gq.solve(model.to_network(row)).load for row in rows], loads, atol=1e-12)
    assert np.all((model.w_plus_ + model.w_minus_).sum(1) <= model.rate_)
    assert np.tril(model.w_plus_ + model.w_minus_).any() == model.recurrent


def test_predictions_come_from_the_public_weights(model):
    changed = copy.deepcopy(model)
    changed.w_plus_[:, -1] *= 1.3
    assert np.all(changed.predict_proba(X)[:, -1] >= model.predict_proba(X)[:, -1])
    assert np.sum(changed.predict(X) == 2) > np.sum(model.predict(X) == 2)


def test_a_large_model_has_sparse_weights(monkeypatch, tmp_path):
    dense = RNNClassifier(4, alpha=3, random_state=0).fit(X, Y)
    monkeypatch.setattr(export, "LARGEST_DENSE", 5)
    model = RNNClassifier(4, alpha=3, random_state=0).fit(X, Y)
    assert sparse.issparse(model.w_plus_)
    model.save(tmp_path / "model")
    assert_allclose(gq.rnn.load(tmp_path / "model").loads(X), dense.loads(X), atol=1e-12)
    assert model.to_network(X[0]) == dense.to_network(X[0])


@pytest.mark.parametrize("weight", [1e3, -1, np.nan])
def test_a_broken_constraint_is_named_by_neuron(model, weight):
    broken = copy.deepcopy(model)
    broken.w_plus_[9, -1] = weight
    report = broken.verify(X[0])
    assert (report.agrees, report.broken) == (False, ["h1.1"])
    assert "'h1.1'" in str(report)
    with pytest.raises(gq.ModelError, match=r"'h1\.1'"):
        broken.to_network(X[0])


def test_spikes_alone_give_the_classes(model, seed):
    clear = X[model.predict_proba(X).max(1) > 0.9][::4]
    assert np.sum(model.predict_simulated(clear, seed) != model.predict(clear)) <= most_failures(len(clear), 1e-3)


def test_spikes_alone_give_a_regression_to_the_precision_asked(seed):
    model = RNNRegressor(3, alpha=1, random_state=0).fit(X[:, :3], X[:, 3])
    error = (model.predict_simulated(X[::5, :3], seed, precision=0.1) - model.predict(X[::5, :3])) / X[:, 3].std()
    assert 0 < np.abs(error).max() < 0.3  # six of the standard errors that were asked for
    with pytest.warns(UserWarning, match="still noisy"):
        model.predict_simulated(X[:1, :3], max_events=1e4)


def test_both_neuron_functions():
    net = gq.Network(**PRODUCT_FORM["rnn_three_layer_clip"][0])
    for clip, expected in ((True, 0.25), (False, 0.75)):
        load = activation(3, 0, 1, clip=clip)
        assert activation(2 * activation(load, 0, 2, clip=clip), 0, 4, clip=clip) == expected
    assert rational_function(net)(3) == pytest.approx(0.75)
    with pytest.raises(gq.ModelError, match="inhibition holds -1"):
        activation(1, [0, -1])


def test_the_rational_function_is_the_output_load(model):
    net = model.to_network(X[60])
    if model.recurrent:
        with pytest.raises(gq.ModelError, match="three layers"):
            rational_function(net)
        return
    function = rational_function(net, "out1")
    assert max(map(sum, function.denominator)) <= 4
    for row in X[::40]:
        arrival = model.to_network(row).arrival[[net.index(name) for name in function.variables]]
        assert function(*arrival) == pytest.approx(model.loads([row])[0, -2])
