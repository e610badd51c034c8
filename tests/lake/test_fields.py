import numpy as np
import pytest

from prpmi import Field
from prpmi.methods.fields import fit_fields
from prpmi.plugins.registry import Runtime
from prpmi.profile.schema import infer_schema
from prpmi.settings import Settings
from prpmi.types import LabeledSamples, Samples, TrainingData


def field(name, value, match=1.0):
    return Field(name, value, f"{name}.csv", match)


class Fitted:
    """What `fit_fields` makes of one column's answers and their evidence."""

    def __init__(self, answers, evidence):
        cells = {"y": np.array(answers, object)}
        schema = infer_schema(cells, Settings())
        rows, _ = schema.parse(cells)
        self.samples = Samples(schema.columns["y"], rows, evidence)
        positions = np.arange(len(answers))
        examples = LabeledSamples(
            self.samples,
            positions,
            rows.text["y"],
            rows.numbers.get("y"),
            positions % 5,
            positions >= 0,
        )
        data = TrainingData(
            rows, positions % 5, schema.columns, {"y": examples}, Settings(), Runtime()
        )
        self.result = next(fit_fields(data), None)

    def predict(self, *fields):
        one = self.samples.take(np.array([0]))
        return self.result.predictor.predict(Samples(one.column, one.rows, [fields]))

    def probabilities(self, *fields):
        prediction = self.predict(*fields)
        return dict(zip(prediction.values, prediction.probabilities, strict=True))


def test_a_copy_is_spelt_as_the_column_would_and_cited(coin):
    names = coin(40)
    fitted = Fitted([f"[{name.lower()}]" for name in names], [[field("a", n)] for n in names])
    prediction = fitted.predict(field("a", "Oslo"))
    assert prediction.values.tolist() == ["[oslo]"]
    assert prediction.probabilities[0] > 0.9
    assert (prediction.cite(0).source, prediction.cite(0).outside) == ("a.csv", True)


def test_a_number_is_rounded_as_the_column_is():
    numbers = np.linspace(1, 90, 40)
    fitted = Fitted([f"{n:.1f}" for n in numbers], [[field("a", f"{n:.4f}")] for n in numbers])
    assert fitted.probabilities(field("a", "12.3456"))["12.3"] > 0.9
    assert fitted.probabilities(field("a", "unknown")) == {}


def test_values_and_their_words_map_to_the_vocabulary():
    states = {"California": "CA", "Texas": "TX", "Ohio": "OH"}
    names = list(states) * 20
    fitted = Fitted([states[n] for n in names], [[field("a", n)] for n in names])
    assert fitted.probabilities(field("a", "Texas"))["TX"] > 0.9
    assert list(fitted.probabilities(field("a", "Austin (Texas)"))) == ["TX"]


def test_agreement_raises_and_disagreement_lowers(coin):
    rng, names = np.random.default_rng(0), coin(200)
    evidence = [
        [
            field(name, n if rng.random() < rate else "Other")
            for name, rate in [("a", 0.9), ("b", 0.6)]
        ]
        for n in names
    ]
    fitted = Fitted(names, evidence)
    alone = fitted.probabilities(field("a", "Oslo"))["Oslo"]
    split = fitted.probabilities(field("a", "Oslo"), field("b", "Bergen"))
    assert alone == pytest.approx(0.9, abs=0.05)
    assert fitted.probabilities(field("a", "Oslo"), field("b", "Oslo"))["Oslo"] > alone
    assert split["Bergen"] < split["Oslo"] < alone


def test_a_weak_match_is_believed_as_far_as_it_proved_right(coin):
    names = coin(200)
    evidence = [
        [field("a", n)] if i % 2 else [field("a", "Other", 0.6)] for i, n in enumerate(names)
    ]
    fitted = Fitted(names, evidence)
    assert fitted.probabilities(field("a", "Oslo"))["Oslo"] > 0.95
    assert fitted.probabilities(field("a", "Oslo", 0.6))["Oslo"] < 0.05


def test_a_cell_does_not_leak_into_its_own_prediction(coin):
    labels = np.random.default_rng(0).choice(["yes", "no"], 200).tolist()
    assert Fitted(labels, [[field("id", name)] for name in coin(200)]).result is None


@pytest.mark.parametrize("seed", range(5))
def test_each_cell_has_a_value_once_and_at_most_all_the_probability(seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(list("ABCD"), 80).tolist()
    evidence = [
        [
            field(str(rng.integers(3)), rng.choice([label, label, "A", "E"]), rng.random())
            for _ in range(rng.integers(6))
        ]
        for label in labels
    ]
    prediction = Fitted(labels, evidence).result.oof
    assert len(set(zip(prediction.cells, prediction.values, strict=True))) == len(prediction.cells)
    assert np.bincount(prediction.cells, prediction.probabilities).max() <= 1
