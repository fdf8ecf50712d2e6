# MNIST, 784-2000-2000-10, with dropout (appendix A.1)
#
#   kdrop train mnist-2000 data.path=FOLDER
#
# The values that the paper does not give, such as logistic units, are marked in mnist.yaml.
extends: mnist
model:
  layers:
    - Flatten
    - Dropout: {rate: 0.2}
    - &hidden {Dense: {units: 2000, activation: sigmoid, bias_initializer: {Constant: {value: -2}}}}
    - Dropout: {rate: 0.5}
    - *hidden
    - Dropout: {rate: 0.5}
    - Dense: {units: 10, activation: softmax}
baseline: mnist-2000-baseline
paper: {data: mnist, value: 0.011, setting: "roughly, after 3,000 epochs"}
