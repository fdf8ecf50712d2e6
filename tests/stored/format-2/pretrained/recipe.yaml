seed: 0
data: {name: arrays, path: /tmp/fx/data/bits.npz, inputs: null, label: null, label_path: null, test_path: null,
  validation_path: null, weight: null, task: null, scaling: none}
split: {test: null, validation: 12.0, train: null, folds: null, fold: 1, group: null, time: null, seed: 0}
augmentation: null
model:
  layers:
  - MeanField:
      units: [5, 4]
      steps: 2
      name: top
  - Concatenate:
      inputs: [input, top]
  - Dropout: {rate: 0.1}
  - Dense: {units: 5, activation: sigmoid}
  - Dense: {units: 4, activation: sigmoid}
  - Dense: {units: 3, activation: softmax}
  kernel_initializer: null
  bias_initializer: null
ensemble: null
pretraining:
  rbms:
  - {epochs: 2, batch_size: 10, learning_rate: 0.3, momentum: 0.0, dampened: false, weight_decay: 0.0,
    cd_steps: 1, cd_grows_every: null, stddev: 1.0, visible_bias: zero}
  visible: null
  dbm: {epochs: 2, batch_size: 10, learning_rate: 0.05, momentum: 0.0, dampened: false, weight_decay: 0.0,
    labels: true, mean_field_steps: 2, chains: 4, gibbs_steps: 1, sparsity_cost: 0.1, sparsity_damping: 0.0}
  reuse: null
training:
  epochs: 3
  batch_size: 10
  steps_per_epoch: null
  optimizer: SGD
  loss: null
  learning_rate: 1.0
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
