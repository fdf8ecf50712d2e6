# MNIST, the pretrained deep Boltzmann machine, fine-tuned without dropout
#
#   kdrop train mnist-dbm-baseline data.path=FOLDER pretraining.reuse=runs/mnist-dbm-1
#
# The paper's figure comes from fine-tuning by conjugate gradient. The settings here are ours.
extends: mnist-dbm
model:
  layers:
    - Flatten: {name: pixels}
    - MeanField: {units: [500, 1000], steps: 25, name: top}
    - Concatenate: {inputs: [pixels, top]}
    - Dense: {units: 500, activation: sigmoid}
    - Dense: {units: 1000, activation: sigmoid}
    - Dense: {units: 10, activation: softmax}
training:
  epochs: 100
  learning_rate: 0.3
  momentum: {MomentumRamp: {start: 0.5, end: 0.9, epochs: 20}}
paper: {data: mnist, value: 0.0095, setting: "the mean of five ordinary fine-tunings"}
