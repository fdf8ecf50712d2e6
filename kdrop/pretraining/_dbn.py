from collections.abc import Callable, Sequence
from typing import Any, final

import keras

from kdrop._base.types import Tensor
from kdrop.pretraining._rbm import RBM


@final
@keras.saving.register_keras_serializable(package="kdrop")
class DBN(keras.Model):
    """A deep belief net: a stack of RBMs, each trained on the features of the one below.

    Args:
        rbms: Bottom first.
        **kwargs: As for any Keras model.

    >>> import kdrop, numpy as np
    >>> dbn = DBN([RBM(6), RBM(3)])
    >>> dbn.pretrain(np.eye(4, dtype="float32"), lambda: kdrop.optimizers.SGD(0.1), verbose=0)
    >>> dbn.predict(np.eye(4), verbose=0).shape
    (4, 3)
    """

    def __init__(self, rbms: Sequence[RBM], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not rbms or not all(isinstance(rbm, RBM) for rbm in rbms):
            raise ValueError(f"`rbms` must be a list of RBMs, bottom first. Received: {rbms!r}")
        self.rbms = list(rbms)

    def build(self, input_shape: Sequence[int]) -> None:
        for rbm in self.rbms:
            if not rbm.built:
                rbm.build(input_shape)
            input_shape = rbm.compute_output_shape(input_shape)

    def call(self, inputs: Tensor) -> Tensor:
        for rbm in self.rbms:
            inputs = rbm(inputs)
        return inputs

    def pretrain(self, inputs: Any, new_optimizer: Callable[[], Any], **fit_arguments: Any) -> None:
        """Fit the RBMs greedily, bottom first.

        Args:
            inputs: The training examples.
            new_optimizer: Makes an optimiser, since each RBM needs its own.
            **fit_arguments: Passed to each `fit`.
        """
        for rbm in self.rbms:
            rbm.compile(new_optimizer())
            rbm.fit(inputs, **fit_arguments)
            inputs = rbm.predict(inputs, batch_size=1000, verbose=0)

    def get_config(self) -> dict[str, Any]:
        rbms = [keras.saving.serialize_keras_object(rbm) for rbm in self.rbms]
        return keras.Layer.get_config(self) | {"rbms": rbms}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> DBN:
        return cls(
            **config | {"rbms": [*map(keras.saving.deserialize_keras_object, config["rbms"])]}
        )
