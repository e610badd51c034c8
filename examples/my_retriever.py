"""A retriever in one file: prpmi-cli run TABLE --plugin ./my_retriever.py"""

from prpmi import Field, Plugin, Retriever, hookimpl

CAPITALS = {"Kenya": "Nairobi", "Norway": "Oslo", "Peru": "Lima"}


class Atlas(Retriever):
    def retrieve(self, request):
        country = request.row.get("country")
        if request.column == "capital" and country in CAPITALS:
            yield Field("capital", CAPITALS[country], source="my atlas", direct=True)


@hookimpl
def prpmi_retrievers():
    yield Plugin("atlas", lambda settings: Atlas())
