from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, final

import numpy as np
from pydantic import PositiveInt, field_validator

from kdrop.data import Dataset, DataSource, Rows, Signature, Split
from kdrop.data.rows import blocks
from kdrop.errors import DataError, require_extra
from kdrop_plugins.datasets.timit import corpus, features, phones
from kdrop_plugins.datasets.timit.decoding import Decoder
from kdrop_plugins.datasets.timit.features import Speech

_UTTERANCES_IN_TIMIT = {"train": 3696, "validation": 400, "test": 192}


@final
class Timit(DataSource):
    """TIMIT speech: windows of filter banks in, HMM states out, scored by phone error rate.

    Attributes:
        path: The corpus, in LDC's layout or NLTK's.
        frames: The width of a window, an odd number.
    """

    path: Path | None = None
    frames: PositiveInt = 21

    @field_validator("frames")
    @classmethod
    def _odd(cls, frames: int) -> int:
        if frames % 2 == 0:
            raise ValueError(f"must be odd, to have a centre frame, not {frames}")
        return frames

    def signature(self) -> Signature:
        return Signature((self.frames * features.FEATURES,), len(phones.STATE_NAMES))

    def load(self) -> Dataset:
        if self.path is None or not self.path.is_dir():
            raise DataError("TIMIT cannot be fetched; data.path must be the corpus's folder")
        require_extra("rapidfuzz", "speech", "scoring phones")
        utterances, description = corpus.divide(corpus.find_utterances(self.path), self.path)
        sizes = {name: len(members) for name, members in utterances.items()}
        splits = {name: _read_labelled(members) for name, members in utterances.items()}
        return Dataset(
            splits["train"],
            splits["test"],
            splits["validation"],
            classes=phones.STATE_NAMES,
            benchmark="timit" if sizes == _UTTERANCES_IN_TIMIT else None,
            notes={"split": description},
        )

    def fit(self, train: Split) -> dict[str, Any]:
        frames = train.inputs.frames
        mean = frames.mean(axis=0, dtype="float64")
        squares = sum(np.square(block - mean).sum(axis=0) for block in blocks(frames))
        decoder = Decoder.fit(train.targets, train.inputs.transcripts)
        sd = np.sqrt(np.maximum(squares / len(frames), 1e-12))
        return {"mean": mean.tolist(), "sd": sd.tolist(), "decoder": decoder.to_plain()}

    def encode(self, inputs: Any, fitted: dict[str, Any]) -> Rows:
        if not isinstance(inputs, Speech):
            raise DataError("a speech run predicts from an audio file, or a folder of them")
        return features.Windows(inputs, self.frames, fitted["mean"], fitted["sd"])

    def read(self, path: Path, fitted: dict[str, Any], *, labelled: bool) -> Split:
        utterances = corpus.find_utterances(path)
        if labelled:
            return _read_labelled(utterances)
        audio = (features.read_audio(utterance.audio) for utterance in utterances)
        names = [str(utterance.audio) for utterance in utterances]
        return Split(Speech([*map(features.frame_features, audio)]), names=names)

    def calibrate(self, validation: Split, outputs: np.ndarray, fitted: dict[str, Any]) -> Any:
        speech, decoder = validation.inputs, Decoder.from_plain(fitted["decoder"])
        tuned = decoder.tuned(speech.by_utterance(outputs), speech.transcripts)
        return fitted | {"decoder": tuned.to_plain()}

    def extra_scores(
        self, split: Split, outputs: np.ndarray, fitted: dict[str, Any]
    ) -> dict[str, float]:
        speech, decoder = split.inputs, Decoder.from_plain(fitted["decoder"])
        folded = np.array([phones.FOLDED[phones.PHONES[phone]] for phone in phones.PHONE_OF_STATE])
        return {
            "frame_error_rate": float(
                np.mean(folded[outputs.argmax(axis=1)] != folded[split.targets])
            ),
            "phone_error_rate": decoder.phone_error_rate(
                speech.by_utterance(outputs), speech.transcripts
            ),
        }

    def present(
        self, split: Split, outputs: np.ndarray, fitted: dict[str, Any]
    ) -> Mapping[str, Sequence[Any]]:
        decoder = Decoder.from_plain(fitted["decoder"])
        paths = map(decoder.decode, split.inputs.by_utterance(outputs))
        spoken = [" ".join(phones.PHONES[phone] for phone in path) for path in paths]
        return {"file": split.names or (), "prediction": spoken}


def _read_labelled(utterances: list[corpus.Utterance]) -> Split:
    transcripts = [utterance.read_transcript() for utterance in utterances]
    frames, states = [], []
    for utterance, (spoken, ends) in zip(utterances, transcripts, strict=True):
        samples = features.read_audio(utterance.audio)
        if ends[-1] > len(samples) + features.WINDOW:
            raise DataError(f"{utterance.audio} is cut short: it ends before its transcript does")
        frames.append(features.frame_features(samples))
        centres = np.arange(len(frames[-1])) * features.HOP + features.WINDOW // 2
        states.append(phones.align(spoken, np.searchsorted(ends[:-1], centres, side="right")))
    return Split(Speech(frames, [spoken for spoken, _ in transcripts]), np.concatenate(states))
