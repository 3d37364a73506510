"""`RandomRecurrent` stands where PyTorch's own `nn.GRU` and `nn.LSTM` do."""

import itertools

import pytest

import gqsim as gq

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence, unpack_sequence  # noqa: E402

from gqsim.torch import RandomRecurrent  # noqa: E402

gates = pytest.mark.parametrize("gated", [False, True], ids=["plain", "gated"])


@pytest.fixture(autouse=True)
def seeded(seed):
    torch.manual_seed(seed)


def parts(state):
    return list(state) if isinstance(state, tuple) else [state]


def each(function, state):
    return tuple(map(function, state)) if isinstance(state, tuple) else function(state)


def assert_same_state(ours, theirs):
    torch.testing.assert_close(parts(ours), parts(theirs))


@gates
@pytest.mark.parametrize("shape", [(5, 2, 3), (5, 3), (1, 1, 3), "packed"])
def test_arguments_and_shapes_are_pytorchs(gated, shape):
    x = pack_sequence([torch.rand(2, 3), torch.rand(4, 3)], False) if shape == "packed" else torch.rand(shape)
    for layers, bias, batch_first, both_ways in itertools.product([1, 3], *[[False, True]] * 3):
        arguments = (3, 4, layers, bias, batch_first, 0.0, both_ways)
        ours, theirs = RandomRecurrent(*arguments, gated=gated), (nn.LSTM if gated else nn.GRU)(*arguments)
        for name in ("input_size", "hidden_size", "num_layers", "bias", "batch_first", "dropout", "bidirectional"):
            assert getattr(ours, name) == getattr(theirs, name)
        assert any("bias" in name for name in ours.state_dict()) == bias
        ours.flatten_parameters()
        expected, expected_state = theirs(x)
        for hx in (None, each(torch.rand_like, expected_state)):
            output, state = ours(input=x, hx=hx)
            assert (type(output), type(state)) == (type(expected), type(expected_state))
            assert output.data.shape == expected.data.shape
            assert [part.shape for part in parts(state)] == [part.shape for part in parts(expected_state)]
            assert all(part.is_contiguous() for part in parts(state))
            for part in parts(state):
                assert not part.detach_().requires_grad


def test_an_empty_batch_passes_as_in_pytorch():
    x = torch.rand(5, 0, 3)
    assert [part.shape for part in RandomRecurrent(3, 4, 2)(x)] == [part.shape for part in nn.GRU(3, 4, 2)(x)]


@gates
def test_layers_are_single_layers_one_upon_another(gated):
    deep, x = RandomRecurrent(3, 4, 3, bidirectional=True, gated=gated), torch.rand(6, 2, 3)
    start = each(torch.rand_like, deep(x)[1])
    output, state = deep(x, start)
    for k in range(3):
        own = slice(2 * k, 2 * k + 2)
        single = RandomRecurrent(x.shape[-1], 4, bidirectional=True, gated=gated)
        single.cells = deep.cells[own]
        x, end = single(x, each(lambda part, own=own: part[own], start))
        assert_same_state(each(lambda part, own=own: part[own], state), end)
    torch.testing.assert_close(output, x)
    torch.testing.assert_close(parts(state)[0][-2:], torch.stack([output[-1, :, :4], output[0, :, 4:]]))


@gates
@pytest.mark.parametrize("lengths", [[2, 5, 1, 5, 3], [4, 2, 2]])
def test_packed_and_batch_first_sequences_are_each_run_as_if_alone(gated, lengths):
    layer = RandomRecurrent(3, 4, 2, batch_first=True, bidirectional=True, gated=gated)
    sequences = [torch.rand(length, 3) for length in lengths]
    packed = pack_sequence(sequences, enforce_sorted=lengths == sorted(lengths, reverse=True))
    start = each(torch.rand_like, layer(packed)[1])
    output, state = layer(packed, start)
    padded = layer(pad_packed_sequence(packed, batch_first=True)[0], start)[0]
    for k, (sequence, found) in enumerate(zip(sequences, unpack_sequence(output), strict=True)):
        alone, end = layer(sequence, each(lambda part, k=k: part[:, k], start))
        torch.testing.assert_close(found, alone)
        assert_same_state(each(lambda part, k=k: part[:, k], state), end)
        if len(sequence) == max(lengths):
            torch.testing.assert_close(padded[k], alone)


def test_dropout_acts_between_layers_and_only_in_training():
    layer, x = RandomRecurrent(3, 8, 2, dropout=0.5), torch.rand(20, 4, 3)
    (first, first_state), (second, second_state) = layer(x), layer(x)
    assert not torch.equal(first, second)
    assert torch.equal(first_state[0], second_state[0])
    assert first.min() > 0
    assert torch.equal(layer.eval()(x)[0], layer(x)[0])
    with pytest.warns(UserWarning, match="num_layers=1"):
        RandomRecurrent(3, 8, dropout=0.5)


@pytest.mark.slow
@gates
def test_two_layers_learn_by_truncated_backpropagation(gated):
    """The target is the input of a step ago, which nothing without memory tells better than by chance."""
    layer, head = RandomRecurrent(2, 16, num_layers=2, gated=gated), nn.Linear(16, 1)
    optimiser, state = torch.optim.Adam([*layer.parameters(), *head.parameters()], 0.02), None
    bits = torch.randint(2, (1 + 250 * 8, 32, 1)).float()
    for x, y in zip(bits[1:].split(8), bits[:-1].split(8), strict=True):
        output, state = layer(torch.cat([x, 1 - x], -1), hx=state)
        scores = 5 * head(output)
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(scores, y).backward()
        optimiser.step()
        each(torch.Tensor.detach_, state)
    assert ((scores > 0) == y).float().mean() > 0.9


def test_what_does_not_fit_is_named():
    layer = RandomRecurrent(3, 4, 2, batch_first=True)
    for call, message in [
        (lambda: RandomRecurrent(3, 4, 0), "num_layers"),
        (lambda: RandomRecurrent(0, 4), "input_size"),
        (lambda: RandomRecurrent(3, 4, 2, dropout=1.5), "dropout is 1.5"),
        (lambda: layer(torch.rand(2, 0, 3)), "at least one step"),
        (lambda: layer(torch.rand(2, 5, 4)), r"\(batch, steps, 3\)"),
        (lambda: layer(pack_sequence([torch.rand(2, 4)])), r"Give \(3,\)"),
        (lambda: layer(torch.rand(6, 5, 3), torch.rand(1, 6, 4)), r"shape \(2, 6, 4\)"),
        (lambda: layer(torch.rand(5, 3), torch.rand(2, 1, 4)), r"shape \(2, 4\)"),
        (lambda: layer(torch.rand(5, 3), -torch.ones(2, 4)), "cannot be negative"),
    ]:
        with pytest.raises(gq.ModelError, match=message):
            call()
