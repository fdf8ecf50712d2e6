# A maxout net on the example plugin's spirals
#
#   kdrop train plugins/example/spirals.yaml
data: {name: spirals, arms: 3}
model:
  layers:
    - Dense: {units: 128}
    - Maxout: {pieces: 2}
    - Dropout: {rate: 0.1}
    - Dense: {units: 128}
    - Maxout: {pieces: 2}
    - Dense: {units: 3, activation: softmax}
training: {epochs: 40, batch_size: 50, learning_rate: 0.3, momentum: 0.9}
strategy: {name: one_thread}
