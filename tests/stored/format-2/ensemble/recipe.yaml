seed: 0
data:
  name: table
  path: /tmp/fx/data/creatures.csv
  label: weight
  test_path: null
  validation_path: null
  task: regression
  weight: null
  ignore: []
  columns: {size: number, colour: category, note: category, kind: category}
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
split: {test: null, validation: null, train: null, folds: null, fold: 1, group: null, time: null, seed: 0}
augmentation: null
model:
  layers:
  - NumberEmbedding
  - FeatureScale: {pace: 20}
  - Dense: {units: 4, kernel_initializer: he_normal}
  - RMSNormalization
  - Activation: {activation: silu}
  - Dropout:
      rate:
        CosineDecay: {initial: 0.05, epochs: 200, flat: 100}
  - Dense: {units: 4, kernel_initializer: he_normal}
  - RMSNormalization
  - Activation: {activation: silu}
  - Dropout:
      rate:
        CosineDecay: {initial: 0.05, epochs: 200, flat: 100}
  - MeanAndSpread: {units: 1}
  kernel_initializer: null
  bias_initializer: null
ensemble: {folds: 2}
pretraining: null
training:
  epochs: 3
  batch_size: 32
  steps_per_epoch: null
  optimizer:
    AdamW: {beta_2: 0.95, weight_decay: 0.2, use_ema: true, ema_momentum: 0.98}
  loss: null
  learning_rate: 0.02
  momentum: null
  max_norm: null
  per_weight: {}
  class_weight: null
  score: null
  threshold: null
  calibrate: true
  precision: float32
  recalibrate_batch_norm: true
  early_stopping: {patience: 100, monitor: loss}
  evaluate_every: 1
  checkpoint_seconds: 30.0
  resident_megabytes: 1024.0
  xla: null
  tensorboard: false
strategy: {name: single, deterministic: false, device: auto}
baseline: null
paper: null
pipeline_version: 2
