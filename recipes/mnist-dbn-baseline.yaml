# MNIST, the pretrained deep belief net, fine-tuned without dropout
#
#   kdrop train mnist-dbn-baseline data.path=FOLDER pretraining.reuse=runs/mnist-dbn-1
#
# The paper's figure comes from fine-tuning by conjugate gradient. The settings here are ours.
extends: mnist-dbn
model:
  layers:
    - Flatten
    - Dense: {units: 500, activation: sigmoid}
    - Dense: {units: 500, activation: sigmoid}
    - Dense: {units: 2000, activation: sigmoid}
    - Dense: {units: 10, activation: softmax}
training:
  epochs: 200
  learning_rate: 0.3
  momentum: {MomentumRamp: {start: 0.5, end: 0.9, epochs: 20}}
paper: {data: mnist, value: 0.0118, setting: "with ordinary fine-tuning"}
