# MNIST, 784-1200-1200-1200-10, without dropout
#
#   kdrop train mnist-deep-baseline data.path=FOLDER
#
# The paper trains no such net: it quotes the best earlier result. So every setting here is ours.
extends: mnist-deep
model:
  layers:
    - Flatten
    - &hidden {Dense: {units: 1200, activation: sigmoid, bias_initializer: {Constant: {value: -2}}}}
    - *hidden
    - *hidden
    - Dense: {units: 10, activation: softmax}
training:
  # Ours: without dropout, 3 beat 1 and the paper's 10 on validation, with 800 units.
  learning_rate: {ExponentialDecay: {initial: 3, factor: 0.998}}
paper: {data: mnist, value: 0.016, setting: "the best earlier result without dropout"}
