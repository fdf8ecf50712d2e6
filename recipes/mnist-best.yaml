# MNIST from scratch, with noise in every layer: fewer errors than the paper makes without pretraining
#
#   kdrop train mnist-best data.path=FOLDER
#
# As in the paper, the net knows nothing of which pixels are neighbours, and sees no transformed
# images. Every setting is ours, chosen on a validation split.
data:
  name: mnist
  path: null
model:
  layers:
    - Flatten
    - GaussianNoise: {stddev: 0.55, name: pixel_noise}
    - Dense: {units: 1000, use_bias: false}
    - &normalize {BatchNormalization: {scale: false}}
    - &noise {GaussianNoise: {stddev: 0.25}}
    - ReLU
    - Dense: {units: 500, use_bias: false}
    - *normalize
    - *noise
    - ReLU
    - Dense: {units: 250, use_bias: false}
    - *normalize
    - *noise
    - ReLU
    - Dense: {units: 250, use_bias: false}
    - *normalize
    - *noise
    - ReLU
    - Dense: {units: 250, use_bias: false}
    - *normalize
    - *noise
    - ReLU
    - Dense: {units: 10, activation: softmax}
training:
  epochs: 150
  batch_size: 250
  optimizer: {AdamW: {beta_2: 0.99, weight_decay: 0.05}}
  learning_rate: {CosineDecay: {initial: 0.003, epochs: 150, flat: 60}}
  precision: auto
  evaluate_every: 10
paper: {data: mnist, value: 0.0079, setting: "its best, after pretraining as a DBM"}
