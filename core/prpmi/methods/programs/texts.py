"""Operations on text, and the search for the pieces of a row that an answer copies."""

import html
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from math import log2
from typing import Any
from urllib.parse import unquote

from prpmi.methods.programs.language import (
    OPERATIONS,
    Row,
    Term,
    Values,
    cheapest,
    evaluated,
    literal,
    operation,
    shared_start,
)

_UPPER = "A-ZÀ-ÖØ-Þ"
CLASSES = {
    "<word>": r"[^\W_]+",
    "<digits>": r"[0-9]+",
    "<number>": r"(?:(?<![\w)])-)?(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+|(?<!\w)(?=\.[0-9]))"
    r"(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,3}(?!\w))?",
    "<letters>": r"[^\W\d_]+",
    "<phrase>": r"[^\W_]+(?: [^\W_]+)*",
    "<name>": rf"[{_UPPER}][^\W\d_{_UPPER}]+",
    "<capitals>": rf"\b[{_UPPER}]{{2,}}\b",
    "<capital>": rf"[{_UPPER}]",
    "<hump>": rf"[{_UPPER}]?[^\W\d_{_UPPER}]+|[{_UPPER}]+(?![^\W\d_{_UPPER}])|[0-9]+",
    "<sign>": r"[^\w\s]|_",
    "<address>": r"[\w+-]+(?:(?:[.@]|://)[\w+-]+)+",
    "<brackets>": r"\([^()]*\)|\[[^\[\]]*\]|<[^<>]*>",
    "<date>": r"(?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.]|[0-9]{1,2}[- ][A-Za-z]{3,9}[- ]"
    r"|[A-Z][a-z]{2,8} [0-9]{1,2},? )[0-9]{1,4}(?:[ T][0-9:]{4,8}(?: ?[AP]M)?)?",
    "<time>": r"[0-9]{1,2}(?::[0-9]{2}){1,2}(?: ?[AaPp][Mm])?",
    "<character>": r".",
}
"""Kinds of token, the likeliest first. Any other token stands for itself."""
_RUNS = re.compile(r"[^\W\d_]+|[0-9]+|.")
_CASES = {"lower": 1.5, "upper": 1.5, "proper": 2, "sentence": 3, "camel": 3}
_MOST_REPLACEMENTS = 6
_MOST_LITERALS, _MOST_PLACES, _MOST_BASES, _MOST_STARTS, _ALIKE = 24, 12, 24, 40, 4


@lru_cache(50_000)
def spans(text: str, token: str) -> list[tuple[int, int]]:
    return [match.span() for match in re.finditer(CLASSES.get(token) or re.escape(token), text)]


def _span(text: str, token: str, place: int) -> tuple[int, int]:
    """Places count from 1, or back from -1."""
    return spans(text, token)[place - (place > 0)]


OPERATIONS.update(
    after=lambda text, token, place: text[_span(text, token, place)[1] :].strip(),
    starting_at=lambda text, token, place: text[_span(text, token, place)[0] :].strip(),
    before=lambda text, token, place: text[: _span(text, token, place)[0]].strip(),
    up_to=lambda text, token, place: text[: _span(text, token, place)[1]].strip(),
    find=lambda text, token, place: text[slice(*_span(text, token, place))].strip(),
    split=lambda text, token, place: text.split(token)[place - (place > 0)].strip(),
    left=lambda text, count: text[:count].strip(),
    right=lambda text, count: text[-count:].strip(),
    lower=str.lower,
    upper=str.upper,
    proper=lambda text: re.sub(r"(?<![\w'’])\w", lambda first: first[0].upper(), text.lower()),
    sentence=str.capitalize,
    camel=lambda text: text[0].lower() + text[1:],
    pad=lambda text, width, sign: text.rjust(width, sign),
    unescape=lambda text: html.unescape(unquote(text)),
    unaccent=lambda text: re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)),
    count=lambda text, token: float(len(spans(text, token))),
    contains=lambda text, token: bool(spans(text, token)),
    find_all=lambda text, token: [text[start:end] for start, end in spans(text, token)] or None,
    split_all=lambda text, token: [item.strip() for item in text.split(token) if item.strip()],
    groups=lambda text, size: [text[at : at + size] for at in range(0, len(text), size)],
    initials=lambda items: [item[0] for item in items],
    capitals=lambda items: [item.capitalize() for item in items],
    reverse=lambda items: items[::-1],
    unique=lambda items: list(dict.fromkeys(items)),
    sort=lambda items: sorted(items, key=lambda s: (len(s) * s.isdigit(), s.casefold())),
    join=lambda items, between: between.join(items),
)


@operation
def replace(text: str, token: str, new: str) -> str:
    """A word is replaced only where it stands alone."""
    pattern = rf"\b{token}\b" if token.isalpha() else CLASSES.get(token) or re.escape(token)
    return " ".join(re.sub(pattern, lambda _: new, text).split())


def tokens_of(texts: Sequence[str]) -> dict[str, float]:
    """The tokens to look for in `texts`, with their costs: classes, signs and shared words."""
    counts = Counter[str]()
    for text in texts:
        signs = re.findall(r"[\W_]", text) + re.findall(r"[\W_]{2,4}", text)
        counts.update(dict.fromkeys([*signs, *re.findall(r"[^\W\d_]{2,}|\b\w\b", text)], 1))
    shared = [one for one, n in counts.most_common() if n == len(texts) or not one.isalnum()]
    costs = {one: 3.0 if one.isalnum() else 1 + len(one) / 2 for one in shared[:_MOST_LITERALS]}
    return costs | {name: 1.5 + rank / 6 for rank, name in enumerate(list(CLASSES)[:-1])}


def place_cost(place: int) -> float:
    return 1.5 * log2(abs(place)) + (place < 0) / 2


Step = tuple[Any, ...]
"""A cost, an operation and its further arguments."""


def _cuts(
    texts: Values, tokens: dict[str, float], names: Sequence[str], most: int
) -> Iterator[Step]:
    """The operations of these `names` that may apply to all `texts`, at up to `most` places."""
    for token, cost in tokens.items():
        count = min(len(spans(text, token)) for text in texts)
        for name in names:
            reach = count if name != "split" else 0 if token in CLASSES else count + 1
            for size in range(1, min(reach, most) + 1):
                for place in (size, -size):
                    yield 2 + cost + place_cost(place) + (name == "starting_at"), name, token, place


def _applied(steps: Iterable[Step], texts: Values) -> Iterator[tuple[Step, Values]]:
    for step in steps:
        run, arguments = OPERATIONS[step[1]], step[2:]
        if (values := tuple([run(text, *arguments) for text in texts])) != texts and all(values):
            yield step, values


def _rewritten(cell: Term, texts: Values, answers: Values) -> Iterator[Term]:
    """The cell as a whole: cleaned, padded, with replacements, or as a list."""
    yield from (cell.then(4, "unaccent"), cell.then(6, "unescape"))
    for size in (2, 3, 4):
        yield cell.then(6, "groups", size).then(1, "join", answers[0][size : size + 1])
    yield from (cell.then(6, "pad", len(answers[0]), sign) for sign in {answers[0][0], "0"})
    for token in ("<sign>", "<digits>", "<brackets>", "<letters>", " "):
        yield from (cell.then(4 + len(new), "replace", token, new) for new in ("", " "))
    chain = cell
    for (old, new), count in _replacements(texts, answers).most_common(_MOST_REPLACEMENTS):
        cost = 1 + literal(old, shared=True).cost + literal(new, count > 1).cost
        chain = chain.then(cost, "replace", old, new)
        yield from (chain, cell.then(cost, "replace", old, new))
    joints = Counter(joint for answer in answers for joint in re.findall(r"[\W_]+", answer))
    lists = [cell.then(2 + place / 4, "find_all", token) for place, token in enumerate(CLASSES)]
    lists += [cell.then(2, "split_all", sign) for sign in " ,;|/.-" if sign in "".join(texts)]
    for items in lists:
        changed = (
            items.then(3, name) for name in ("initials", "capitals", "reverse", "unique", "sort")
        )
        for listed in (items, *changed):
            for joint in ("", *(joint for joint, _ in joints.most_common(2))):
                yield listed.then(2 + len(joint), "join", joint)


def _replacements(texts: Values, answers: Values) -> Counter[tuple[str, str]]:
    """The words and signs that change from text to answer."""
    counts = Counter[tuple[str, str]]()
    for text, answer in zip(texts, answers, strict=True):
        old, new = _RUNS.findall(text), _RUNS.findall(answer)
        matcher = SequenceMatcher(None, _RUNS.findall(text.lower()), _RUNS.findall(answer.lower()))
        for kind, a, b, c, d in matcher.get_opcodes():
            if kind in ("replace", "delete") and b - a < 4 and d - c < 4:
                counts["".join(old[a:b]), "".join(new[c:d])] += 1
    # What changed once in three examples, or is the whole cell, would only be learned by heart.
    for (was, now), count in list(counts.items()):
        if was in texts or (count == 1 and len(texts) < 4 and any(map(str.isalnum, was))):
            del counts[was, now]
    return counts


class Pieces:
    """What can be cut from some rows' cells. Terms that agree in these rows are kept together."""

    def __init__(self, cells: Iterable[Term], rows: Sequence[Row], answers: Values) -> None:
        self._tokens: dict[Values, dict[str, float]] = {}
        self._terms: dict[Values, list[Term]] = defaultdict(list)
        self._heads: dict[Values, dict[Values, list[Step]]] = {}
        for cell, texts in evaluated(cells, rows):
            self._add_cuts(cell, texts, tokens_of(texts))
            for term, values in evaluated(_rewritten(cell, texts, answers), rows):
                if values not in self._terms and _resemble(values, answers):
                    self._add_cuts(term, values, tokens_of(values), deep=False)
                self._add(term, values, self._tokens.get(values, {}))
        self._starts = defaultdict[Values, list[Values]](list)
        for values in sorted(self._terms, key=lambda v: min(term.cost for term in self._terms[v])):
            self._starts[_initials(values)].append(values)

    def opening(self, rests: Values) -> Iterator[tuple[Term, Values]]:
        """The pieces that all `rests` start with, in any case."""
        folded = [rest.lower() for rest in rests]
        for start in self._starts.get(_initials(rests), [])[:_MOST_STARTS]:
            shared = [len(shared_start([a.lower(), b])) for a, b in zip(start, folded, strict=True)]
            terms = cheapest(self._terms[start], _ALIKE)
            if all(len(text) == size for text, size in zip(start, shared, strict=True)):
                yield from ((term, start) for term in terms)
            for head, steps in self._heads_of(start).items():
                if all(len(text) <= size for text, size in zip(head, shared, strict=True)):
                    heads = (term.then(*step) for term in terms for step in steps)
                    yield from ((term, head) for term in cheapest(heads, 2 * _ALIKE))

    def _add(self, term: Term, values: Values, tokens: dict[str, float]) -> None:
        self._terms[values].append(term)
        self._tokens.setdefault(values, tokens)

    def _add_cuts(
        self, whole: Term, texts: Values, tokens: dict[str, float], deep: bool = True
    ) -> None:
        """Ways to drop the start of the texts, in one step or, if `deep`, in two."""
        self._add(whole, texts, tokens)
        names, bases = ("after", "starting_at", "find", "split"), dict[Values, Term]()
        steps = list(_cuts(texts, tokens, names, _MOST_PLACES if deep else 1))
        for size in range(1, min(*map(len, texts), 3 * _MOST_PLACES)):
            steps += [(4 + log2(size), "right", size), (5 + log2(size), "right", -size)]
        for step, values in _applied(sorted(steps, key=lambda step: step[0]), texts):
            self._add(whole.then(*step), values, tokens)
            if deep and step[1] in ("after", "split") and step[2] not in CLASSES:
                bases.setdefault(values, whole.then(*step))
        for base, term in list(bases.items())[:_MOST_BASES]:
            ends: list[Step] = [(4 + log2(size), "right", size) for size in (1, 2, 3, 4)]
            for step, values in _applied(
                [*_cuts(base, tokens, ("after", "find", "split"), 1), *ends], base
            ):
                self._add(term.then(*step), values, tokens)

    def _heads_of(self, texts: Values) -> dict[Values, list[Step]]:
        """Ways to drop the end of the texts."""
        if texts not in self._heads:
            steps = list(_cuts(texts, self._tokens[texts], ("before", "up_to"), 3))
            steps += [
                (2.5 + c, "split", t, 1) for t, c in self._tokens[texts].items() if t not in CLASSES
            ]
            for size in range(1, min(max(map(len, texts)), 3 * _MOST_PLACES)):
                steps += [(3 + log2(size), "left", size), (5 + log2(size), "left", -size)]
            heads = self._heads[texts] = defaultdict(list)
            for step, values in _applied(steps, texts):
                heads[values].append(step)
        return self._heads[texts]


def _initials(texts: Values) -> Values:
    return tuple([text[:1].lower() for text in texts])


def _resemble(texts: Values, answers: Values) -> bool:
    """Whether each text shares its start or its end with a part of its answer."""
    pairs = ((text.lower(), answer.lower()) for text, answer in zip(texts, answers, strict=True))
    return all(text[:3] in answer or text[-3:] in answer for text, answer in pairs)


def in_case(term: Term, values: Values, rests: Values) -> Iterator[tuple[Term, Values]]:
    """The term in each case in which all `rests` start with it."""
    if all(map(str.startswith, rests, values)):
        yield term, values
        return
    for name, cost in _CASES.items() if rests[0].lower().startswith(values[0].lower()) else ():
        if all(map(str.startswith, rests, cased := tuple(map(OPERATIONS[name], values)))):
            yield term.then(cost, name), cased
