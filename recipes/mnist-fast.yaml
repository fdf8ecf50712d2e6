# MNIST, the paper's 784-800-800-10 net, with fewer errors in minutes instead of hours
#
#   kdrop train mnist-fast data.path=FOLDER
#
# As in the paper, the net knows nothing of which pixels are neighbours. Every setting is ours,
# chosen on a validation split. On a CPU without bfloat16, try training.precision=float32.
extends: mnist
model:
  layers:
    - Flatten
    # Dropout cannot touch a pixel of 0, so the background is moved to -0.5. This gains the most.
    - Rescaling: {scale: 1, offset: -0.5}
    - GaussianDropout: {rate: 0.5}
    - Rescaling: {scale: 1, offset: 0.37}  # The mean pixel becomes 0.
    - Dense: {units: 800, activation: relu}
    - Dropout: {rate: 0.1}
    - Dense: {units: 800, activation: relu}
    - Dropout: {rate: 0.1}
    - Dense: {units: 10, activation: softmax}
training:
  epochs: 120
  batch_size: 200
  learning_rate: {LinearDecay: {initial: 1, epochs: 120}}
  momentum: {MomentumRamp: {start: 0.5, end: 0.95, epochs: 20}}
  precision: bfloat16
paper: {data: mnist, value: 0.011, setting: "roughly, with its own recipe of 3,000 epochs"}
