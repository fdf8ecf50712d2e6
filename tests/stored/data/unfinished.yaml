data: {name: arrays, path: bits.npz, scaling: none}
model: {layers: [Dense: {units: 5, activation: tanh}, Dropout: {rate: 0.2}, Dense: {units: 3, activation: softmax}]}
training: {epochs: 3, batch_size: 10, learning_rate: 0.5, momentum: 0.5, max_norm: {length: 1.5}}
