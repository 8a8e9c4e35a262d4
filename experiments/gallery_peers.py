"""tomotopy's and gensim's versions of the gallery's models, behind one interface.

Each function trains on `task.train`. At each mark it yields the passes made, the CPU seconds spent
training, and its predictions for the test documents, made by the library's own inference. A
sampler's are averaged over states from the second half of its sweeps.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tomotopy
from gallery_tasks import PERIODS, SEED_WEIGHT, SEEDS, TOPICS, Guess, Task
from gensim.matutils import Sparse2Corpus
from gensim.models import AuthorTopicModel
from peer_libraries import averaged
from scipy import sparse

import citetopics as ct

Found = Iterator[tuple[int, float, dict[str, np.ndarray]]]
STATES = 20


def texts(corpus: ct.Corpus) -> list[list[str]]:
    counts = corpus.counts
    bounds = zip(counts.indptr, counts.indptr[1:], strict=False)
    return [counts.indices[a:b].repeat(counts.data[a:b]).astype(str).tolist() for a, b in bounds]


class Sampler:
    """A tomotopy model. `known` gives the keywords that say what is known of one document."""

    def __init__(
        self, model: Any, task: Task, interval: int | None, known: Callable = lambda row: {}
    ) -> None:
        self.model, self.task, self.known = model, task, known
        if interval is not None:
            model.optim_interval = interval

    def documents(self, corpus: ct.Corpus) -> list[tuple[list[str], dict]]:
        rows = corpus.metadata.to_dict("records") or [{}] * len(corpus)
        return list(zip(texts(corpus), map(self.known, rows), strict=True))

    def train(self, marks: list[int], guess: Callable[[], Guess] | None = None) -> Found:
        for words, known in self.documents(self.task.train):
            self.model.add_doc(words, **known)
        guess = guess or (lambda: Guess(self.theta(), self.topics()))
        return averaged(self.model, marks, lambda: self.task.predictions(guess()), STATES)

    def inferred(self, corpus: ct.Corpus, read: Callable) -> np.ndarray:
        made = [self.model.make_doc(words, **known) for words, known in self.documents(corpus)]
        self.model.infer(made, workers=1)
        return np.array([read(document) for document in made]).reshape(len(corpus), -1)

    def theta(self) -> np.ndarray:
        return self.inferred(self.task.observed, lambda document: document.get_topic_dist())

    def topics(self, which: Any = range(TOPICS), *period: int) -> np.ndarray:
        columns = np.argsort([int(word) for word in self.model.used_vocabs])
        assert len(columns) == self.task.train.counts.shape[1], "a word is not in training"
        return np.array([self.model.get_topic_word_dist(k, *period) for k in which])[:, columns]


def seeded(task: Task, marks: list[int], interval: int, eta: float) -> Found:
    model = tomotopy.LDAModel(k=TOPICS, eta=eta, seed=task.seed)
    for topic, words in enumerate(SEEDS):
        prior = eta + SEED_WEIGHT * (np.arange(TOPICS) == topic)
        for word in words:
            model.set_word_prior(str(task.train.vocabulary.index(word)), prior.tolist())
    return Sampler(model, task, interval).train(marks)


def supervised(task: Task, marks: list[int], variance: float, eta: float) -> Found:
    model = tomotopy.SLDAModel(k=TOPICS, vars="l", eta=eta, glm_param=[variance], seed=task.seed)
    sampler = Sampler(model, task, None, lambda row: {"y": [row["score"]]} if row else {})

    def guess() -> Guess:
        response = sampler.inferred(task.whole, model.estimate)[:, 0]
        return Guess(sampler.theta(), sampler.topics(), response=response)

    return sampler.train(marks, guess)


def structural(task: Task, marks: list[int], sigma: float, eta: float) -> Found:
    model = tomotopy.DMRModel(k=TOPICS, eta=eta, sigma=sigma, seed=task.seed)
    return Sampler(model, task, None, lambda row: {"metadata": row["label"]}).train(marks)


def dynamic(task: Task, marks: list[int], **options: float) -> Found:
    model = tomotopy.DTModel(k=TOPICS, t=PERIODS, seed=task.seed, **options)
    sampler = Sampler(model, task, None, lambda row: {"timepoint": int(row["period"])})

    def guess() -> Guess:
        topics = [sampler.topics(range(TOPICS), period) for period in range(PERIODS)]
        return Guess(sampler.theta(), np.array(topics))

    return sampler.train(marks, guess)


def pachinko(task: Task, marks: list[int], groups: int, interval: int, eta: float) -> Found:
    model = tomotopy.PAModel(k1=groups, k2=TOPICS, eta=eta, seed=task.seed)
    sampler = Sampler(model, task, interval)

    def guess() -> Guess:
        theta = sampler.inferred(task.observed, lambda document: document.get_sub_topic_dist())
        return Guess(theta, sampler.topics())

    return sampler.train(marks, guess)


def stick_breaking(task: Task, marks: list[int], **options: float) -> Found:
    model = tomotopy.HDPModel(seed=task.seed, **options)

    def guess() -> Guess:
        """Its own way to a fixed set of topics, under which every topic keeps some weight."""
        sampler = Sampler(model.convert_to_lda()[0], task, None)
        return Guess(sampler.theta(), sampler.topics(range(sampler.model.k)))

    return Sampler(model, task, None).train(marks, guess)


def author_topic(task: Task, marks: list[int], **options: float) -> Found:
    train = task.train
    documents = list(Sparse2Corpus(sparse.csr_matrix(train.counts), documents_columns=False))
    words = dict(enumerate(train.vocabulary))
    lists = dict(enumerate(train.metadata.authors.str.split(";")))
    names = task.observed.metadata.authors.str.split(";")
    for mark in marks:  # A pass takes about as long as 25 of tomotopy's sweeps.
        passes, started = max(mark // 25, 1), time.process_time()
        fixed = {"passes": passes, "eval_every": None, "random_state": task.seed}
        model = AuthorTopicModel(documents, TOPICS, words, doc2author=lists, **fixed, **options)
        seconds = time.process_time() - started
        interests = model.state.gamma / model.state.gamma.sum(1, keepdims=True)
        theta = [interests[[model.author2id[name] for name in some]].mean(0) for some in names]
        yield passes, seconds, task.predictions(Guess(np.array(theta), model.get_topics()))
