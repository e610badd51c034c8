"""Shortlist each cell's plausible values, with the features that the ranker scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prpmi.methods.spans.cues import BoundaryScorer, Lexicon
from prpmi.methods.spans.texts import Corpus
from prpmi.shared.arrays import Bools, Floats, Ints

PHRASES = 8
KNOWN_VALUES = 8
HINTS = 3
"""The most new phrases, stated known values, and values of each kind of hint, for a cell."""
PAIR = ["cell", "key"]


@dataclass(frozen=True)
class Shortlister:
    """Finds a cell's candidate values in its texts."""

    boundaries: BoundaryScorer
    lexicon: Lexicon

    def shortlist(self, corpus: Corpus) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Two tables with a row for each cell and value, sorted by cell.

        The first says where the value occurs (`text`, `begin`, `end`), whether it is `stated`
        there or only hinted at, and its `known` spelling or "". The second holds its features.
        """
        lifts = self.boundaries.lifts(corpus)
        scores = self.boundaries.scores(corpus, lifts)
        found = _mentions(corpus, scores, self.lexicon.find(corpus.phrases) >= 0)
        found = _with_hints(found, self.lexicon.similar_words(corpus), "cover")
        found = _with_hints(found, self.lexicon.cue_matches(corpus), "cues")
        found = found.sort_values(PAIR, ignore_index=True)
        first = found.pop("first").to_numpy(int)
        last = first + found["extra"].fillna(0).to_numpy(int)
        entry = self.lexicon.find(found["key"].to_numpy())
        spans = pd.DataFrame(
            {
                "cell": found.pop("cell"),
                "key": found.pop("key"),
                "text": corpus["text"][first],
                "begin": corpus["begin"][first],
                "end": corpus["end"][last],
                "stated": found["score"].notna(),
                "known": pd.Series(np.append(self.lexicon.values, "")[entry], dtype=object),
                "support": found["support"].fillna(pd.Series(corpus["relevance"][first])),
            }
        )
        features = found.assign(
            **_value_features(self.lexicon, entry), **_word_features(corpus, lifts, first, last)
        )
        relative = _relative_features(features, spans["cell"]) | _overlap_features(
            features, spans, first, last
        )
        return spans, features.assign(**relative)


def _mentions(corpus: Corpus, scores: Floats, known: Bools) -> pd.DataFrame:
    """The likeliest phrases and known values, each at its best mention, with totals over all."""
    first, extra = np.nonzero(np.isfinite(scores))
    table = pd.DataFrame(
        {
            "cell": corpus["cell"][first],
            "key": corpus.phrases[first, extra],
            "first": first,
            "extra": extra,
            "score": scores[first, extra],
            "known": known[first, extra],
        }
    )
    table = table.iloc[np.argsort(-table["score"].to_numpy(), kind="stable")]
    best = table.drop_duplicates(PAIR)
    place = best.groupby(["cell", "known"]).cumcount()
    best = best[place < np.where(best["known"], KNOWN_VALUES, PHRASES)].drop(columns="known")
    return best.join(_totals(corpus, table.merge(best[PAIR], on=PAIR)), on=PAIR)


def _totals(corpus: Corpus, mentions: pd.DataFrame) -> pd.DataFrame:
    """Aggregate each value's mentions. A whole name has varied neighbours, unlike half of one."""
    first = mentions["first"].to_numpy()
    mentions = mentions.assign(
        rank=corpus["rank"][first],
        relevance=corpus["relevance"][first],
        previous=corpus.neighbour(corpus["word"], -1)[first],
        following=corpus.neighbour(corpus["word"], 1)[first + mentions["extra"].to_numpy()],
    )
    totals = mentions.groupby(PAIR).agg(
        mentions=("first", "size"),
        earliest=("first", "min"),
        best_rank=("rank", "min"),
        predecessors=("previous", "nunique"),
        followers=("following", "nunique"),
    )
    totals["support"] = mentions.drop_duplicates([*PAIR, "rank"]).groupby(PAIR)["relevance"].sum()
    return totals


def _with_hints(found: pd.DataFrame, hints: pd.DataFrame, strength: str) -> pd.DataFrame:
    """Join `hints` to the values already found, and add the most strongly hinted others."""
    hints = hints.sort_values([strength, "first", "key"], ascending=[False, True, True])
    hints = hints.assign(strong=hints.groupby("cell").cumcount() < HINTS)
    both = found.merge(hints, on=PAIR, how="outer", suffixes=("", "_hint"))
    both = both[both["first"].notna() | both["strong"].eq(True)]
    return both.assign(first=both["first"].fillna(both["first_hint"])).drop(
        columns=["first_hint", "strong"]
    )


def _value_features(lexicon: Lexicon, entry: Ints) -> dict[str, Floats]:
    counts, stated, rightly = (
        np.append(values, 0)[entry]
        for values in (lexicon.counts, lexicon.stated, lexicon.stated_rightly)
    )
    return {
        "count": counts,
        "precision": np.where(entry < 0, np.nan, (rightly + 0.5) / (stated + 1)),
        "recall": np.where(entry < 0, np.nan, (rightly + 0.5) / (counts + 1)),
        "misses": stated - rightly,
    }


def _word_features(
    corpus: Corpus, lifts: dict[str, Floats], first: Ints, last: Ints
) -> dict[str, Floats]:
    # (values, longest): each value's words, with the last repeated.
    words = np.minimum(first[:, None] + np.arange(corpus.longest), last[:, None])
    inside = lifts["inside_word"]
    padded = np.append(inside, np.nan)
    features = {
        name: lifts[last if name.startswith("end") else first]
        for name, lifts in lifts.items()
        if name.startswith(("start", "end"))
    }
    return features | {
        "inside_least": inside[words].min(axis=1),
        "inside_most": inside[words].max(axis=1),
        "inside_after": lifts["inside_after"][first],
        "inside_before": lifts["inside_before"][last],
        "join": np.where(last > first, lifts["join_shape"][words[:, 1:]].min(1, initial=9), np.nan),
        "previous_inside": padded[np.where(corpus["position"][first] > 0, first - 1, -1)],
        "next_inside": padded[np.where(corpus["remaining"][last] > 0, last + 1, -1)],
        "characters": corpus["end"][last] - corpus["begin"][first],
        "position": corpus["position"][first],
        "remaining": corpus["remaining"][last],
        "relevance": corpus["relevance"][first],
        "rank": corpus["rank"][first],
        "in_row": corpus["in_row"][words].mean(axis=1),
        "since_name": corpus["since_name"][first],
        "until_name": corpus["until_name"][last],
    }


def _relative_features(features: pd.DataFrame, cells: pd.Series) -> dict[str, pd.Series]:
    """How each value compares with the cell's others."""
    compared = features[
        ["score", "support", "relevance", "cues", "cover", "precision", "mentions", "followers"]
    ].copy()
    compared.loc[features["score"].isna(), "precision"] = np.nan
    behind = compared - compared.groupby(cells).transform("max")
    credible = features["earliest"].where(features["precision"] > 0.1)
    return {
        **{f"{name}_behind": behind[name] for name in behind},
        "order": credible.groupby(cells).rank(method="min"),
        "earliest": features["earliest"].groupby(cells).rank(method="min"),
    }


def _overlap_features(
    features: pd.DataFrame, spans: pd.DataFrame, first: Ints, last: Ints
) -> dict[str, pd.Series]:
    """The precision of the best known value that overlaps each value's words, by its length."""
    ranges = pd.DataFrame({"text": spans["text"], "first": first, "last": last})
    known = ranges.assign(precision=features["precision"], stated=spans["stated"]).dropna()
    both = ranges.reset_index().merge(known, on="text", suffixes=("", "_known"))
    both = both[(both["first"] <= both["last_known"]) & (both["first_known"] <= both["last"])]
    longer = (both["last_known"] - both["first_known"]) - (both["last"] - both["first"])
    kinds = {
        "within_known": longer > 0,
        "around_known": (longer < 0) & both["stated"],
        "like_known": ~both["stated"] & spans["stated"].to_numpy()[both["index"]],
    }
    return {name: both[kind].groupby("index")["precision"].max() for name, kind in kinds.items()}
