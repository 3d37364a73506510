"""Feed-forward layers of random neurons, and the way into them from signed values."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch.nn import functional

from gqsim.errors import ModelError
from gqsim.model import whole

Device: TypeAlias = torch.device | str | int | None
Pair: TypeAlias = int | tuple[int, int]
"""For the height and the width, or one number for both."""

EXCITATION, INHIBITION = 1.5, 6.0
"""What a neuron's weights of each kind sum to at the start. Loads then stay near 0.15 at any depth.
More excitation lets whole layers saturate early in training, and a saturated neuron has no gradient."""

STRONG_LINKS = 2
FLOOR = 0.1
"""At the start, all but this share of each sum lies on so few links."""


def activate(drive: Tensor, dim: int) -> Tensor:
    """min(u / (1 + v), 1), where `drive` holds all the u and then all the v along `dim`."""
    excitation, inhibition = drive.chunk(2, dim)
    return (excitation / (1 + inhibition)).clamp(max=1)


def require_rates(layer: nn.Module, values: Tensor) -> Tensor:
    """`values`, if none is negative. Where they cannot be looked at, as when tracing, negative ones become NaN."""
    try:
        negative = None if torch.compiler.is_compiling() else bool((values < 0).any())
    except RuntimeError:  # under vmap, or on the meta device
        negative = None
    if negative:
        raise ModelError(
            f"{type(layer).__name__} was given {float(values.detach()[values < 0].min()):.3g}, but its inputs are "
            "spike rates and cannot be negative. Put gqsim.torch.ToRates() before it, or scale the data to [0, 1]."
        )
    return values.masked_fill(values < 0, torch.nan) if negative is None else values


class RandomNeurons(nn.Module):
    """Neurons that fire at rate 1, with weights that are the squares of the parameters and so never negative.

    Attributes
    ----------
    w_plus, w_minus : Tensor
        Excitatory and inhibitory weights, shaped as the classical layer's.
    arrival : Tensor
        The bias: excitatory spikes from outside.
    """

    def __init__(self, shape: tuple[int, ...], bias: bool, device: Device, dtype: torch.dtype | None) -> None:
        super().__init__()
        shape = tuple(whole("A layer's size", size, 1, 2**31) for size in shape)
        self.root = nn.Parameter(torch.empty(2, *shape, device=device, dtype=dtype))
        self.bias_root = nn.Parameter(torch.empty(shape[0], device=device, dtype=dtype)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Positive weights average their inputs, so if they were even, a few layers would flatten any signal.

        With a few strong links of each kind, a quotient varies about as much as its inputs do. The floor keeps the
        other links trainable.
        """
        draws = torch.rand(2, self.root.shape[1], math.prod(self.root.shape[2:]), device=self.root.device)
        strong = torch.zeros_like(draws).scatter(2, draws.topk(min(STRONG_LINKS, draws.shape[2])).indices, 1.0)
        strong, weak = (
            part / part.sum(2, keepdim=True) for part in (strong * torch.rand_like(draws) ** 2 + 1e-9, draws + 0.01)
        )
        with torch.no_grad():
            self.root.copy_(((1 - FLOOR) * strong + FLOOR * weak).sqrt().reshape(self.root.shape))
            if self.bias_root is not None:
                self.bias_root.fill_(0.2)

    @property
    def w_plus(self) -> Tensor:
        return EXCITATION * self.root[0].square()

    @property
    def w_minus(self) -> Tensor:
        return INHIBITION * self.root[1].square()

    @property
    def arrival(self) -> Tensor:
        return self.root.new_zeros(self.root.shape[1]) if self.bias_root is None else self.bias_root.square()

    def stacked(self) -> tuple[Tensor, Tensor]:
        """The weight and the bias of the classical layer that gives all the u and then all the v."""
        return torch.cat([self.w_plus, self.w_minus]), functional.pad(self.arrival, (0, self.root.shape[1]))


class RandomLinear(RandomNeurons):
    """min((arrival + x w_plus') / (1 + x w_minus'), 1), for inputs x of shape (..., in_features) that are not negative.

    >>> RandomLinear(3, 2)(torch.rand(5, 3)).shape
    torch.Size([5, 2])
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__((out_features, in_features), bias, device, dtype)
        self.in_features, self.out_features = in_features, out_features

    def forward(self, rates: Tensor) -> Tensor:
        rates = require_rates(self, rates)
        return activate(functional.linear(rates, *self.stacked()), -1)

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}"


class RandomConv2d(RandomNeurons):
    """`RandomLinear` slid over an image, with the arguments of `nn.Conv2d`. Padding is silence.

    With `groups`, the channels are split into so many groups, and each output hears the inputs of its own alone.
    """

    groups = 1  # modules that were pickled before it was an argument lack it

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair | str = 0,
        dilation: Pair = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        groups = whole("groups", groups, 1, 2**31)
        for name, channels in (("in_channels", in_channels), ("out_channels", out_channels)):
            if whole(name, channels, 1, 2**31) % groups:
                raise ModelError(
                    f"{name} is {channels}, which {groups} groups cannot share. Give a multiple of groups."
                )
        size = tuple(kernel_size) if isinstance(kernel_size, Iterable) else (kernel_size, kernel_size)
        super().__init__((out_channels, in_channels // groups, *size), bias, device, dtype)
        self.in_channels, self.out_channels, self.kernel_size, self.groups = in_channels, out_channels, size, groups
        self.geometry: dict[str, Any] = {"stride": stride, "padding": padding, "dilation": dilation}

    def forward(self, rates: Tensor) -> Tensor:
        rates = require_rates(self, rates)
        if self.groups == 1:
            return activate(functional.conv2d(rates, *self.stacked(), **self.geometry), -3)
        # A group's channels must lie together, so order them by group, and within it all the u before all the v.
        weight, bias = (
            part.unflatten(0, (2, self.groups, -1)).transpose(0, 1).flatten(0, 2) for part in self.stacked()
        )
        drive = functional.conv2d(rates, weight, bias, groups=self.groups, **self.geometry)
        return activate(drive.unflatten(-3, (self.groups, -1)), -3).flatten(-4, -3)

    def extra_repr(self) -> str:
        options = [f"{key}={value!r}" for key, value in {**self.geometry, "groups": self.groups}.items()]
        return ", ".join([f"{self.in_channels}, {self.out_channels}, {self.kernel_size}", *options])


class ToRates(nn.Module):
    """Turn signed values into rates between 0 and 1, by the logistic function, which loses nothing of their order.

    With `mirror_dim`, 1 - rate is joined on along that dimension, which doubles it. A random neuron can only add up
    what it hears, so it then responds as readily to low values as to high ones.
    """

    def __init__(self, mirror_dim: int | None = None) -> None:
        super().__init__()
        self.mirror_dim = mirror_dim

    def forward(self, values: Tensor) -> Tensor:
        return torch.sigmoid(values if self.mirror_dim is None else torch.cat([values, -values], self.mirror_dim))
