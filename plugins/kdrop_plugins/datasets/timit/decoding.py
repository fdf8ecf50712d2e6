"""From state posteriors to phones: Viterbi decoding with state priors and a phone bigram."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kdrop_plugins.datasets.timit import phones

_BIGRAM_WEIGHTS = (0.5, 1.0, 2.0, 3.0, 5.0)
_PHONE_BONUSES = (-6.0, -3.0, 0.0, 3.0, 6.0)


@dataclass(frozen=True)
class Decoder:
    """Left-to-right phone models, joined by a bigram.

    Attributes:
        log_priors: Of the states. Dividing posteriors by them gives scaled likelihoods.
        stay: Each state's probability of lasting another frame.
        log_bigram: log P(next | previous). The extra last row and column are the start and the end.
        phone_bonus: Added for each phone, against deletions; negative, against insertions.
    """

    state_counts: np.ndarray
    log_priors: np.ndarray
    stay: np.ndarray
    log_bigram: np.ndarray
    bigram_weight: float = 1.0
    phone_bonus: float = 0.0

    @classmethod
    def fit(cls, states: np.ndarray, transcripts: Sequence[Sequence[int]]) -> Self:
        """Count the training alignments and transcripts."""
        size, edge = len(phones.STATE_NAMES), len(phones.PHONES)
        frames = np.bincount(states, minlength=size)
        stays = np.bincount(states[1:][states[1:] == states[:-1]], minlength=size)
        pairs = np.zeros((edge + 1, edge + 1))
        for transcript in transcripts:
            np.add.at(pairs, ([edge, *transcript], [*transcript, edge]), 1)
        # Witten-Bell: back off to the unigram by as much as a phone has different followers.
        unigram = (pairs.sum(axis=0) + 1) / (pairs.sum() + edge + 1)
        smoothed = pairs + np.maximum((pairs > 0).sum(axis=1, keepdims=True), 1) * unigram
        return cls(
            state_counts=phones.STATE_COUNTS,
            log_priors=np.log((frames + 1) / (frames + 1).sum()),
            stay=(stays + 1) / (frames + 2),
            log_bigram=np.log(smoothed / smoothed.sum(axis=1, keepdims=True)),
        )

    def decode(self, posteriors: np.ndarray) -> list[int]:
        """The phones on the best path through one utterance; none if it is too short for any."""
        last = np.cumsum(self.state_counts) - 1
        first = last - self.state_counts + 1
        evidence = np.log(np.maximum(posteriors, 1e-30)) - self.log_priors
        log_stay, log_leave = np.log(self.stay), np.log1p(-self.stay)
        bigram = self.bigram_weight * self.log_bigram
        joins = (log_leave[last, None] + bigram[:-1, :-1] + self.phone_bonus).T.copy()

        best = np.full(len(self.stay), -np.inf)
        best[first] = bigram[-1, :-1] + self.phone_bonus
        best += evidence[0]
        moved = np.zeros(evidence.shape, bool)
        previous_phone = np.zeros((len(evidence), len(first)), int)
        arriving, each_phone = np.empty_like(best), np.arange(len(first))
        for frame in range(1, len(evidence)):
            arriving[1:] = (best + log_leave)[:-1]
            entering = joins + best[last]
            previous_phone[frame] = entering.argmax(axis=1)
            arriving[first] = entering[each_phone, previous_phone[frame]]
            staying = best + log_stay
            moved[frame] = arriving > staying
            best = np.maximum(arriving, staying) + evidence[frame]

        endings = best[last] + log_leave[last] + bigram[:-1, -1]
        if endings.max() == -np.inf:
            return []
        path = [int(endings.argmax())]
        state = last[path[-1]]
        for frame in range(len(evidence) - 1, 0, -1):
            if moved[frame, state] and state == first[path[-1]]:
                path.append(int(previous_phone[frame, path[-1]]))
                state = last[path[-1]]
            elif moved[frame, state]:
                state -= 1
        return path[::-1]

    def phone_error_rate(
        self, posteriors: Sequence[np.ndarray], transcripts: Sequence[Sequence[int]]
    ) -> float:
        from rapidfuzz.distance import Levenshtein

        references = [phones.for_scoring(transcript) for transcript in transcripts]
        decoded = (phones.for_scoring(self.decode(utterance)) for utterance in posteriors)
        edits = sum(map(Levenshtein.distance, decoded, references, strict=True))
        return edits / max(1, sum(map(len, references)))

    def tuned(self, posteriors: Sequence[np.ndarray], transcripts: Sequence[Sequence[int]]) -> Self:
        """With the weights that do best on these, the dev set's, utterances."""
        candidates = (
            replace(self, bigram_weight=weight, phone_bonus=bonus)
            for weight, bonus in itertools.product(_BIGRAM_WEIGHTS, _PHONE_BONUSES)
        )
        return min(
            candidates, key=lambda decoder: decoder.phone_error_rate(posteriors, transcripts)
        )

    def to_plain(self) -> dict[str, Any]:
        return {key: np.asarray(value).tolist() for key, value in vars(self).items()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        fields: dict[str, Any] = {
            k: np.array(v) if isinstance(v, list) else v for k, v in plain.items()
        }
        return cls(**fields)
