"""Random-neuron layers for PyTorch, which the `torch` extra installs."""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError('gqsim.torch needs PyTorch. Run `pip install ".[torch]"` in the repository.') from error

from gqsim.torch.export import to_network, verify
from gqsim.torch.layers import RandomConv2d, RandomLinear, ToRates
from gqsim.torch.recurrent import RandomRecurrent

__all__ = ["RandomConv2d", "RandomLinear", "RandomRecurrent", "ToRates", "to_network", "verify"]
