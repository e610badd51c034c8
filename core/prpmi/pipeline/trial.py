"""Try the reranker on held-back cells of which the other methods are unsure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prpmi.constraints.rulebook import RuleScores
from prpmi.pipeline.model import Model
from prpmi.shared.arrays import Ints
from prpmi.stacking.choices import Choices, CVScores
from prpmi.stacking.reranking import SURE, Reranking, Trial
from prpmi.types import FitResult, LabeledSamples, Reranker, TrainingData, concatenate

ROUNDS = (48, 128)
"""The cells that have been tried after each round. One that shows no gain is the last."""
FEWEST_TO_DROP = 30


def with_reranker(
    model: Model, reranker: Reranker, data: TrainingData, results: Mapping[str, Sequence[FitResult]]
) -> Model:
    """`model` with a reranking of each column, but for those where a trial shows no gain."""
    data = replace(data, importances={name: one.importances for name, one in model.columns.items()})
    columns, rerankings, notes = dict(model.columns), {}, []
    for name in data.wanted:
        if (state := reranker.fit(data, name)) is None:
            continue
        if (examples := data.examples.get(name)) is None:
            rerankings[name] = Reranking(state, None)
            continue
        cells, earlier = _unsure(model, examples, results[name])
        if (trial := _try(reranker, state, examples, cells, earlier)) is None:
            rerankings[name] = Reranking(state)
            continue
        before, after = (int(one.right.sum()) for one in (trial.before, trial.after))
        kept = trial.gains or len(trial) < FEWEST_TO_DROP
        notes.append(
            f"{reranker.name} is {'used' if kept else 'not used'} for {name}: of {len(trial)} "
            f"unsure held-back cells, {after} were right with it and {before} without."
        )
        if kept:
            rerankings[name], learned = Reranking(state, trial.weights), columns[name]
            scores = learned.scores and _joined(learned.scores, trial.after)
            share = max(after - before, 0) / max(after, 1) * (len(trial) / len(scores or trial))
            importances = {n: weight * (1 - share) for n, weight in learned.importances.items()}
            columns[name] = replace(
                learned, scores=scores, importances={**importances, reranker.name: share}
            )
    methods = (*model.methods, reranker.name) if rerankings else model.methods
    notes = [*model.notes, *notes]
    return replace(
        model, columns=columns, rerankings=rerankings, notes=tuple(notes), methods=methods
    )


def _unsure(
    model: Model, examples: LabeledSamples, results: Sequence[FitResult]
) -> tuple[Ints, Choices]:
    """The examples whose out-of-fold choice is unsure, and those choices."""
    marks = [examples.asked, *(one.scored for one in results if one.scored is not None)]
    if examples.numbers is not None:
        marks.append(~RuleScores.of(model.rulebook, examples).settled)
    cells = np.flatnonzero(np.all(marks, axis=0))
    choices = model.columns[examples.name].ensemble.stacker.choose(
        examples.samples.take(cells),
        [(one.predictor.method, one.oof.of_cells(cells)) for one in results],
    )
    unsure = np.flatnonzero(choices.confidences[:, 0] < SURE)[: ROUNDS[-1]]
    return cells[unsure], choices.take(unsure)


def _try(
    reranker: Reranker, state: Any, examples: LabeledSamples, cells: Ints, earlier: Choices
) -> Trial | None:
    """Ask about `cells` in rounds, for as long as that gains. None if none could be asked."""
    parts, asked, trial = [], np.zeros(len(cells), dtype=bool), None
    for part in filter(len, np.split(np.arange(len(cells)), ROUNDS)):
        samples = examples.samples.take(cells[part])
        offer, asked[part] = reranker.predict(state, samples, earlier.values[part], cells[part])
        parts.append((part, offer))
        if len(tried := np.flatnonzero(asked)):
            known = examples.copied(examples.samples.take(cells[tried]), cells[tried])
            trial = Trial.of(known, earlier.take(tried), concatenate(parts).of_cells(tried))
        if not (trial and trial.gains):
            break
    return trial


def _joined(before: CVScores, unsure: CVScores) -> CVScores:
    """The scores of the trial's cells, beside those of sure cells in their true proportion."""
    sure = np.flatnonzero(before.confidences >= SURE)
    kept = before.where(sure[: len(sure) * len(unsure) // max(len(before) - len(sure), 1)])
    pairs = zip(vars(kept).values(), vars(unsure).values(), strict=True)
    return CVScores(*(None if one is None else np.append(one, other) for one, other in pairs))  # type: ignore[arg-type]
