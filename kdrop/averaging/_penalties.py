"""Dropout as weight decay (Baldi and Sadowski, 2013): terms to add to the mean network's loss."""

from keras import ops

from kdrop._base.types import Tensor


def linear_penalty(kernel: Tensor, inputs: Tensor, rate: float) -> Tensor:
    """Compute what dropping their inputs costs linear units.

    Added to the mean network's 1/2 (t - y)^2, it is exactly the expected loss.

    Args:
        kernel: Of shape (inputs, units). The units' penalties are summed.
        inputs: A batch, before dropout.
        rate: The drop probability, so that Var(d) = rate (1 - rate).

    Returns:
        1/2 sum_i w_i^2 x_i^2 Var(d_i), for each example.

    >>> float(linear_penalty(ops.array([[2.0]]), ops.array([[3.0]]), rate=0.5)[0])
    4.5
    """
    return ops.sum(_input_variance(kernel, inputs, rate), axis=-1) / 2


def logistic_penalty(kernel: Tensor, inputs: Tensor, rate: float, bias: Tensor = 0.0) -> Tensor:
    """Compute what dropping their inputs costs logistic units.

    Added to the mean network's cross-entropy, it is the expected loss to second order. As in the
    paper's gradient, sigmoid'(U) is held constant.

    Args:
        kernel: Of shape (inputs, units). The units' penalties are summed.
        inputs: A batch, before dropout.
        rate: The drop probability, so that Var(d) = rate (1 - rate).
        bias: The units' biases.

    Returns:
        1/2 sigmoid'(U) sum_i w_i^2 x_i^2 Var(d_i), with U the mean input, for each example.
    """
    output = ops.sigmoid(ops.add((1 - rate) * ops.matmul(inputs, kernel), bias))
    slope = ops.stop_gradient(output * (1 - output))
    return ops.sum(slope * _input_variance(kernel, inputs, rate), axis=-1) / 2


def _input_variance(kernel: Tensor, inputs: Tensor, rate: float) -> Tensor:
    if not 0 <= rate < 1:
        raise ValueError(f"`rate` must be a drop probability in [0, 1). Received: rate={rate!r}")
    return rate * (1 - rate) * ops.matmul(ops.square(inputs), ops.square(kernel))
