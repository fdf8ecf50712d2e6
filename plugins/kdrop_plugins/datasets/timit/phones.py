"""TIMIT's phones, their HMM states, and how they are scored."""

from collections.abc import Iterable, Sequence

import numpy as np

SILENCE = "h#"
PHONES = (  # noqa: SIM905
    "aa ae ah ao aw ax ax-h axr ay b bcl ch d dcl dh dx eh el em en eng epi er ey f g gcl h# hh hv "
    "ih ix iy jh k kcl l m n ng nx ow oy p pau pcl q r s sh t tcl th uh uw ux v w y z zh"
).split()

# Three states a phone, and five for the silence round an utterance: 185 in all.
STATE_COUNTS = np.array([5 if phone == SILENCE else 3 for phone in PHONES])
LAST_STATES = np.cumsum(STATE_COUNTS) - 1
FIRST_STATES = LAST_STATES - STATE_COUNTS + 1
PHONE_OF_STATE = np.repeat(np.arange(len(PHONES)), STATE_COUNTS)
STATE_NAMES = [f"{PHONES[p]}_{s - FIRST_STATES[p] + 1}" for s, p in enumerate(PHONE_OF_STATE)]

_MERGED_INTO = {
    "aa": "ao",
    "ah": "ax ax-h",
    "er": "axr",
    "hh": "hv",
    "ih": "ix",
    "l": "el",
    "m": "em",
    "n": "en nx",
    "ng": "eng",
    "pau": "bcl dcl gcl pcl tcl kcl epi q h#",
    "sh": "zh",
    "uw": "ux",
}
FOLDED = {phone: phone for phone in PHONES} | {
    phone: kept for kept, merged in _MERGED_INTO.items() for phone in merged.split()
}


def for_scoring(phones: Iterable[int]) -> list[str]:
    """Folded to the 39 classes, without `h#`, and with repeats left as they are."""
    return [FOLDED[PHONES[phone]] for phone in phones if PHONES[phone] != SILENCE]


def align(phones: Sequence[int], phone_of_frame: np.ndarray) -> np.ndarray:
    """Each frame's state, with every phone's frames shared evenly among its states.

    `phone_of_frame` holds positions in `phones`, in rising order.
    """
    lengths = np.bincount(phone_of_frame, minlength=len(phones))
    into_phone = np.arange(len(phone_of_frame)) - (np.cumsum(lengths) - lengths)[phone_of_frame]
    phone = np.asarray(phones)[phone_of_frame]
    fraction = (into_phone + 0.5) / lengths[phone_of_frame]
    return np.asarray(FIRST_STATES[phone] + (fraction * STATE_COUNTS[phone]).astype(int))
