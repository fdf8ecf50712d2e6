"""From raw inputs to answers. It loads Keras only when a model runs."""

from kdrop.data._preprocessing import Preprocessing
from kdrop.inference._predictor import Predictor

__all__ = ["Predictor", "Preprocessing"]
