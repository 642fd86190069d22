"""The paper's classifiers. Each takes preprocessed real and mashed addresses, and gives a judge."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import precision_recall_curve
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.svm import LinearSVC

from tillwatch.studies.address_paper.language_model import LanguageModel
from tillwatch.studies.address_paper.preprocessing import chunks_of, pattern_length, vowel_patterns

Judge = Callable[[list[str]], NDArray[np.bool_]]
Method = Callable[[list[str], list[str]], Judge]

_SVM = partial(LinearSVC, random_state=0, max_iter=20_000)


def _truth(real: list[str], mashed: list[str]) -> NDArray[np.bool_]:
    return np.arange(len(real) + len(mashed)) >= len(real)


def _by_chunks(size: int, learner: Callable[[], Any], real: list[str], mashed: list[str]) -> Judge:
    counter = CountVectorizer(analyzer=partial(chunks_of, size=size))
    fitted = learner().fit(counter.fit_transform(real + mashed), _truth(real, mashed))
    return lambda texts: fitted.predict(counter.transform(texts))


def _by_vowels(learner: Callable[[], Any], real: list[str], mashed: list[str]) -> Judge:
    length = pattern_length(real + mashed)
    fitted = learner().fit(vowel_patterns(real + mashed, length), _truth(real, mashed))
    return lambda texts: fitted.predict(vowel_patterns(texts, length))


def _by_language_model(order: int, real: list[str], mashed: list[str]) -> Judge:
    """The paper names no threshold. This takes the best one for real addresses held back."""
    held_back = real[::4]
    model = LanguageModel([text for at, text in enumerate(real) if at % 4], order)
    weights = np.where(_truth(held_back, mashed), 1, len(real) / len(held_back))
    precision, recall, thresholds = precision_recall_curve(
        _truth(held_back, mashed), -model.scores(held_back + mashed), sample_weight=weights
    )
    best = thresholds[np.argmax((precision * recall / (precision + recall + 1e-12))[:-1])]
    return lambda texts: -model.scores(texts) >= best


METHODS: dict[str, Method] = {
    **{
        f"{size}-character chunks, {name}": partial(_by_chunks, size, learner)
        for size in (4, 8, 16)
        for name, learner in (("linear SVM", _SVM), ("naive Bayes", MultinomialNB))
    },
    "vowel pattern, linear SVM": partial(_by_vowels, _SVM),
    "vowel pattern, naive Bayes": partial(_by_vowels, BernoulliNB),
    **{f"language model, n = {order}": partial(_by_language_model, order) for order in (3, 7)},
}
BEST_METHOD = "4-character chunks, linear SVM"
