"""Random neural networks as scikit-learn estimators. Every fitted model is a true G-network."""

from gqsim.rnn.esqn import ESQN
from gqsim.rnn.estimators import RNNClassifier, RNNRegressor
from gqsim.rnn.neuron import RationalFunction, activation, rational_function
from gqsim.rnn.storage import load
from gqsim.rnn.stream import Stream
from gqsim.rnn.verification import Verification

__all__ = [
    "ESQN",
    "RNNClassifier",
    "RNNRegressor",
    "RationalFunction",
    "Stream",
    "Verification",
    "activation",
    "load",
    "rational_function",
]
