# Reuters RCV1-v2, 2000-2000-1000-50, with dropout (appendix C)
#
#   kdrop train reuters data.path=FOLDER
#
# The paper trains it "as MNIST" for 500 epochs. "Ours" marks a value that it does not give.
data:
  name: reuters
  path: null
model:
  kernel_initializer: {RandomNormal: {stddev: 0.01}}
  layers:
    - Dropout: {rate: 0.2}  # Ours: as for MNIST.
    - Dense: {units: 2000, activation: sigmoid}  # Ours: only logistic units survive a rate of 10.
    - Dropout: {rate: 0.5}
    - Dense: {units: 1000, activation: sigmoid}
    - Dropout: {rate: 0.5}
    - Dense: {units: 50, activation: softmax}
training:
  epochs: 500
  batch_size: 100
  learning_rate: {ExponentialDecay: {initial: 10, factor: 0.998}}
  momentum: {MomentumRamp: {start: 0.5, end: 0.99, epochs: 500}}
  max_norm: {squared_length: 15, output_layer: true}  # Ours: as in the authors' code, the softmax too.
baseline: reuters-baseline
paper: {data: rcv1-v2, value: 0.2962, setting: "with dropout"}
