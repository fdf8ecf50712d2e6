# MNIST in under a minute, with fewer errors than the paper's recipe makes in hours
#
#   kdrop train mnist-fast data.path=FOLDER
#
# A short mnist-best, with less noise. Every setting is ours, chosen on a validation split.
extends: mnist-best
model:
  layers:
    - Flatten
    - GaussianNoise:
        stddev: {LinearDecay: {initial: 0.3, final: 0.15, epochs: 22}}
        name: pixel_noise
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
  epochs: 22
  optimizer: {AdamW: {beta_2: 0.99, weight_decay: 0.15}}
  learning_rate: {CosineDecay: {initial: 0.005, epochs: 22, flat: 9}}
  adversarial_step: 0.6
  evaluate_every: 11
paper: {data: mnist, value: 0.011, setting: "roughly, with its own recipe of 3,000 epochs"}
