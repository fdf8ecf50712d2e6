"""The one training loop. It knows nothing of recipes, folders or terminals: those listen to it.

Importing this loads no framework. The engines do: `tensorflow_engine` and `jax_engine`.
"""

from kdrop.plugins import Strategy
from kdrop.training._early_stopping import EarlyStopping
from kdrop.training._engine import Engine
from kdrop.training._fit import Listener, fit
from kdrop.training._members import Members
from kdrop.training._stage import Stage
from kdrop.training._state import EpochRecord, TrainState
from kdrop.training._trainer import Trainer

__all__ = [
    "EarlyStopping",
    "Engine",
    "EpochRecord",
    "Listener",
    "Members",
    "Stage",
    "Strategy",
    "TrainState",
    "Trainer",
    "fit",
]
