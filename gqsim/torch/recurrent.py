"""`RandomRecurrent`: the step of the Echo State Queueing Network, made trainable."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gqsim.errors import ModelError
from gqsim.torch.layers import EXCITATION, RandomNeurons, activate, require_rates


class Cell(RandomNeurons):
    """One direction. Its neurons hear the inputs now, and then the outputs of a step ago."""

    def __init__(self, inputs: int, size: int, gated: bool, device: Any, dtype: Any) -> None:
        self.inputs, self.size, self.gated = inputs, size, gated
        super().__init__((size * (4 if gated else 1), inputs + size), True, device, dtype)

    def reset_parameters(self) -> None:
        """Start with a long memory: forget gates nearly open, or else each neuron mostly exciting itself."""
        super().reset_parameters()
        assert self.bias_root is not None
        with torch.no_grad():
            self.root[:, :, : self.inputs] = 0.6 * torch.rand_like(self.root[:, :, : self.inputs]) / self.inputs**0.5
            self.root[:, : self.size] *= 0.1
            if self.gated:
                self.bias_root[: self.size] = 0.95
            else:
                self.root[0, :, self.inputs :].diagonal().fill_((0.87 / EXCITATION) ** 0.5)
                self.root[:, :, : self.inputs] *= 5
                self.bias_root.fill_(0.1)

    def forward(self, series: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        weight, bias = self.stacked()
        from_inputs, lateral = functional.linear(series, weight[:, : self.inputs], bias), weight[:, self.inputs :].T
        output, store, outputs = state[0], state[-1], []
        for drive in from_inputs:
            output = activate(torch.addmm(drive, output, lateral), -1)
            if self.gated:
                keep, admit, candidate, release = output.chunk(4, -1)
                store = keep * store + admit * candidate
                output = release * store / (1 + store)
            outputs.append(output)
        return torch.stack(outputs), torch.stack([output, store] if self.gated else [output])


class RandomRecurrent(nn.Module):
    """h(t) = min((arrival + [x(t), h(t-1)] w_plus') / (1 + [x(t), h(t-1)] w_minus'), 1).

    With `gated`, four such neurons for each unit act as in an LSTM: c(t) = keep c(t-1) + admit candidate, and
    h(t) = release c(t) / (1 + c(t)). Shapes are those of a one-layer `nn.GRU`, or `nn.LSTM` if gated: it takes a series
    and an optional state, and returns all the outputs and the last state. `cells` has each direction's weights.

    >>> outputs, (h, c) = RandomRecurrent(3, 8, gated=True, bidirectional=True)(torch.rand(20, 5, 3))
    >>> outputs.shape, h.shape
    (torch.Size([20, 5, 16]), torch.Size([2, 5, 8]))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        bidirectional: bool = False,
        gated: bool = False,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size = input_size, hidden_size
        self.bidirectional, self.gated, self.batch_first = bidirectional, gated, batch_first
        self.cells = nn.ModuleList(
            Cell(input_size, hidden_size, gated, device, dtype) for _ in range(1 + bidirectional)
        )

    def forward(self, series: Tensor, state: Any = None) -> tuple[Tensor, Any]:
        if not isinstance(series, Tensor):
            raise TypeError(f"The series is a {type(series).__name__}. Give a tensor; pad any packed sequences.")
        batched = series.dim() == 3
        if series.dim() not in (2, 3) or series.shape[-1] != self.input_size or not series.numel():
            layout = "batch, steps" if self.batch_first else "steps, batch"
            raise ModelError(
                f"The series has shape {tuple(series.shape)}. Give ({layout}, {self.input_size}), not empty."
            )
        series = series[:, None] if not batched else series.transpose(0, 1) if self.batch_first else series
        shape = (1 + self.gated, len(self.cells), series.shape[1], self.hidden_size)
        parts = [] if state is None else list(state) if isinstance(state, tuple | list) else [state]
        wanted = shape[1:] if batched else (shape[1], shape[3])
        if parts and [tuple(part.shape) for part in parts] != [wanted] * shape[0]:
            raise ModelError(
                f"The state does not fit. Give {'a pair (h, c), each' if self.gated else 'one'} of shape {wanted}."
            )
        start = require_rates(self, torch.stack(parts).reshape(shape) if parts else series.new_zeros(shape))
        series = require_rates(self, series)

        outputs, ends = [], []
        for backwards, cell in enumerate(self.cells):
            found, end = cell(series.flip(0) if backwards else series, start[:, backwards])
            outputs.append(found.flip(0) if backwards else found)
            ends.append(end)
        output, last = torch.cat(outputs, -1), torch.stack(ends, 1)
        if not batched:
            output, last = output[:, 0], last[:, :, 0]
        return output.transpose(0, 1) if batched and self.batch_first else output, tuple(last) if self.gated else last[
            0
        ]

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}, bidirectional={self.bidirectional}, gated={self.gated}"
