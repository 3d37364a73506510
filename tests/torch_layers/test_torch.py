import copy
import subprocess
import sys
from pathlib import Path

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
    "groups": (lambda **how: RandomConv2d(4, 6, 2, groups=2, **how), (1, 4, 3, 3)),
    "two layers": (lambda **how: RandomRecurrent(3, 2, 2, **how), (3, 3)),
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


@pytest.mark.slow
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


@pytest.mark.parametrize(("inputs", "channels", "groups"), [(4, 6, 2), (3, 3, 3), (3, 6, 3), (2, 3, 1)])
def test_groups_are_those_of_pytorchs_convolution_in_the_layer_and_in_its_network(inputs, channels, groups):
    arguments = (inputs, channels, (2, 3), (2, 1), 1, 1, groups)
    layer, x = RandomConv2d(*arguments, dtype=torch.double), torch.rand(2, inputs, 4, 3, dtype=torch.double)
    excitation, inhibition = nn.Conv2d(*arguments), nn.Conv2d(*arguments, False)
    assert layer.w_plus.shape == excitation.weight.shape
    with torch.no_grad():
        layer.bias_root.uniform_(0, 0.3)
        excitation.weight.data, excitation.bias.data, inhibition.weight.data = (
            layer.w_plus,
            layer.arrival,
            layer.w_minus,
        )
        expected = (excitation(x) / (1 + inhibition(x))).clamp(max=1)
        assert_allclose(layer(x), expected)
        assert_allclose(layer(x[0]), expected[0])
    assert_allclose(gq.solve(to_network(layer, x[0])).load[x[0].numel() :], expected[0].ravel())


@pytest.mark.parametrize("arguments", [(4, 6, 1, 1, 0, 1, 3), (3, 4, 1, 1, 0, 1, 3), (2, 2, 1, 1, 0, 1, 0)])
def test_groups_must_share_the_channels_evenly(arguments):
    with pytest.raises(gq.ModelError, match="groups"):
        RandomConv2d(*arguments)


def test_modules_and_state_dicts_saved_by_the_first_release_give_the_same_outputs():
    saved = torch.load(Path(__file__).parent / "first_release.pt", weights_only=False)
    fresh = {
        "convolution": RandomConv2d(2, 2, 2, padding=1),
        "recurrent": RandomRecurrent(2, 2, gated=True, bidirectional=True),
    }
    for name, (module, x, expected) in saved.items():
        fresh[name].load_state_dict(module.state_dict())
        assert repr(module) == repr(fresh[name])
        torch.testing.assert_close([outputs(module(x)), outputs(fresh[name](x))], [expected, expected])
    module, x, expected = saved["convolution"]
    assert_allclose(gq.solve(to_network(module, x[0])).load[8:], expected.ravel(), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("brightness", [1, 40])
def test_verification_rarely_raises_a_false_alarm(brightness, seed):
    model, X = stack(), brightness * torch.rand(1, 2, 5, 4)
    outcomes = [verify(model, X, seed + k, events=2e5).outcome for k in range(30)]
    assert outcomes.count("disagrees") <= most_failures(30, 0.01)


def test_verification_holds_the_network_to_the_forward_pass(seed):
    model, X = stack().train(), torch.rand(2, 2, 5, 4)

    def answers(**how):
        frame = verify(model, X, seed, events=1000, **how).to_frame()
        return set(frame.outcome[frame.check == "exact answer"])

    assert answers() == {"agrees"}
    other = copy.deepcopy(model)
    other[-1].bias_root.data *= 1.001
    assert answers(simulated=other) == {"disagrees"}
    model.register_forward_hook(lambda module, inputs, output: output / 2)
    assert answers() == {"disagrees"}


def test_what_cannot_be_exported_is_named():
    for model, x, message in [
        (nn.Sequential(RandomLinear(2, 2), nn.ReLU()), [1, 1], "ReLU is not made of queues"),
        (RandomLinear(2, 2), [1, -1], "negative"),
        (RandomLinear(2, 2), [1, 1, 1], "does not fit"),
    ]:
        with pytest.raises(gq.ModelError, match=message):
            to_network(model, x)


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_deep_stack_is_verified_by_default_but_not_by_a_short_run(seed):
    convolutions = RandomConv2d(2, 4, 2, groups=2), RandomConv2d(4, 4, 2, groups=4), nn.Flatten()
    model, X = nn.Sequential(*convolutions, *(RandomLinear(4, 4) for _ in range(8))), torch.rand(1, 2, 3, 3)
    assert any(verify(model, X, seed + k) for k in range(4))  # four false alarms have a probability under 1e-8
    report = verify(model, X, seed, events=1e5)
    assert not report.agrees
    assert "agrees with" not in str(report)
