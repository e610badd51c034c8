"""Draw up each cell's few plausible values, with the features that the ranker judges."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from prpmi.methods.spans.cues import Boundaries, Lexicon
from prpmi.methods.spans.texts import Reading
from prpmi.shared.arrays import Bools, Floats, Ints, Texts

PHRASES = 8
KNOWN_VALUES = 8
HINTS = 3
"""The most new phrases, stated known values, and values of each kind of hint, for a cell."""
PAIR = ["cell", "key"]


@dataclass(frozen=True)
class Finder:
    """Finds what may be a cell's value."""

    boundaries: Boundaries
    lexicon: Lexicon

    @classmethod
    def learn(cls, reading: Reading, answers: Texts, wanted: Ints) -> "Finder":
        """Learn from the known `answers`. `wanted` holds the key of each read cell's answer."""
        return cls(Boundaries.learn(reading, wanted), Lexicon.learn(reading, answers, wanted))

    def shortlist(self, reading: Reading) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Two tables with a line for each cell and value, in order of cell.

        The first says where the value stands (`text`, `begin`, `end`), whether it is `stated`
        there or only hinted at, and its `known` spelling or "". The second holds its features.
        """
        signs = self.boundaries.signs(reading)
        scores = self.boundaries.scores(reading, signs)
        found = _mentions(reading, scores, self.lexicon.find(reading.phrases) >= 0)
        found = _with_hints(found, self.lexicon.resemblances(reading), "cover")
        found = _with_hints(found, self.lexicon.implications(reading), "cues")
        found = found.sort_values(PAIR, ignore_index=True)
        first = found.pop("first").to_numpy(int)
        last = first + found["extra"].fillna(0).to_numpy(int)
        entry = self.lexicon.find(found["key"].to_numpy())
        places = pd.DataFrame(
            {
                "cell": found.pop("cell"),
                "key": found.pop("key"),
                "text": reading["text"][first],
                "begin": reading["begin"][first],
                "end": reading["end"][last],
                "stated": found["score"].notna(),
                "known": pd.Series(np.append(self.lexicon.values, "")[entry], dtype=object),
                "support": found["support"].fillna(pd.Series(reading["trust"][first])),
            }
        )
        features = found.assign(
            **_value_features(self.lexicon, entry), **_word_features(reading, signs, first, last)
        )
        rivals = _rival_features(features, places["cell"]) | _nesting(features, places, first, last)
        return places, features.assign(**rivals)


def _mentions(reading: Reading, scores: Floats, known: Bools) -> pd.DataFrame:
    """The likeliest phrases and known values, each at its best mention, with totals over all."""
    first, extra = np.nonzero(np.isfinite(scores))
    table = pd.DataFrame(
        {
            "cell": reading["cell"][first],
            "key": reading.phrases[first, extra],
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
    return best.join(_totals(reading, table.merge(best[PAIR], on=PAIR)), on=PAIR)


def _totals(reading: Reading, uses: pd.DataFrame) -> pd.DataFrame:
    """Sum up each value's mentions. A whole name has varied neighbours, and half a name has not."""
    first = uses["first"].to_numpy()
    uses = uses.assign(
        rank=reading["rank"][first],
        trust=reading["trust"][first],
        previous=reading.neighbour(reading["word"], -1)[first],
        following=reading.neighbour(reading["word"], 1)[first + uses["extra"].to_numpy()],
    )
    totals = uses.groupby(PAIR).agg(
        mentions=("first", "size"),
        earliest=("first", "min"),
        best_rank=("rank", "min"),
        predecessors=("previous", "nunique"),
        followers=("following", "nunique"),
    )
    totals["support"] = uses.drop_duplicates([*PAIR, "rank"]).groupby(PAIR)["trust"].sum()
    return totals


def _with_hints(found: pd.DataFrame, hints: pd.DataFrame, strength: str) -> pd.DataFrame:
    """Note the hints at values already found, and add the most strongly hinted others."""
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
    reading: Reading, signs: dict[str, Floats], first: Ints, last: Ints
) -> dict[str, Floats]:
    # (values, longest): each value's words, with the last repeated.
    words = np.minimum(first[:, None] + np.arange(reading.longest), last[:, None])
    inside = signs["inside_word"]
    padded = np.append(inside, np.nan)
    features = {
        name: lifts[last if name.startswith("end") else first]
        for name, lifts in signs.items()
        if name.startswith(("start", "end"))
    }
    return features | {
        "inside_least": inside[words].min(axis=1),
        "inside_most": inside[words].max(axis=1),
        "inside_after": signs["inside_after"][first],
        "inside_before": signs["inside_before"][last],
        "join": np.where(last > first, signs["join_shape"][words[:, 1:]].min(1, initial=9), np.nan),
        "previous_inside": padded[np.where(reading["position"][first] > 0, first - 1, -1)],
        "next_inside": padded[np.where(reading["remaining"][last] > 0, last + 1, -1)],
        "characters": reading["end"][last] - reading["begin"][first],
        "position": reading["position"][first],
        "remaining": reading["remaining"][last],
        "trust": reading["trust"][first],
        "rank": reading["rank"][first],
        "in_row": reading["in_row"][words].mean(axis=1),
        "since_name": reading["since_name"][first],
        "until_name": reading["until_name"][last],
    }


def _rival_features(features: pd.DataFrame, cells: pd.Series) -> dict[str, pd.Series]:
    """How each value compares with the cell's others."""
    compared = features[
        ["score", "support", "trust", "cues", "cover", "precision", "mentions", "followers"]
    ].copy()
    compared.loc[features["score"].isna(), "precision"] = np.nan
    behind = compared - compared.groupby(cells).transform("max")
    credible = features["earliest"].where(features["precision"] > 0.1)
    return {
        **{f"{name}_behind": behind[name] for name in behind},
        "order": credible.groupby(cells).rank(method="min"),
        "earliest": features["earliest"].groupby(cells).rank(method="min"),
    }


def _nesting(
    features: pd.DataFrame, places: pd.DataFrame, first: Ints, last: Ints
) -> dict[str, pd.Series]:
    """The precision of the best known value that overlaps each value's words, by its length."""
    spans = pd.DataFrame({"text": places["text"], "first": first, "last": last})
    known = spans.assign(precision=features["precision"], stated=places["stated"]).dropna()
    both = spans.reset_index().merge(known, on="text", suffixes=("", "_known"))
    both = both[(both["first"] <= both["last_known"]) & (both["first_known"] <= both["last"])]
    longer = (both["last_known"] - both["first_known"]) - (both["last"] - both["first"])
    kinds = {
        "within_known": longer > 0,
        "around_known": (longer < 0) & both["stated"],
        "like_known": ~both["stated"] & places["stated"].to_numpy()[both["index"]],
    }
    return {name: both[kind].groupby("index")["precision"].max() for name, kind in kinds.items()}
