# The rows of docs/results.md. Each is the recipe of its name, unless it gives a `recipe`.
#   changes:    overrides that define the row
#   short:      overrides that fit it into a CPU's day; `--full` leaves them out
#   reuses:     the row whose pretraining it shares
#   paper:      the paper's figure, where the recipe does not hold it
#   other_data: what FOLDER holds in place of the recipe's data; the paper has no figure for it
mnist: {}
mnist-relu: {}
mnist-hidden-only:
  recipe: mnist
  changes: [model.layers.1=null]
  short: &third [training.epochs=1000]
  paper: 0.013
mnist-baseline: {short: *third}
mnist-1200: &brief {short: [training.epochs=100]}
mnist-2000: *brief
mnist-deep: *brief
mnist-best: {}
mnist-fast: {}
fashion-best: {recipe: mnist-best, other_data: Fashion-MNIST}
fashion-fast: {recipe: mnist-fast, other_data: Fashion-MNIST}
mnist-dbn: {}
mnist-dbn-baseline: {reuses: mnist-dbn}
mnist-dbm: {}
mnist-dbm-baseline: {reuses: mnist-dbm}
cifar10:
  short:
    - training.epochs=100
    - training.precision=bfloat16
    - "training.learning_rate={LinearDecay: {initial: 0.005, epochs: 100}}"
cifar10-baseline:
  short:
    - training.epochs=100
    - training.precision=bfloat16
    - "training.learning_rate={LinearDecay: {initial: 0.003, epochs: 100}}"
reuters:
  short: [training.epochs=400]
reuters-baseline:
  short: [training.epochs=400]
timit:
  short:
    - &timit-3 model.layers.hidden3=null
    - &timit-4 model.layers.hidden4=null
    - model.layers.5=null  # The two Dropout layers that followed them.
    - model.layers.5=null
    - &timit-1 model.layers.hidden1.units=512
    - &timit-2 model.layers.hidden2.units=512
    - &timit-rbm1 pretraining.rbms.0.epochs=20
    - &timit-rbm2 pretraining.rbms.1.epochs=10
    - training.epochs=40
timit-baseline:
  reuses: timit
  short: [*timit-3, *timit-4, *timit-1, *timit-2, *timit-rbm1, *timit-rbm2, training.epochs=40]
imagenet: {}
imagenet-baseline: {}
