"""Boltzmann machines as Keras models: `compile` one with an optimiser, and `fit` it on inputs."""

from kdrop.pretraining.dbm import DBM
from kdrop.pretraining.dbn import DBN
from kdrop.pretraining.rbm import RBM

__all__ = ["DBM", "DBN", "RBM"]
