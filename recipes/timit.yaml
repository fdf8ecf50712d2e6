# TIMIT, 2520-4000-4000-4000-4000-185, pretrained as a DBN, fine-tuned with dropout (appendix B)
#
#   kdrop train timit data.path=FOLDER      needs the `speech` extra and the licensed corpus
#
# "Ours" marks a value that the paper does not give. The targets are ours too: each phone's frames
# are shared evenly among its states, where the paper used a forced alignment.
data:
  name: timit
  path: null
  frames: 21
model:
  kernel_initializer: {RandomNormal: {stddev: 0.01}}  # Ours; only the softmax keeps it.
  layers:
    - Dropout: {rate: 0.2}
    - Dense: {units: 4000, activation: sigmoid, name: hidden1}
    - Dropout: {rate: 0.5}
    - Dense: {units: 4000, activation: sigmoid, name: hidden2}
    - Dropout: {rate: 0.5}
    - Dense: {units: 4000, activation: sigmoid, name: hidden3}
    - Dropout: {rate: 0.5}
    - Dense: {units: 4000, activation: sigmoid, name: hidden4}
    - Dropout: {rate: 0.5}
    - Dense: {units: 185, activation: softmax}
pretraining:
  visible: gaussian
  rbms:
    - epochs: 100
      learning_rate: 0.001
      momentum: &momentum {MomentumRamp: {start: 0.5, end: 0.9, epochs: 20}}
      dampened: true
      weight_decay: 0.001
    - epochs: 50  # This entry serves all the upper layers.
      learning_rate: 0.01
      momentum: *momentum
      dampened: true
      weight_decay: 0.001
      visible_bias: data
training:
  epochs: 200
  batch_size: 100
  learning_rate: 1.0  # Ours: with the (1 - momentum) factor, as for MNIST.
  momentum: {MomentumRamp: {start: 0.5, end: 0.9, epochs: 10}}
baseline: timit-baseline
paper: {data: timit, score: phone_error_rate, value: 0.197, setting: "on the core test set"}
