"""Why a target is suggested, in terms that a reader can check."""

from typing import Any

import numpy as np

from citetopics.fitting.using.result import Fit
from citetopics.recommending.index import Index
from citetopics.recommending.signals import Block

COLUMNS = ("words", "topics", "topic_words", "cited_by")
_WORDS, _TOPICS, _CITERS = 5, 2, 3
#: A topic is named if it carries this much of the link's probability, or the most.
_LEAST_SHARE = 0.2


class Reasons:
    def __init__(self, index: Index, fit: Fit) -> None:
        self._index, self._fit, self._citers = index, fit, index.links.T.tocsr()
        self._words = fit.vocabulary or [str(column) for column in range(index.texts.shape[1])]
        self._topic_words = fit.topic_labels()

    def of(self, block: Block, place: int, target: int) -> dict[str, list[Any]]:
        if block.wordless[place]:
            return {name: [] for name in COLUMNS}
        row = self._fit.training.targets[target]
        shared = block.texts[[place]] * self._index.texts[[row]]
        joint = block.theta[place] * self._fit.topic_link_scores()[:, target]
        clear = (joint >= _LEAST_SHARE * joint.sum()) | (joint == joint.max())
        topics = _largest(np.arange(len(joint)), joint * clear, _TOPICS)
        citers = self._citers[[row]].indices
        nearest = _largest(citers, block.cosines[place, citers], _CITERS)
        return {
            "words": [self._words[w] for w in _largest(shared.indices, shared.data, _WORDS)],
            "topics": topics,
            "topic_words": [self._topic_words[topic] for topic in topics],
            "cited_by": [self._fit.ids[citer] for citer in nearest],
        }


def _largest(names: np.ndarray, values: np.ndarray, number: int) -> list[int]:
    best = np.argsort(-values, kind="stable")[:number]
    return names[best[values[best] > 0]].tolist()
