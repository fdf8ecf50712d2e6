"""Clipping the gradient that one net on one device would have."""

import functools
from collections.abc import Callable, Sequence

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.replicas import replica_count

Clip = Callable[[Sequence[Tensor]], Sequence[Tensor]]


def clip_whole_gradients(optimizer: keras.optimizers.Optimizer, *, stacked: bool) -> None:
    """Keras would clip each replica's part alone, and a `stacked` ensemble's members as one."""
    if not (optimizer.clipnorm or optimizer.global_clipnorm or optimizer.clipvalue):
        return
    clip = optimizer._clip_gradients
    if stacked:
        clip = functools.partial(_each_member, clip)
    optimizer._clip_gradients = functools.partial(_after_summing, clip)


def _each_member(clip: Clip, gradients: Sequence[Tensor]) -> list[Tensor]:
    members = zip(*map(ops.unstack, gradients), strict=True)
    clipped = [clip(list(own)) for own in members]
    return [ops.stack(alike) for alike in zip(*clipped, strict=True)]


def _after_summing(clip: Clip, gradients: Sequence[Tensor]) -> Sequence[Tensor]:
    if (count := replica_count()) == 1:
        return clip(gradients)
    import tensorflow as tf

    summed = tf.distribute.get_replica_context().all_reduce("SUM", list(gradients))
    return [gradient / count for gradient in clip(summed)]  # Keras adds them up again.
