# CIFAR-10, with dropout on a locally connected fourth layer (appendices F and G)
#
#   kdrop train cifar10                  fetches the images through TensorFlow Datasets
#   kdrop train cifar10 data.path=PATH   reads cifar-10-binary.tar.gz, or its folder
#
# "Code" marks a value from the authors' cuda-convnet examples. See also cifar10-baseline.yaml.
extends: cifar10-baseline
model:
  layers:
    - Conv2D:
        {filters: 64, kernel_size: 5, padding: same, activation: relu,
         kernel_initializer: {RandomNormal: {stddev: 0.0001}}}
    - MaxPooling2D: {pool_size: 3, strides: 2, padding: same}
    - LocalResponseNormalization: {size: 9, alpha: 0.001, beta: 0.75}
    - Conv2D: {filters: 64, kernel_size: 5, padding: same, activation: relu}
    - AveragePooling2D: {pool_size: 3, strides: 2, padding: same}
    - LocalResponseNormalization: {size: 9, alpha: 0.001, beta: 0.75}
    - Conv2D: {filters: 64, kernel_size: 5, padding: same, activation: relu}
    - AveragePooling2D: {pool_size: 3, strides: 2, padding: same}
    - LocallyConnected2D:
        {filters: 16, kernel_size: 3, padding: same, activation: relu,
         kernel_initializer: {RandomNormal: {stddev: 0.04}}}
    - Dropout: {rate: 0.5}
    - Flatten
    - Dense: {units: 10, activation: softmax, name: softmax, bias_initializer: zeros}
training:
  epochs: 520  # Code.
  learning_rate: {StepDecay: {initial: 0.001, factor: 0.1, after: [500, 510]}}
  per_weight:
    softmax/kernel: {weight_decay: 0.01}  # Code.
baseline: cifar10-baseline
paper: {data: cifar10, value: 0.156, setting: "with dropout"}
