# MNIST, 784-800-800-10, with dropout, and ReLUs in place of logistic units
#
#   kdrop train mnist-relu data.path=FOLDER
#
# The paper does not name its units. This is the other reading of appendix A.1: all is as in
# mnist.yaml, but for a rate that ReLUs survive, and a bound on the softmax, as in the authors' code.
extends: mnist
model:
  layers:
    - Flatten
    - Dropout: {rate: 0.2}
    - Dense: {units: 800, activation: relu}
    - Dropout: {rate: 0.5}
    - Dense: {units: 800, activation: relu}
    - Dropout: {rate: 0.5}
    - Dense: {units: 10, activation: softmax}
training:
  learning_rate: {ExponentialDecay: {initial: 1, factor: 0.998}}
  max_norm: {output_layer: true}
baseline: null
paper: {data: mnist, value: 0.011, setting: "roughly, after 3,000 epochs"}
