# ImageNet, with two dense layers of 4,096 units under dropout (appendices E, F and H)
#
#   kdrop train imagenet data.path=FOLDER     ILSVRC's train and val folders
#
# The values that the paper does not give are marked in imagenet-baseline.yaml.
extends: imagenet-baseline
model:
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
    - Dense: {units: 4096, activation: relu, bias_initializer: ones}
    - Dropout: {rate: 0.5}
    - Dense: {units: 4096, activation: relu, bias_initializer: ones}
    - Dropout: {rate: 0.5}
    - Dense: {units: 1000, activation: softmax, name: softmax}
baseline: imagenet-baseline
paper: {data: ilsvrc2010, value: 0.424, setting: "with dropout, on the 2010 test set"}
