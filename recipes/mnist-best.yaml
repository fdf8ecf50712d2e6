# MNIST from scratch, with random and adversarial noise: fewer errors than the paper's best
#
#   kdrop train mnist-best data.path=FOLDER
#
# As in the paper, the net knows nothing of which pixels are neighbours, and sees no shifted or
# distorted images. Every setting is ours, chosen on a validation split.
data:
  name: mnist
  path: null
model:
  layers:
    - Flatten
    - GaussianNoise:
        stddev: {LinearDecay: {initial: 0.3, final: 0.15, epochs: 130}}
        name: pixel_noise
    # Digits stand out from the noise in few directions, so a linear bottleneck saves much work.
    - Dense: {units: 96, use_bias: false}
    - Dense: {units: 512, use_bias: false}
    - &normalize {BatchNormalization: {scale: false}}
    - &gelu {Activation: {activation: gelu}}
    - Dense: {units: 256, use_bias: false}
    - *normalize
    - *gelu
    - Dense: {units: 128, use_bias: false}
    - *normalize
    - *gelu
    - Dense: {units: 10, activation: softmax}
training:
  epochs: 130
  batch_size: 250
  optimizer: {AdamW: {beta_2: 0.99, weight_decay: 0.2}}
  loss: {CategoricalCrossentropy: {label_smoothing: 0.1}}
  learning_rate: {CosineDecay: {initial: 0.003, epochs: 130, flat: 52}}
  adversarial_step: 2.3
  precision: auto
  evaluate_every: 26
paper: {data: mnist, value: 0.0079, setting: "its best, after pretraining as a DBM"}
