# ImageNet, five convolutional layers, without dropout (appendices E, F and H)
#
#   kdrop train imagenet-baseline data.path=FOLDER     ILSVRC's train and val folders
#
# "Code" marks a value from Krizhevsky's configuration of June 2012, and "ours" one that neither
# gives. All paddings, initial widths, biases and normalisation constants are from that code.
data:
  name: imagenet
  path: null
  size: 256
augmentation: {crop: 224, mirror: true, ten_crop: true}
model:
  kernel_initializer: {RandomNormal: {stddev: 0.01}}
  layers:
    - ZeroPadding2D: {padding: [[0, 3], [0, 3]]}
    - Conv2D: {filters: 64, kernel_size: 11, strides: 4, activation: relu}
    - MaxPooling2D: {pool_size: 3, strides: 2}
    - LocalResponseNormalization: {size: 9, alpha: 0.0001, beta: 0.75}
    - RandomGroupConv2D:
        {filters: 256, kernel_size: 5, groups: 4, padding: same, bias_initializer: ones, name: main}
    # The side path: the image at 56x56, added to the main path before the ReLU.
    - GaussianSubsampling2D: {stride: 4, size: 9, sigma: 4, inputs: input}
    - ZeroPadding2D: {padding: [[0, 1], [0, 1]]}
    - Conv2D: {filters: 256, kernel_size: 5, strides: 2, use_bias: false, name: side}
    - Add: {inputs: [main, side]}
    - ReLU
    - MaxPooling2D: {pool_size: 3, strides: 2}
    - LocalResponseNormalization: {size: 9, alpha: 0.0001, beta: 0.75}
    - RandomGroupConv2D: &grouped
        {filters: 512, kernel_size: 3, groups: 16, padding: same, activation: relu,
         kernel_initializer: {RandomNormal: {stddev: 0.03}}}
    - RandomGroupConv2D: {<<: *grouped, bias_initializer: ones}
    - RandomGroupConv2D: {<<: *grouped, bias_initializer: ones}
    - MaxPooling2D: {pool_size: 3, strides: 2}
    - Flatten
    - Dense: {units: 1000, activation: softmax, name: softmax}
training:
  epochs: 90  # Code.
  batch_size: 128
  optimizer: {SGD: {dampened: false}}
  learning_rate: {StepDecay: {initial: 0.01, factor: 0.1, after: [70, 85]}}  # Ours: the epochs.
  momentum: 0.9
  # Ours: the paper says that every layer was bounded, but not by how much. This is MNIST's bound.
  max_norm: {squared_length: 15, output_layer: true}
  per_weight:  # Code.
    kernel: {weight_decay: 0.0005}
    bias: {rate_scale: 0.2}
paper: {data: ilsvrc2010, value: 0.486, setting: "without dropout, on the 2010 test set"}
