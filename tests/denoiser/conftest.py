import numpy as np
import pytest

from prpmi.plugins.registry import Runtime
from prpmi.profile.schema import infer_schema
from prpmi.settings import Settings
from prpmi.types import N_FOLDS, LabeledSamples, Samples, TrainingData


class Table:
    """A table's rows as training data, from which the last `unseen` are kept for testing."""

    def __init__(self, columns, targets, unseen=0, evidence=None, **settings):
        settings = Settings.model_validate(settings)
        cells = {
            name: np.array([spelt(v) for v in values], object) for name, values in columns.items()
        }
        schema = infer_schema(cells, settings)
        self.columns, self.rows = schema.columns, schema.parse(cells)[0]
        self.evidence = evidence or [()] * len(self.rows)
        seen = np.arange(len(self.rows) - unseen)
        self.unseen = np.arange(len(seen), len(self.rows))
        rows, folds = self.rows.take(seen), seen % N_FOLDS
        examples = {}
        for name in targets:
            known = np.flatnonzero(rows.known(name))
            numbers = rows.numbers[name][known] if name in rows.numbers else None
            samples, asked = self.ask(name, known), np.ones(len(known), bool)
            answers = rows.text[name][known]
            examples[name] = LabeledSamples(samples, known, answers, numbers, folds[known], asked)
        runtime = Runtime(options=settings.plugin_settings)
        self.data = TrainingData(rows, folds, self.columns, examples, settings, runtime)

    def ask(self, name, positions=None, without=()):
        positions = self.unseen if positions is None else positions
        hidden = dict.fromkeys([name, *without], np.ones(len(positions), bool))
        rows = self.rows.take(positions).hide(hidden)
        return Samples(self.columns[name], rows, [self.evidence[i] for i in positions])

    def truth(self, name):
        return (self.rows.numbers if name in self.rows.numbers else self.rows.text)[name][
            self.unseen
        ]


def spelt(value):
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.3f}"
    return str(value)


@pytest.fixture(scope="session")
def make_table():
    return Table


@pytest.fixture(scope="session")
def shapes():
    """Complete rows in which `area` and `size` follow from `side`, and `twin` nearly repeats it."""
    rng = np.random.default_rng(0)
    side = rng.uniform(1, 5, 700)
    return {
        "side": side,
        "twin": side + rng.normal(0, 0.2, 700),
        "noise": rng.normal(size=700),
        "area": side**2 + rng.normal(0, 0.3, 700),
        "size": np.array(["small", "medium", "large"])[np.digitize(side, [2.3, 3.6])],
    }
