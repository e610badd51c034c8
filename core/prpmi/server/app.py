"""The HTTP interface. Each handler parses, calls the service and replies."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse
from prometheus_client import CollectorRegistry, Counter
from pydantic import BaseModel, ConfigDict, Field, RootModel

from prpmi.server.service import MAX_RECORDS, BusyError, Record, Service
from prpmi.shared.errors import PrpmiError
from prpmi.shared.serving.access import Access
from prpmi.shared.serving.app import build_app
from prpmi.shared.serving.bodies import declared, read_body, reply

TOKEN_VARIABLE = "PRPMI_TOKEN"
MAX_BODY_BYTES = 4 << 20
MAX_DEPTH = 32
LONGEST_VALUE, LONGEST_IN_FORM = 10_000, 1_000
FORM = Path(__file__).with_name("form")


class FillBody(BaseModel):
    """Records whose absent, null and empty fields are gaps. Other keys come back as they are."""

    model_config = ConfigDict(extra="forbid")
    records: list[Record] = Field(max_length=MAX_RECORDS)


class CompleteBody(BaseModel):
    """A half-filled record. Without `blend`, one pass of the network answers where it can."""

    model_config = ConfigDict(extra="forbid")
    record: Record
    blend: bool = True


class FillReply(BaseModel):
    """The records with their fills, and an entry for each gap, as in the cells file."""

    records: list[Record]
    cells: list[Record]


class CompleteReply(BaseModel):
    """For each empty field: its `value`, `confidence`, `low` and `high`, best first."""

    suggestions: dict[str, list[Record]]
    ignored: dict[str, str] = Field(description="A message for each unreadable number or date.")


def create_app(service: Service, access: Access) -> FastAPI:
    """The application that serves a model to those whom `access` admits."""
    router, registry = APIRouter(), CollectorRegistry()
    gaps = Counter("prpmi_gaps", "Gaps met.", ["column", "outcome"], registry=registry)
    example = dict.fromkeys(service.fields)

    async def completed(record: Record, longest: int, blend: bool) -> Response:
        _check(service, record, longest, "record")
        found = await service.complete(record, blend)
        ranked = {name: [one._asdict() for one in some] for name, some in found.items()}
        return reply(suggestions=ranked, ignored=service.ignored(record))

    @router.post(
        "/fill", response_model=FillReply, openapi_extra=declared(FillBody, records=[example])
    )
    async def fill(request: Request) -> Response:
        """Fill the gaps of each record. In `cells`, `row` counts the records from 1."""
        records = (await read_body(request, FillBody, MAX_BODY_BYTES)).records
        for number, record in enumerate(records):
            _check(service, record, LONGEST_VALUE, f"records.{number}")
        filled = await service.fill(records)
        for one in filled.outcomes or ():
            gaps.labels(one.column, "filled" if one.value else "open").inc()
        cells = [one._asdict() | {"explanation": one.explanation} for one in filled.outcomes or ()]
        return reply(records=filled.records, cells=cells)

    @router.post(
        "/complete",
        response_model=CompleteReply,
        openapi_extra=declared(CompleteBody, record=example),
    )
    async def complete(request: Request) -> Response:
        """Suggest values for the empty fields of one record."""
        body = await read_body(request, CompleteBody, MAX_BODY_BYTES)
        return await completed(body.record, LONGEST_VALUE, body.blend)

    @router.get("/fields")
    async def fields() -> list[str]:
        """The columns that the model reads and fills."""
        return service.fields

    @router.post("/suggestions", include_in_schema=False)
    async def suggestions(request: Request) -> Response:
        record = (await read_body(request, RootModel[Record], MAX_BODY_BYTES)).root
        return await completed(record, LONGEST_IN_FORM, blend=True)

    @router.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(FORM / "index.html")

    @router.get("/form.js", include_in_schema=False)
    @router.get("/form.css", include_in_schema=False)
    async def asset(request: Request) -> Response:
        return FileResponse(FORM / Path(request.url.path).name)

    return build_app(
        "prpmi",
        "Fill the missing fields of records.",
        router,
        bodies=(FillBody, CompleteBody),
        access=access,
        registry=registry,
        statuses={BusyError: 503},
    )


def _check(service: Service, record: Record, longest: int, place: str) -> None:
    """Refuse a record past the limits, or one that would be all guesses for a misspelling."""
    level: list[Any] = [record]
    for _ in range(MAX_DEPTH):
        inner = (one.values() if type(one) is dict else one for one in level)
        if not (level := [one for some in inner for one in some if type(one) in (dict, list)]):
            break
    else:
        raise PrpmiError(f"{place}: values may be nested at most {MAX_DEPTH} deep.")
    if not (read := service.read(record)) and record:
        raise PrpmiError(f"{place}: no key names a column of the model. See /fields.")
    for name, value in read.items():
        if len(str(value)) > longest:
            raise PrpmiError(f"{place}.{name}: a field may hold at most {longest:,} characters.")
