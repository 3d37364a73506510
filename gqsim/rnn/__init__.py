"""Random neural networks as scikit-learn estimators. Every fitted model is a true G-network."""

from gqsim.rnn.estimators import ExtrapolationWarning, RNNClassifier, RNNRegressor
from gqsim.rnn.liquids import LSM
from gqsim.rnn.reservoirs.esqn import ESQN
from gqsim.rnn.reservoirs.frames import Forecast
from gqsim.rnn.reservoirs.stream import Stream
from gqsim.rnn.spiking.neuron import RationalFunction, activation, rational_function
from gqsim.rnn.spiking.verification import Verification
from gqsim.rnn.storage import load

__all__ = [
    "ESQN",
    "LSM",
    "ExtrapolationWarning",
    "Forecast",
    "RNNClassifier",
    "RNNRegressor",
    "RationalFunction",
    "Stream",
    "Verification",
    "activation",
    "load",
    "rational_function",
]
