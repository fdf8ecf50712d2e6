# MNIST in under a minute, with fewer errors than the paper's recipe makes in hours
#
#   kdrop train mnist-fast data.path=FOLDER
#
# A small, short mnist-best, with less noise. Every setting is ours, chosen on a validation split.
extends: mnist-best
model:
  layers:
    - Flatten
    - GaussianNoise:
        stddev: {LinearDecay: {initial: 0.1, final: 0.05, epochs: 24}}
        name: pixel_noise
    - Dense: {units: 80, use_bias: false}
    - Dense: {units: 320, use_bias: false}
    - &normalize {BatchNormalization: {scale: false}}
    - &gelu {Activation: {activation: gelu}}
    - Dense: {units: 160, use_bias: false}
    - *normalize
    - *gelu
    - Dense: {units: 96, use_bias: false}
    - *normalize
    - *gelu
    - Dense: {units: 10, activation: softmax}
training:
  epochs: 24
  optimizer: {AdamW: {beta_2: 0.99, weight_decay: 0.1}}
  learning_rate: {CosineDecay: {initial: 0.01, epochs: 24, flat: 10}}
  evaluate_every: 12
paper: {data: mnist, value: 0.011, setting: "roughly, with its own recipe of 3,000 epochs"}
