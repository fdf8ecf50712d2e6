"""Finding TIMIT's utterances and dividing its speakers."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kdrop.errors import DataError, suggest
from kdrop_plugins.datasets.timit.phones import PHONES

CORE_TEST_SPEAKERS = frozenset(
    "mdab0 mwbt0 felc0 mtas1 mwew0 fpas0 mjmp0 mlnt0 fpkt0 mlll0 mtls0 fjlm0 mbpm0 mklt0 fnlp0 "  # noqa: SIM905
    "mcmj0 mjdh0 fmgd0 mgrt0 mnjm0 fdhc0 mjln0 mpam0 fmld0".split()
)
DEV_SPEAKERS = frozenset(
    "faks0 fdac1 fjem0 mgwt0 mjar0 mmdb1 mmdm2 mpdf0 fcmh0 fkms0 mbdg0 mbwm0 mcsh0 fadg0 fdms0 "  # noqa: SIM905
    "fedw0 mgjf0 mglb0 mrtk0 mtaa0 mtdt0 mthc0 mwjg0 fnmr0 frew0 fsem0 mbns0 mmjr0 mdls0 mdlf0 "
    "mdvc0 mers0 fmah0 fdrw0 mrcs0 mrjm4 fcal1 mmwh0 fjsj0 majc0 mjsw0 mreb0 fgjd0 fjmg0 mroa0 "
    "mteb0 mjfc0 mrjr0 fmml0 mrws1".split()
)

_AUDIO = (".wav", ".sph")
_HELD_OUT_SHARE = 1 / 8


@dataclass(frozen=True)
class Utterance:
    speaker: str
    sentence: str
    audio: Path
    transcript: Path | None

    def read_transcript(self) -> tuple[list[int], np.ndarray]:
        """The phones, and the sample at which each ends."""
        if self.transcript is None:
            raise DataError(f"{self.audio} has no .phn transcript beside it")
        phones, ends = [], []
        for number, line in enumerate(
            self.transcript.read_text("utf-8-sig", "replace").splitlines(), 1
        ):
            if not line.strip():
                continue
            if not (fields := re.fullmatch(r"\s*\d+\s+(\d+)\s+(\S+)\s*", line)):
                raise DataError(f"{self.transcript}:{number}: expected a start, an end and a phone")
            if (phone := fields[2].lower()) not in PHONES:
                raise DataError(
                    f"{self.transcript}:{number}: no phone {phone!r}{suggest(phone, PHONES)}"
                )
            phones.append(PHONES.index(phone))
            ends.append(int(fields[1]))
        if not phones or ends != sorted(ends):
            raise DataError(f"{self.transcript} is empty or out of order")
        return phones, np.array(ends)


def find_utterances(path: Path) -> list[Utterance]:
    """The utterances at or below `path`, in any letter case, each once whatever its forms."""
    files = path.rglob("*") if path.is_dir() else path.parent.iterdir()
    audio: dict[tuple[str, str], Path] = {}
    transcripts: dict[tuple[str, str], Path] = {}
    for file in sorted(file for file in files if not file.name.startswith(".")):
        # The speaker's folder is FVMH0 in LDC's layout, and dr1-fvmh0 in NLTK's.
        speaker = re.sub(r"^dr\d-", "", file.parent.name.lower())
        key = (speaker, re.sub(r"(\.(wav|sph|phn))+$", "", file.name.lower()))
        if file.suffix.lower() == ".phn":
            transcripts[key] = file
        elif file == path or (path.is_dir() and file.suffix.lower() in _AUDIO):
            audio.setdefault(key, file)
    if not audio:
        raise DataError(f"there is no .wav or .sph audio at {path}")
    return [Utterance(*key, audio[key], transcripts.get(key)) for key in sorted(audio)]


def divide(utterances: list[Utterance], root: Path) -> tuple[dict[str, list[Utterance]], str]:
    """The train, validation and test utterances, and a description of the split."""
    # Every speaker reads the two SA sentences, which would bias the phone statistics.
    utterances = [u for u in utterances if not re.fullmatch(r"sa\d", u.sentence)]
    speakers = sorted({utterance.speaker for utterance in utterances})
    if CORE_TEST_SPEAKERS.intersection(speakers):
        dev, test = DEV_SPEAKERS, CORE_TEST_SPEAKERS
        unused = {
            u.speaker
            for u in utterances
            if "test" in map(str.lower, u.audio.relative_to(root).parts)
        }
        description = "the standard train, dev and core test speakers"
    else:
        count = max(1, round(len(speakers) * _HELD_OUT_SHARE))
        shuffled = np.random.RandomState(0).permutation(speakers).tolist()
        dev = frozenset(shuffled[:count])
        test = frozenset(shuffled[count : 2 * count])
        unused = set()
        description = f"by speaker; dev {' '.join(sorted(dev))}; test {' '.join(sorted(test))}"
    chosen = {"train": set(speakers) - dev - test - unused, "validation": dev, "test": test}
    splits = {name: [u for u in utterances if u.speaker in own] for name, own in chosen.items()}
    for name, members in splits.items():
        if not members:
            raise DataError(f"the {name} split of {root} is empty (the split is {description})")
    return splits, description
