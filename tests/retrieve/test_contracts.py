"""The checks of `prpmi.testing` catch broken plugins. Each built-in's own tests pass them."""

import itertools

import numpy as np
import pytest
from gathering import films

from prpmi import Passage, Retriever
from prpmi.testing import check_masking, check_retriever


class Sound(Retriever):
    def retrieve(self, request):
        return [Passage(request.query, "here")]


class Silent(Retriever):
    def retrieve(self, request):
        return []


class Anonymous(Retriever):
    def retrieve(self, request):
        return [Passage(request.query, "")]


class Batchy(Retriever):
    def retrieve_batch(self, requests):
        return [[Passage(str(len(requests)), "here")] for _ in requests]


class Forgetful(Retriever):
    learned = "nothing"

    def fit(self, known):
        self.learned = known.targets[0]

    def retrieve(self, request):
        return [Passage(self.learned, "here")]


class Unsavable(Sound):
    def state(self):
        return {"a set"}


@pytest.mark.parametrize(
    ("build", "rule"),
    [
        (object, r"prpmi\.Retriever"),
        (Retriever, "must define retrieve"),
        (Silent, "found nothing"),
        (Anonymous, "name its source"),
        (Batchy, "depend on the batch"),
        (Forgetful, "restore"),
        (Unsavable, "JSON"),
    ],
)
def test_broken_retrievers_are_caught(build, rule):
    check_retriever(Sound, films(3, 1), "genre")
    with pytest.raises(AssertionError, match=rule):
        check_retriever(build, films(3, 1), "genre")


SEEDS = itertools.count()


@pytest.mark.parametrize(
    ("hide", "rule"),
    [
        (np.ones_like, "Only known cells"),
        (np.zeros_like, "Some cells"),
        (lambda known: known.astype(int), "booleans"),
        (
            lambda known: known & (np.random.default_rng(next(SEEDS)).random(known.shape) < 0.5),
            "rng",
        ),
    ],
)
def test_broken_maskings_are_caught(hide, rule):
    with pytest.raises(AssertionError, match=rule):
        check_masking(lambda known, *_: (np.arange(len(known)), hide(known)))
