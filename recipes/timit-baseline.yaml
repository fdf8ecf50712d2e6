# TIMIT, the same pretrained net, fine-tuned without dropout (appendix B)
#
#   kdrop train timit-baseline data.path=FOLDER pretraining.reuse=runs/timit-1
#
# The values that the paper does not give are marked in timit.yaml.
extends: timit
model:
  layers:
    - Dense: {units: 4000, activation: sigmoid, name: hidden1}
    - Dense: {units: 4000, activation: sigmoid, name: hidden2}
    - Dense: {units: 4000, activation: sigmoid, name: hidden3}
    - Dense: {units: 4000, activation: sigmoid, name: hidden4}
    - Dense: {units: 185, activation: softmax}
training:
  learning_rate: 0.1
paper: {data: timit, score: phone_error_rate, value: 0.227, setting: "on the core test set"}
