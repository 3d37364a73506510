"""The scikit-learn classifier and regressor. Pickles of format 1 look for them here."""

from gqsim.rnn.estimators.classifier import RNNClassifier
from gqsim.rnn.estimators.network import ExtrapolationWarning
from gqsim.rnn.estimators.regressor import RNNRegressor

__all__ = ["ExtrapolationWarning", "RNNClassifier", "RNNRegressor"]
