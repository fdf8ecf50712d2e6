# MNIST, 784-800-800-10, with dropout on the pixels and the hidden units (appendix A.1)
#
#   kdrop train mnist                    fetches the digits through TensorFlow Datasets
#   kdrop train mnist data.path=FOLDER   reads the four idx files
#
# "Ours" marks a value that the paper does not give. Pixels are divided by 255, which is ours too.
seed: 0
data:
  name: mnist
  path: null
model:
  kernel_initializer: {RandomNormal: {stddev: 0.01}}
  layers:
    - Flatten
    - Dropout: {rate: 0.2}
    # Ours: only logistic units survive a rate of 10, and only if they start mostly off. From biases
    # of 0, the softmax blows up in the first steps, and the net can idle for 80 epochs.
    - &hidden {Dense: {units: 800, activation: sigmoid, bias_initializer: {Constant: {value: -2}}}}
    - Dropout: {rate: 0.5}
    - *hidden
    - Dropout: {rate: 0.5}
    - Dense: {units: 10, activation: softmax}
training:
  epochs: 3000
  batch_size: 100
  learning_rate: {ExponentialDecay: {initial: 10, factor: 0.998}}
  momentum: {MomentumRamp: {start: 0.5, end: 0.99, epochs: 500}}
  max_norm: {squared_length: 15}
strategy:
  name: single
baseline: mnist-baseline
paper: {data: mnist, value: 0.011, setting: "roughly, after 3,000 epochs"}
