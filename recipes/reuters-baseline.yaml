# Reuters RCV1-v2, 2000-2000-1000-50, without dropout
#
#   kdrop train reuters-baseline data.path=FOLDER
#
# The paper gives no settings for its baseline, so these are ours. Without dropout the net stays at
# chance at a rate of 3 or 10, and from weights of width 0.01 it starts very slowly.
extends: reuters
model:
  kernel_initializer: {RandomNormal: {stddev: 0.05}}
  layers:
    - Dense: {units: 2000, activation: sigmoid}
    - Dense: {units: 1000, activation: sigmoid}
    - Dense: {units: 50, activation: softmax}
training:
  learning_rate: {ExponentialDecay: {initial: 1, factor: 0.998}}
paper: {data: rcv1-v2, value: 0.3105, setting: "without dropout"}
