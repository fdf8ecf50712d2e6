"""The default net for tables, with scikit-learn's interface."""

from kdrop.estimators._estimators import DropoutClassifier, DropoutRegressor

__all__ = ["DropoutClassifier", "DropoutRegressor"]
