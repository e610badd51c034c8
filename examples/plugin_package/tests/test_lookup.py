from prpmi_lookup import Lookup, LookupSettings

from prpmi.testing import check_retriever


def test_lookup_keeps_the_contract(tmp_path):
    file = tmp_path / "facts.json"
    file.write_text('{"Norway": {"capital": "Oslo"}, "Peru": {"capital": "Lima"}}')
    table = {"country": ["Norway", "Peru", "Kenya"], "capital": ["Oslo", "", "Nairobi"]}
    check_retriever(lambda: Lookup(LookupSettings(file=file, key="country")), table, "capital")
