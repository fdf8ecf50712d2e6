seed: 0
data: {name: images, path: /tmp/fx/data/pictures, size: 8}
split: {test: null, validation: null, seed: 0}
augmentation: {crop: 6, mirror: true, ten_crop: true}
model:
  layers:
  - Conv2D: {filters: 2, kernel_size: 3, activation: relu}
  - Flatten
  - GaussianDropout: {rate: 0.1}
  - Dense: {units: 2, activation: softmax}
  kernel_initializer: null
  bias_initializer: null
pretraining: null
training:
  epochs: 3
  batch_size: 4
  optimizer: SGD
  loss: null
  learning_rate: 0.02
  momentum: null
  max_norm: null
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
