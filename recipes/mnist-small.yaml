# MNIST, 784-256-256-10, small and quick enough to sweep over its settings
#
#   kdrop compare mnist-small split.train=2000 model.layers.Dropout.rate=0,0.2,0.4,0.6
#
# Nothing but dropout holds it back, and it takes equally many steps on any amount of data.
data:
  name: mnist
  path: null
model:
  kernel_initializer: {RandomNormal: {stddev: 0.01}}
  layers:
    - Flatten
    - Dropout: {rate: 0.3}
    - Dense: {units: 256, activation: relu}
    - Dropout: {rate: 0.3}
    - Dense: {units: 256, activation: relu}
    - Dropout: {rate: 0.3}
    - Dense: {units: 10, activation: softmax}
training:
  epochs: 10
  steps_per_epoch: 600
  batch_size: 100
  learning_rate: {LinearDecay: {initial: 0.7, epochs: 10}}
  momentum: 0.9
