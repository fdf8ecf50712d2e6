# CIFAR-10, three convolutional layers, without dropout (appendices F and G)
#
#   kdrop train cifar10-baseline                  fetches the images through TensorFlow Datasets
#   kdrop train cifar10-baseline data.path=PATH   reads cifar-10-binary.tar.gz, or its folder
#
# "Code" marks a value from the authors' cuda-convnet examples, and "ours" one that neither gives.
data:
  name: cifar10
  path: null
model:
  kernel_initializer: {RandomNormal: {stddev: 0.01}}  # Code, as are all widths and paddings.
  bias_initializer: ones
  layers:
    - Conv2D:
        {filters: 64, kernel_size: 5, padding: same, activation: relu,
         kernel_initializer: {RandomNormal: {stddev: 0.0001}}}
    - MaxPooling2D: {pool_size: 3, strides: 2, padding: same}
    - LocalResponseNormalization: {size: 9, alpha: 0.001, beta: 0.75}  # Code: alpha / size.
    - Conv2D: {filters: 64, kernel_size: 5, padding: same, activation: relu}
    - AveragePooling2D: {pool_size: 3, strides: 2, padding: same}
    - LocalResponseNormalization: {size: 9, alpha: 0.001, beta: 0.75}
    - Conv2D: {filters: 64, kernel_size: 5, padding: same, activation: relu}
    - AveragePooling2D: {pool_size: 3, strides: 2, padding: same}
    - Flatten
    - Dense: {units: 10, activation: softmax, name: softmax, bias_initializer: zeros}
training:
  epochs: 140  # Code.
  batch_size: 128
  optimizer: {SGD: {dampened: false}}
  learning_rate: {StepDecay: {initial: 0.001, factor: 0.1, after: [120, 130]}}
  momentum: 0.9
  per_weight:  # Code.
    kernel: {weight_decay: 0.004}
    softmax/kernel: {weight_decay: 1.0}
    bias: {rate_scale: 2}
paper: {data: cifar10, value: 0.166, setting: "without dropout"}
