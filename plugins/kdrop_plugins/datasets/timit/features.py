"""From audio to the net's input: log mel filter banks, their differences, and windows of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import final

import numpy as np

from kdrop.data import Rows
from kdrop.data.rows import fingerprint_by_reading
from kdrop.errors import DataError, require_extra

SAMPLE_RATE = 16_000
WINDOW, HOP = 400, 160  # 25 ms and 10 ms
BANKS = 40
FEATURES = 3 * BANKS


def read_audio(path: Path) -> np.ndarray:
    """Samples on the 16-bit scale. SPHERE and RIFF are told apart by content."""
    require_extra("soundfile", "speech", "reading speech")
    import soundfile

    try:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        raise DataError(f"{path} is not audio that can be read: {error}") from error
    if rate != SAMPLE_RATE:
        raise DataError(f"{path} has {rate:,} samples a second; resample it to {SAMPLE_RATE:,}")
    if len(samples) < WINDOW:
        raise DataError(f"{path} is shorter than one 25 ms frame")
    return np.asarray(samples.mean(axis=1) * 2**15)


def frame_features(samples: np.ndarray) -> np.ndarray:
    """Kaldi's filter banks with their first and second differences, of shape (frames, 120)."""
    require_extra("kaldi_native_fbank", "speech", "reading speech")
    import kaldi_native_fbank as kaldi

    options = kaldi.FbankOptions()
    options.frame_opts.dither = 0
    options.mel_opts.num_bins = BANKS
    extractor = kaldi.OnlineFbank(options)
    extractor.accept_waveform(SAMPLE_RATE, samples.tolist())
    extractor.input_finished()
    banks = np.array([extractor.get_frame(i) for i in range(extractor.num_frames_ready)], "float32")
    slopes = _differences(banks)
    return np.hstack([banks, slopes, _differences(slopes)])


def _differences(frames: np.ndarray) -> np.ndarray:
    """The slope of a line fitted through five frames."""
    padded = np.pad(frames, ((2, 2), (0, 0)), "edge")
    return np.asarray((padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10)


@final
class Speech:
    """Utterances laid end to end. Its length counts frames, which are the examples.

    Attributes:
        bounds: Utterance i holds the frames from `bounds[i]` up to `bounds[i + 1]`.
        transcripts: Each utterance's phones, if they are known.
    """

    def __init__(
        self, features: list[np.ndarray], transcripts: Sequence[Sequence[int]] = ()
    ) -> None:
        self.bounds = np.cumsum([0, *map(len, features)])
        self.frames = np.empty((self.bounds[-1], FEATURES), "float32")
        for start in self.bounds[-2::-1]:  # Emptying the list keeps one copy in memory, not two.
            utterance = features.pop()
            self.frames[start : start + len(utterance)] = utterance
        self.transcripts = transcripts

    def __len__(self) -> int:
        return len(self.frames)

    def by_utterance(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, self.bounds[1:-1])


@final
class Windows(Rows):
    """Each frame with its neighbours, gathered on demand. An utterance's edge frame repeats."""

    def __init__(
        self, speech: Speech, width: int, mean: Sequence[float], sd: Sequence[float]
    ) -> None:
        self.speech, self.offsets = speech, np.arange(width) - width // 2
        self.mean, self.sd = np.array(mean, "float32"), np.array(sd, "float32")
        self.shape, self.dtype = (len(speech), width * FEATURES), np.dtype("float32")

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        bounds = self.speech.bounds
        utterance = np.searchsorted(bounds, indices, side="right")[:, None]
        frames = np.clip(
            indices[:, None] + self.offsets, bounds[utterance - 1], bounds[utterance] - 1
        )
        return np.asarray((self.speech.frames[frames] - self.mean) / self.sd).reshape(
            len(indices), -1
        )

    def fingerprint(self) -> str:
        return "".join(
            map(fingerprint_by_reading, (self.speech.frames, self.speech.bounds, self.offsets))
        )
