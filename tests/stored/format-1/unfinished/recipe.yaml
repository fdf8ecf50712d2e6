seed: 0
data: {name: arrays, path: /tmp/fx/data/bits.npz, inputs: null, label: null, label_path: null, test_path: null,
  task: null, scaling: none}
split: {test: null, validation: null, seed: 0}
augmentation: null
model:
  layers:
  - Dense: {units: 5, activation: tanh}
  - Dropout: {rate: 0.2}
  - Dense: {units: 3, activation: softmax}
  kernel_initializer: null
  bias_initializer: null
pretraining: null
training:
  epochs: 3
  batch_size: 10
  optimizer: SGD
  loss: null
  learning_rate: 0.5
  momentum: 0.5
  max_norm: {length: 1.5, squared_length: null, output_layer: false, biases: false}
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
