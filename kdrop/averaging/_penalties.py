"""Dropout as weight decay (Baldi and Sadowski, 2013): terms to add to the mean network's loss."""

from keras import ops

from kdrop.backend import Tensor


def linear_penalty(kernel: Tensor, inputs: Tensor, rate: float) -> Tensor:
    """1/2 sum_i w_i^2 x_i^2 Var(d_i), with Var(d) = rate (1 - rate), for each example.

    Added to the mean network's 1/2 (t - y)^2, it is exactly the expected loss of linear units whose
    inputs are dropped. `kernel` has the shape (inputs, units), and the units' penalties are summed.

    >>> float(linear_penalty(ops.array([[2.0]]), ops.array([[3.0]]), rate=0.5)[0])
    4.5
    """
    return ops.sum(_input_variance(kernel, inputs, rate), axis=-1) / 2


def logistic_penalty(kernel: Tensor, inputs: Tensor, rate: float, bias: Tensor = 0.0) -> Tensor:
    """1/2 sigmoid'(U) sum_i w_i^2 x_i^2 Var(d_i), with U the mean input, for each example.

    Added to the mean network's cross-entropy, it is the expected loss of logistic units to second
    order. As in the paper's gradient, sigmoid'(U) is held constant.
    """
    output = ops.sigmoid(ops.add((1 - rate) * ops.matmul(inputs, kernel), bias))
    slope = ops.stop_gradient(output * (1 - output))
    return ops.sum(slope * _input_variance(kernel, inputs, rate), axis=-1) / 2


def _input_variance(kernel: Tensor, inputs: Tensor, rate: float) -> Tensor:
    if not 0 <= rate < 1:
        raise ValueError(f"`rate` must be a drop probability in [0, 1). Received: rate={rate!r}")
    return rate * (1 - rate) * ops.matmul(ops.square(inputs), ops.square(kernel))
