import numpy as np
import pandas as pd
import pytest

from prpmi import Field, Imputer, Retriever
from prpmi.plugins.registry import Registry

GOOD = """
from prpmi import Plugin, Retriever, hookimpl

@hookimpl
def prpmi_retrievers():
    yield Plugin("{name}", lambda settings: Retriever())
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def add(module, source):
        (tmp_path / f"{module}.py").write_text(source)
        (info := tmp_path / f"{module}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {module}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[prpmi]\n{module} = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return add


def test_faulty_plugins_are_named_and_the_others_load(install):
    install("a_crash", "import absent_module")
    install("a_typo", GOOD.format(name="typo").replace("retrievers", "retreivers"))
    install("a_twin", GOOD.format(name="lake"))
    install("z_sound", GOOD.format(name="sound"))
    registry = Registry.installed()
    crash, twin, typo = registry.problems
    assert "a_crash" in crash
    assert "absent_module" in crash
    assert "a_twin" in twin
    assert "prpmi_retreivers" in typo
    assert "sound" in registry.plugins["retriever"]
    assert "source" in registry.find("retriever", "lake").settings.model_fields


def test_evidence_changes_a_fill():
    colours = np.random.default_rng(0).choice(["red", "green", "blue"], 40).tolist()
    truth = dict(zip((f"part {n}" for n in range(41)), [*colours, "violet"], strict=True))

    class Catalogue(Retriever):
        def retrieve(self, request):
            return [Field("paint", truth[request.row["part"]], "the catalogue")]

    table = pd.DataFrame({"part": list(truth), "colour": [*colours, None]})
    [alone] = Imputer(preset="fast").impute(table).outcomes
    [informed] = Imputer(preset="fast", retrievers=[Catalogue()]).impute(table).outcomes
    assert alone.value != "violet"
    assert (informed.value, informed.source) == ("violet", "the catalogue")
    assert informed.confidence > 0.8
