seed: 0
data:
  name: table
  path: /tmp/fx/data/creatures.csv
  label: kind
  test_path: null
  validation_path: null
  task: null
  weight: null
  ignore: []
  columns: {}
  missing: []
  sentinels: {}
  match_case: []
  words: 2000
  categories: 1000
  one_hot: null
  sheet: null
  encoding: utf-8
  delimiter: null
  header: null
  decimal: null
  day_first: null
split: {test: null, validation: 12.0, train: null, folds: null, fold: 1, group: null, time: null, seed: 0}
augmentation: null
model:
  layers:
  - GaussianNoise: {stddev: 0.1}
  - Dense: {units: 6}
  - BatchNormalization
  - ReLU
  - Dropout: {rate: 0.2}
  - Dense: {units: 3, activation: softmax}
  kernel_initializer: null
  bias_initializer: null
ensemble: null
pretraining: null
training:
  epochs: 3
  batch_size: 10
  steps_per_epoch: null
  optimizer: Adam
  loss: null
  learning_rate: 0.03
  momentum: null
  max_norm: null
  per_weight: {}
  class_weight: null
  score: null
  threshold: null
  calibrate: true
  precision: float32
  recalibrate_batch_norm: true
  early_stopping: {patience: 5, monitor: loss}
  evaluate_every: 1
  checkpoint_seconds: 30.0
  resident_megabytes: 1024.0
  xla: null
  tensorboard: false
strategy: {name: single, deterministic: false, device: auto}
baseline: null
paper: null
pipeline_version: 2
