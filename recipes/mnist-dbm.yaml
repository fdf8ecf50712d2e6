# MNIST, pretrained as a deep Boltzmann machine, unrolled and fine-tuned with dropout (appendix A.2)
#
#   kdrop train mnist-dbm data.path=FOLDER
#
# "Code" marks a value from the Matlab package that the paper points to, and "ours" one that
# neither gives. As in that package, the top RBM and the DBM also see the training labels.
data:
  name: mnist
  path: null
model:
  kernel_initializer: {RandomNormal: {stddev: 0.01}}  # Ours; only the softmax keeps it.
  layers:
    - Flatten: {name: pixels}
    - MeanField: {units: [500, 1000], steps: 25, name: top}  # Ours: the code stops at 50 or sooner.
    - Concatenate: {inputs: [pixels, top]}
    - Dropout: {rate: 0.2}  # Ours for the 1,000 extra inputs.
    - Dense: {units: 500, activation: sigmoid}
    - Dropout: {rate: 0.5}
    - Dense: {units: 1000, activation: sigmoid}
    - Dropout: {rate: 0.5}
    - Dense: {units: 10, activation: softmax}
pretraining:
  rbms:
    - epochs: 100  # Code, as is this whole RBM.
      learning_rate: 0.05
      momentum: &momentum {Switch: {start: 0.5, end: 0.9, epochs: 5}}
      weight_decay: 0.001
      stddev: 0.001
    - epochs: 200
      cd_grows_every: 20  # Code, as is this whole RBM: k rises from 1 to 10, at a rate of 0.05 / k.
      learning_rate: {InverseTimeDecay: {initial: 0.05, every: 20}}
      momentum: *momentum
      weight_decay: 0.001
      stddev: 0.01
  dbm:  # Code, which lowers the rate by as much in an epoch, but a little at every update.
    epochs: 300
    learning_rate: {ExponentialDecay: {initial: 0.001, factor: 0.99104, floor: 0.0001}}
    momentum: *momentum
    weight_decay: 0.0002
    mean_field_steps: 10
    chains: 100
    gibbs_steps: 5
    sparsity_cost: 0.001
    sparsity_damping: 0.9
training:
  epochs: 1000
  batch_size: 100
  learning_rate: 1.0
  momentum: {MomentumRamp: {start: 0.5, end: 0.99, epochs: 500}}
baseline: mnist-dbm-baseline
paper: {data: mnist, value: 0.0079, setting: "the mean of five runs of 1,000 epochs"}
