import copy
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from support import most_failures

import gqsim as gq

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402

from gqsim.torch import RandomConv2d, RandomLinear, RandomRecurrent, ToRates, to_network, verify  # noqa: E402

LAYERS = {
    "linear": (lambda **how: RandomLinear(3, 4, **how), (5, 3)),
    "no bias": (lambda **how: RandomLinear(3, 1, bias=False, **how), (2, 2, 3)),
    "convolution": (lambda **how: RandomConv2d(2, 3, (2, 3), stride=2, padding=1, **how), (2, 2, 4, 4)),
    "recurrent": (lambda **how: RandomRecurrent(3, 2, **how), (4, 2, 3)),
    "gated, both ways": (
        lambda **how: RandomRecurrent(3, 2, gated=True, bidirectional=True, batch_first=True, **how),
        (2, 4, 3),
    ),
}
layers = pytest.mark.parametrize(("make", "shape"), LAYERS.values(), ids=LAYERS)


@pytest.fixture(autouse=True)
def seeded(seed):
    torch.manual_seed(seed)


def outputs(found):
    return found[0] if isinstance(found, tuple) else found


@layers
def test_gradients_match_finite_differences(make, shape):
    layer, x = make(dtype=torch.double), (0.1 + 0.4 * torch.rand(shape, dtype=torch.double)).requires_grad_()
    names, parameters = zip(*layer.named_parameters(), strict=True)

    def call(x, *values):
        return outputs(torch.func.functional_call(layer, dict(zip(names, values, strict=True)), x))

    assert torch.autograd.gradcheck(call, (x, *parameters))


@layers
def test_state_dicts_dtypes_and_devices(make, shape):
    layer, other, x = make(), make(), torch.rand(shape)
    other.load_state_dict(layer.state_dict())
    assert torch.equal(outputs(other(x)), outputs(layer(x)))
    for dtype in (torch.double, torch.bfloat16):
        found = outputs(make(dtype=dtype)(x.to(dtype)))
        assert found.dtype == dtype
        assert 0 <= found.min() <= found.max() <= 1
    assert outputs(make(device="meta")(x.to("meta"))).shape == outputs(layer(x)).shape


@layers
def test_negative_rates_are_refused_and_to_rates_mends_them(make, shape):
    x = -torch.rand(shape)
    with pytest.raises(gq.ModelError, match=r"cannot be negative.*ToRates"):
        make()(x)
    assert outputs(make()(ToRates()(x))).isfinite().all()
    assert torch.allclose(sum(ToRates(mirror_dim=0)(x).chunk(2)), torch.ones(shape))


def test_the_recurrence_is_one_sweep_of_the_traffic_equations_each_way():
    layer, series = RandomRecurrent(2, 3, bidirectional=True, dtype=torch.double), torch.rand(6, 2, dtype=torch.double)
    with torch.no_grad():
        found = layer(series)[0].numpy()
        for cell, steps, own in zip(
            layer.cells, (range(6), range(5, -1, -1)), (found[:, :3], found[:, 3:]), strict=True
        ):
            state = np.zeros(3)
            for t in steps:
                heard = np.append(series[t].numpy(), state)
                state = gq.rnn.activation(
                    cell.arrival.numpy() + cell.w_plus.numpy() @ heard, cell.w_minus.numpy() @ heard
                )
                assert_allclose(own[t], state)


@pytest.mark.parametrize("gated", [False, True])
def test_a_series_can_be_continued_from_its_state(gated):
    layer, series = RandomRecurrent(2, 3, gated=gated), torch.rand(8, 4, 2)
    first, state = layer(series[:5])
    assert torch.allclose(torch.cat([first, layer(series[5:], state)[0]]), layer(series)[0], atol=1e-6)


def test_a_deep_stack_trains_from_its_initialisation():
    X, y = load_digits(return_X_y=True)
    X, y = torch.tensor(X / 16, dtype=torch.float), torch.tensor(y)
    model = nn.Sequential(*(RandomLinear(64, 64) for _ in range(9)), RandomLinear(64, 10))
    assert model[:-1](X).std(0).mean() > 1e-3
    optimiser = torch.optim.Adam(model.parameters(), 0.005)
    for _ in range(400):
        batch = 2 * torch.randint(len(X) // 2, (64,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(20 * model(X[batch]), y[batch]).backward()
        optimiser.step()
    assert (model(X[1::2]).argmax(1) == y[1::2]).float().mean() > 0.8


@pytest.mark.parametrize("trial", range(4))
def test_training_on_dark_images_does_not_saturate_the_outputs(trial):
    X, y = load_digits(return_X_y=True)
    X, y = torch.tensor(X[:200] / 16, dtype=torch.float), torch.tensor(y[:200])
    model = nn.Sequential(RandomLinear(64, 49), RandomLinear(49, 10))
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(200):
        optimiser.zero_grad()
        nn.functional.cross_entropy(20 * model(X), y, label_smoothing=0.05).backward()
        optimiser.step()
    assert (model(X).argmax(1) == y).float().mean() > 0.85


def stack():
    convolutions = RandomConv2d(2, 3, (3, 2), stride=2, padding=1), RandomConv2d(3, 2, 2, padding="same", dilation=2)
    return nn.Sequential(
        nn.Sequential(*convolutions), RandomLinear(3, 2), nn.Flatten(), nn.Dropout(), RandomLinear(12, 3)
    ).eval()


@pytest.mark.parametrize("brightness", [1, 40])
def test_a_stack_is_a_g_network(brightness):
    model, x = stack().double(), brightness * torch.rand(2, 5, 4, dtype=torch.double)
    net = to_network(model, x)
    assert np.all((net.w_plus + net.w_minus).sum(1) <= net.service)
    with torch.no_grad():
        expected = torch.cat(
            [model[0][0](x[None]).ravel(), model[0](x[None]).ravel(), model[:2](x[None]).ravel(), model(x[None])[0]]
        )
    assert_allclose(gq.solve(net).load[40:], expected, rtol=1e-9)


def test_verification_passes_and_can_fail(seed):
    model, X = stack(), torch.rand(2, 2, 5, 4)
    outcomes = [verify(model, X, seed + k, events=2e5).outcome for k in range(40)]
    assert outcomes.count("disagrees") <= most_failures(40, 0.01)
    other = copy.deepcopy(model)
    other[0][0].root.data *= 1.03
    assert not verify(model, X, seed, events=1e7, simulated=other)


def test_what_cannot_be_exported_is_named():
    for model, x, message in [
        (nn.Sequential(RandomLinear(2, 2), nn.ReLU()), [1, 1], "ReLU is not made of queues"),
        (RandomLinear(2, 2), [1, -1], "negative"),
        (RandomLinear(2, 2), [1, 1, 1], "does not fit"),
    ]:
        with pytest.raises(gq.ModelError, match=message):
            to_network(model, x)


def test_everything_else_works_without_pytorch():
    script = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
import gqsim, gqsim.cli, gqsim.plot, gqsim.rnn
print("imported")
gqsim.torch
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "imported\n"
    assert "needs PyTorch" in result.stderr


def test_a_negative_rate_is_never_hidden():
    layer, x = RandomLinear(2, 2), torch.tensor([[float("nan"), 0], [-1, -0.1], [0.5, 0.5]])
    with pytest.raises(gq.ModelError, match="given -1"):
        layer(x)
    assert torch.func.vmap(layer)(x).isnan().all(1).tolist() == [True, True, False]
    with pytest.raises(gq.ModelError, match=r"shape \(2, 3, 4\)"):
        RandomRecurrent(3, 4, bidirectional=True)(torch.rand(5, 3, 3), torch.rand(3, 2, 4))


def test_a_stack_too_deep_for_the_run_is_not_called_verified():
    report = verify(nn.Sequential(*(RandomLinear(8, 8) for _ in range(8))), torch.rand(2, 8), events=1e5)
    assert not (report.agrees and report.conclusive)
    assert "agrees with" not in str(report)
