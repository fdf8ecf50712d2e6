# MNIST, 784-800-800-10, with dropout on the pixels and the hidden units (appendix A.1)
#
#   kdrop train mnist                    fetches the digits through TensorFlow Datasets
#   kdrop train mnist data.path=FOLDER   reads the four idx files
#
# This ends at about 130 errors, not the paper's 110; see docs/results.md. mnist-fast does better.
# "Ours" marks a value that the paper does not give. Pixels are divided by 255 and biases start
# at 0; both are ours too.
seed: 0
data:
  name: mnist
  path: null
model:
  kernel_initializer: {RandomNormal: {stddev: 0.01}}
  layers:
    - Flatten
    - Dropout: {rate: 0.2}
    - Dense: {units: 800, activation: sigmoid}  # Ours: only logistic units survive a rate of 10.
    - Dropout: {rate: 0.5}
    - Dense: {units: 800, activation: sigmoid}
    - Dropout: {rate: 0.5}
    - Dense: {units: 10, activation: softmax}
training:
  epochs: 3000
  batch_size: 100
  learning_rate: {ExponentialDecay: {initial: 10, factor: 0.998}}
  momentum: {MomentumRamp: {start: 0.5, end: 0.99, epochs: 500}}
  max_norm:
    squared_length: 15
    # Ours: the paper speaks only of hidden units, but the authors' code bounds the softmax too.
    # Left free, it blows up in the first steps, and some seeds stay at chance for 20 epochs or more.
    output_layer: true
strategy:
  name: single
baseline: mnist-baseline
paper: {data: mnist, value: 0.011, setting: "roughly, after 3,000 epochs"}
