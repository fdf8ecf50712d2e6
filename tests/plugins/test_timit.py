import itertools
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import kdrop
from kdrop import testing
from kdrop.errors import DataError
from kdrop_plugins.datasets.timit import Timit, corpus, features, phones
from kdrop_plugins.datasets.timit.decoding import Decoder
from tests.helpers import csv_rows, kdrop_command

TONES = {"h#": 100, "aa": 700, "s": 5000, "iy": 2200}


def write_utterance(
    stem, spoken=("h#", "aa", "s", "iy", "h#"), endings=(".WAV", ".PHN"), form="NIST"
):
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    samples = np.concatenate(
        [np.sin(2 * np.pi * TONES[phone] * np.arange(2400) / 16000) for phone in spoken]
    )
    noise = np.random.default_rng(len(str(stem))).normal(0, 0.01, len(samples))
    soundfile.write(f"{stem}{endings[0]}", 0.5 * samples + noise, 16000, "PCM_16", format=form)
    Path(f"{stem}{endings[1]}").write_text(
        "".join(f"{2400 * i} {2400 * (i + 1)} {p}\n" for i, p in enumerate(spoken))
    )


def write_corpus():
    for folder in (
        "TRAIN/DR1/FAAA0",
        "TRAIN/DR2/MBBB0",
        "TEST/DR1/FAKS0",
        "TEST/DR1/MDAB0",
        "TEST/DR3/MCCC0",
    ):
        for number, middle in enumerate(itertools.permutations(["aa", "s", "iy"])):
            write_utterance(f"timit/{folder}/SX{number}", ("h#", *middle, "h#"))
        write_utterance(f"timit/{folder}/SA1")
    return Path("timit")


def test_the_phone_sets():
    assert (len(phones.PHONES), len(set(phones.STATE_NAMES)), len(set(phones.FOLDED.values()))) == (
        61,
        185,
        39,
    )
    assert (len(corpus.CORE_TEST_SPEAKERS), len(corpus.DEV_SPEAKERS)) == (24, 50)
    assert phones.for_scoring(map(phones.PHONES.index, ["h#", "ix", "ih", "bcl", "q", "h#"])) == [
        "ih",
        "ih",
        "pau",
        "pau",
    ]
    states = phones.align(
        [phones.PHONES.index("aa"), phones.PHONES.index("b")], np.array([0] * 6 + [1])
    )
    assert [phones.STATE_NAMES[s] for s in states] == [
        "aa_1",
        "aa_1",
        "aa_2",
        "aa_2",
        "aa_3",
        "aa_3",
        "b_2",
    ]


def test_the_standard_split_without_sa_sentences_or_doubles():
    root = write_corpus()
    write_utterance("timit/TRAIN/DR1/FAAA0/SX0", endings=(".WAV.wav", ".PHN"), form="WAV")
    splits, _ = corpus.divide(corpus.find_utterances(root), root)
    assert {name: [u.speaker for u in members] for name, members in splits.items()} == {
        "train": ["faaa0"] * 6 + ["mbbb0"] * 6,
        "validation": ["faks0"] * 6,
        "test": ["mdab0"] * 6,
    }
    testing.check_dataset(Timit(path=root))


def test_other_corpora_are_split_by_speaker_and_no_split_may_be_empty():
    for speaker in ("faaa0", "mbbb0"):
        write_utterance(f"dr1-{speaker}/si1", endings=(".wav", ".phn"), form="WAV")
    with pytest.raises(DataError, match="train split .* is empty"):
        Timit(path=".").load()
    write_utterance("dr2-mccc0/si1", endings=(".sph", ".phn"))
    assert Timit(path=".").load().notes["split"] == "by speaker; dev mccc0; test mbbb0"


def test_a_tone_lights_its_own_filter_and_a_ramp_has_constant_slope():
    time = np.arange(16000) / 16000
    frames = features.frame_features(1000 * np.exp(time) * np.sin(2 * np.pi * 1000 * time))
    centres = np.linspace(*(1127 * np.log1p(np.array([20, 8000]) / 700)), 42)[1:-1]
    bank = abs(centres - 1127 * np.log1p(1000 / 700)).argmin()
    assert (frames.shape, set(frames[:, :40].argmax(axis=1))) == ((98, 120), {bank})
    np.testing.assert_allclose(frames[4:-4, [40 + bank, 80 + bank]], [[0.02, 0]] * 90, atol=1e-4)


def test_windows_never_cross_an_utterance():
    speech = features.Speech(
        [np.repeat(np.array(n, "float32")[:, None], 120, 1) for n in ([1, 2, 3], [7, 8])]
    )
    windows = features.Windows(speech, 3, [0] * 120, [1] * 120)[np.arange(5)][:, ::120]
    assert windows.tolist() == [[1, 1, 2], [1, 2, 3], [2, 3, 3], [7, 7, 8], [7, 8, 8]]


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_viterbi_finds_the_best_of_all_paths(seed, frames):
    rng, counts = np.random.default_rng(seed), np.array([1, 2, 3])
    priors, stay, bigram = (
        rng.dirichlet([1] * 6),
        rng.uniform(0.1, 0.9, 6),
        np.log(rng.dirichlet([1] * 4, 4)),
    )
    decoder = Decoder(counts, np.log(priors), stay, bigram, rng.uniform(0.5, 2), rng.normal())
    posteriors, own_states = rng.dirichlet([0.5] * 6, frames), [[0], [1, 2], [3, 4, 5]]

    def score(spoken, cuts):
        chain, total = [state for phone in spoken for state in own_states[phone]], 0
        for state, start, end in zip(chain, (0, *cuts), (*cuts, frames), strict=True):
            total += np.log(posteriors[start:end, state] / priors[state]).sum()
            total += (end - start - 1) * np.log(stay[state]) + np.log(1 - stay[state])
        return (
            total
            + decoder.bigram_weight * bigram[[3, *spoken], [*spoken, 3]].sum()
            + decoder.phone_bonus * len(spoken)
        )

    paths = [
        (score(spoken, cuts), list(spoken))
        for length in range(1, frames + 1)
        for spoken in itertools.product(range(3), repeat=length)
        for cuts in itertools.combinations(range(1, frames), counts[list(spoken)].sum() - 1)
    ]
    assert decoder.decode(posteriors) == max(paths)[1]


@pytest.mark.slow
def test_from_audio_to_phone_error_rate_and_back_to_phones():
    changes = [
        f"data.path={write_corpus()}",
        "data.frames=3",
        "training.epochs=15",
        "training.batch_size=20",
        "pretraining=null",
    ]
    run = kdrop.train(
        "timit",
        [
            *changes,
            "model.layers=[Dense: {units: 185, activation: softmax}]",
            "training.learning_rate=0.05",
        ],
        quiet=True,
    )
    assert (run.result["test_phone_error_rate"], run.result["paper"]) == (0, None)
    assert run.result["test_frame_error_rate"] < 0.1
    write_utterance("new/speech", ("h#", "iy", "aa", "s", "h#"), (".wav", ".txt"), "WAV")
    (row,) = csv_rows(kdrop_command("predict", run.path, "new/speech.wav").stdout)
    assert row["prediction"] == "h# iy aa s h#"
    assert "phone error rate 0.00%" in kdrop_command("evaluate", run.path, "timit/TEST/DR3").stdout
