# MNIST in a minute or two, with fewer errors than the paper's recipe makes in hours
#
#   kdrop train mnist-fast data.path=FOLDER
#
# A small and short mnist-best, with noise in every layer. Every setting is ours, chosen on a
# validation split.
extends: mnist-best
model:
  layers:
    - Flatten
    - GaussianNoise: {stddev: 0.5, name: pixel_noise}
    - Dense: {units: 768, use_bias: false}
    - &normalize {BatchNormalization: {scale: false}}
    - &noise {GaussianNoise: {stddev: 0.15}}
    - ReLU
    - Dense: {units: 384, use_bias: false}
    - *normalize
    - *noise
    - ReLU
    - Dense: {units: 256, use_bias: false}
    - *normalize
    - *noise
    - ReLU
    - Dense: {units: 10, activation: softmax}
training:
  epochs: 45
  optimizer: {AdamW: {beta_2: 0.99, weight_decay: 0.1}}
  learning_rate: {CosineDecay: {initial: 0.003, epochs: 45, flat: 18}}
  evaluate_every: 15
paper: {data: mnist, value: 0.011, setting: "roughly, with its own recipe of 3,000 epochs"}
