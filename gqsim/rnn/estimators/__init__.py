"""The scikit-learn classifier and regressor."""

from gqsim.rnn.estimators.base import RNNClassifier, RNNRegressor

__all__ = ["RNNClassifier", "RNNRegressor"]
