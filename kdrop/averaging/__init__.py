"""Dropout as model averaging: the thinned nets, sampled or enumerated, and their means."""

from kdrop.averaging._batch_norm import recalibrate_batch_norm
from kdrop.averaging._calibration import Calibrated, calibrate
from kdrop.averaging._enumeration import Ensemble, enumerate_masks
from kdrop.averaging._layerwise import LayerAverages, layer_averages
from kdrop.averaging._means import (
    arithmetic_mean,
    geometric_mean,
    mutual_information,
    normalizer,
    predictive_entropy,
)
from kdrop.averaging._penalties import linear_penalty, logistic_penalty
from kdrop.averaging._sampling import Uncertainty, monte_carlo, uncertainty

__all__ = [
    "Calibrated",
    "Ensemble",
    "LayerAverages",
    "Uncertainty",
    "arithmetic_mean",
    "calibrate",
    "enumerate_masks",
    "geometric_mean",
    "layer_averages",
    "linear_penalty",
    "logistic_penalty",
    "monte_carlo",
    "mutual_information",
    "normalizer",
    "predictive_entropy",
    "recalibrate_batch_norm",
    "uncertainty",
]
