"""Small recipes that every strategy must train alike, and that must resume exactly."""

import numpy as np

from tests.helpers import SMALL, blobs

_RBMS = "rbms: [{epochs: 2, batch_size: 21, learning_rate: 0.1, momentum: 0.5, visible_bias: data, cd_grows_every: 1}]"
_OUT = "Dropout: {rate: 0.5}, Dense: {units: 3, activation: softmax}"

SCENARIOS = {
    "dense": "",
    "streamed": "training: {resident_megabytes: 0}\nsplit: {validation: 31}",
    "convnet": (
        "data: {path: pictures.npz, scaling: center}\ntraining: {learning_rate: 0.1, resident_megabytes: 0}\n"
        "augmentation: {crop: 5, mirror: true, ten_crop: true}\n"
        "model: {kernel_initializer: null, layers: [Conv2D: {filters: 4, kernel_size: 2, activation: tanh}, LocalResponseNormalization, "
        "RandomGroupConv2D: {filters: 4, kernel_size: 2, groups: 2}, GaussianDropout: {rate: 0.1}, "
        f"LocallyConnected2D: {{filters: 2, kernel_size: 2}}, Flatten, {_OUT}]}}"
    ),
    "normalized": (
        "training: {adversarial_step: 0.2, optimizer: AdamW, momentum: null, learning_rate: {CosineDecay: {initial: 0.03, epochs: 4, warmup: 1}}}\n"
        "model: {layers: [GaussianNoise: {stddev: {LinearDecay: {initial: 0.3, epochs: 4}}}, Dense: {units: 8, use_bias: false}, "
        "BatchNormalization, ReLU, Dropout: {rate: {LinearDecay: {initial: 0.4, epochs: 8}}}, Dense: {units: 3, activation: softmax}]}"
    ),
    "ensemble": (
        "ensemble: {folds: 3}\ntraining: {early_stopping: {patience: 9, monitor: loss}, learning_rate: 0.5, optimizer: {SGD: {clipnorm: 1, use_ema: true, ema_momentum: 0.5}}}\n"
        "model: {layers: [Dense: {units: 8, use_bias: false}, BatchNormalization, "
        "Dropout: {rate: {LinearDecay: {initial: 0.4, epochs: 8}}}, Dense: {units: 3, activation: softmax}]}"
    ),
    "stock": (
        "model: {layers: [Embedding: {input_dim: 2, output_dim: 3}, keras.GaussianNoise: {stddev: 0.1}, "
        "GRU: {units: 4, dropout: 0.2}, keras.Dropout: {rate: 0.2}, Dense: {units: 3, activation: softmax}]}\n"
        "training: {learning_rate: 0.1}"
    ),
    "dbn": f"pretraining: {{{_RBMS}}}",
    "dbm": (
        f"pretraining: {{{_RBMS}, dbm: {{epochs: 2, batch_size: 21, learning_rate: 0.05, chains: 7, "
        "gibbs_steps: 1, mean_field_steps: 2, sparsity_cost: 0.1, sparsity_damping: 0.9}}\n"
        "model: {layers: [MeanField: {units: [5, 4], steps: 2, name: top}, Concatenate: {inputs: [input, top]}, "
        f"Dense: {{units: 5, activation: sigmoid}}, Dense: {{units: 4, activation: sigmoid}}, {_OUT}]}}"
    ),
}


def write_scenarios(folder):
    np.savez(folder / "blobs.npz", **blobs())
    np.savez(folder / "pictures.npz", **blobs((6, 6, 3)))
    (folder / "small.yaml").write_text(SMALL)
    for name, text in SCENARIOS.items():
        (folder / f"{name}.yaml").write_text(f"extends: small.yaml\n{text}")
    return {name: folder / f"{name}.yaml" for name in SCENARIOS}
