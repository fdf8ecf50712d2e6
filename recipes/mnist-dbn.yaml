# MNIST, 784-500-500-2000-10, pretrained as a deep belief net, fine-tuned with dropout (appendix A.2)
#
#   kdrop train mnist-dbn data.path=FOLDER
#
# "Code" marks a value from the Matlab package that the paper points to, and "ours" one that
# neither gives. Pretrained weights are divided by the keep probability, as JMLR 2014 says.
data:
  name: mnist
  path: null
model:
  kernel_initializer: {RandomNormal: {stddev: 0.01}}  # Ours; only the softmax keeps it.
  layers:
    - Flatten
    - Dropout: {rate: 0.2}
    - Dense: {units: 500, activation: sigmoid}
    - Dropout: {rate: 0.5}
    - Dense: {units: 500, activation: sigmoid}
    - Dropout: {rate: 0.5}
    - Dense: {units: 2000, activation: sigmoid}
    - Dropout: {rate: 0.5}
    - Dense: {units: 10, activation: softmax}
pretraining:
  rbms:  # Code. The last entry serves all the remaining layers.
    - epochs: 50
      learning_rate: 0.1
      momentum: {Switch: {start: 0.5, end: 0.9, epochs: 5}}
      weight_decay: 0.0002
      stddev: 0.1
training:
  epochs: 1000
  batch_size: 100
  learning_rate: 1.0
  momentum: {MomentumRamp: {start: 0.5, end: 0.99, epochs: 500}}
baseline: mnist-dbn-baseline
paper: {data: mnist, value: 0.0092, setting: "after 1,000 epochs of fine-tuning"}
