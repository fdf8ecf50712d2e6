"""Boltzmann machines as Keras models: `compile` one with an optimiser, and `fit` it on inputs."""

from kdrop.pretraining._dbm import DBM
from kdrop.pretraining._dbn import DBN
from kdrop.pretraining._rbm import RBM

__all__ = ["DBM", "DBN", "RBM"]
