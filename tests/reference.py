"""The paper's training step in plain NumPy, sharing nothing with kdrop but the masks it is given."""

import numpy as np


def step(weights, velocities, x, y, masks, rate, momentum, squared_length):
    """One update of a logistic net with a softmax. `weights` alternates kernels and biases."""
    kernels, biases = weights[::2], weights[1::2]
    activities, inputs = [x], []
    for kernel, bias, mask in zip(kernels, biases, masks, strict=True):
        inputs.append(activities[-1] * mask)
        drive = inputs[-1] @ kernel + bias
        activities.append(1 / (1 + np.exp(-drive)))
    probabilities = np.exp(drive) / np.exp(drive).sum(axis=1, keepdims=True)
    error = (probabilities - np.eye(drive.shape[1])[y]) / len(x)
    gradients = []
    for i in reversed(range(len(kernels))):
        gradients = [inputs[i].T @ error, error.sum(axis=0), *gradients]
        error = error @ kernels[i].T * masks[i] * activities[i] * (1 - activities[i])
    for weight, velocity, gradient in zip(weights, velocities, gradients, strict=True):
        velocity[:] = momentum * velocity - (1 - momentum) * rate * gradient
        weight += velocity
    for kernel in kernels[:-1]:
        kernel *= np.minimum(1, np.sqrt(squared_length / (kernel**2).sum(axis=0)))
    return -np.log(probabilities[np.arange(len(x)), y]).sum()


def mask_source(model):
    """A function giving the masks that the model's dropout layers will draw next."""
    from kdrop.layers import Dropout
    from tests.helpers import numpy

    layers = [layer for layer in model.layers if isinstance(layer, Dropout)]
    twins = [Dropout(layer.rate, seed=int(layer.noise_state.numpy()[0])) for layer in layers]
    return lambda rows: [
        numpy(twin(np.ones((rows, layer.input.shape[1]), "float32"), training=True))
        for twin, layer in zip(twins, layers, strict=True)
    ]
