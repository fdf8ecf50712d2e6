seed: 0
data: {name: mnist_sample}
split: {test: null, validation: null, seed: 0}
augmentation: null
model:
  layers:
  - Flatten
  - Dropout: {rate: 0.2}
  - Dense: {units: 4, activation: tanh}
  - Dense: {units: 10, activation: softmax}
  kernel_initializer:
    RandomNormal: {stddev: 0.01}
  bias_initializer: null
pretraining: null
training:
  epochs: 3
  batch_size: 100
  optimizer: SGD
  loss: null
  learning_rate:
    LinearDecay: {initial: 1.0, final: 0.0, epochs: 40}
  momentum:
    MomentumRamp: {start: 0.5, end: 0.9, epochs: 10}
  max_norm: {length: null, squared_length: 15.0, output_layer: false, biases: false}
  per_weight: {}
  precision: float32
  early_stopping: null
  evaluate_every: 1
  checkpoint_seconds: 30.0
  resident_megabytes: 1024.0
  xla: null
  tensorboard: false
strategy: {name: single, deterministic: false, device: auto}
baseline: null
paper: null
