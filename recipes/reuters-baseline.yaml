# Reuters RCV1-v2, 2000-2000-1000-50, without dropout
#
#   kdrop train reuters-baseline data.path=FOLDER
#
# The paper gives no settings for its baseline, so the rate here is ours.
extends: reuters
model:
  layers:
    - Dense: {units: 2000, activation: sigmoid}
    - Dense: {units: 1000, activation: sigmoid}
    - Dense: {units: 50, activation: softmax}
training:
  learning_rate: {ExponentialDecay: {initial: 1, factor: 0.998}}
paper: {data: rcv1-v2, value: 0.3105, setting: "without dropout"}
