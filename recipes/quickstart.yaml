# A small dropout net on a bundled sample of MNIST: offline, and done in seconds
#
#   kdrop train quickstart
#
# The method is the paper's; the sizes, the ReLUs and the short schedules are ours.
data:
  name: mnist_sample
model:
  kernel_initializer: {RandomNormal: {stddev: 0.01}}
  layers:
    - Flatten
    - Dropout: {rate: 0.2}
    - Dense: {units: 400, activation: relu}
    - Dropout: {rate: 0.5}
    - Dense: {units: 400, activation: relu}
    - Dropout: {rate: 0.5}
    - Dense: {units: 10, activation: softmax}
training:
  epochs: 40
  batch_size: 100
  learning_rate: {LinearDecay: {initial: 1, epochs: 40}}
  momentum: {MomentumRamp: {start: 0.5, end: 0.9, epochs: 10}}
  max_norm: {squared_length: 15}
