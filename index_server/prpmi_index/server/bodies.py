"""Read and write JSON bodies.

FastAPI's own handling goes through the standard library's parser and walks every reply in Python,
which costs more than the search. So handlers parse their own, and declare them for OpenAPI here.
"""

from typing import Any, TypeVar

import orjson
from fastapi import HTTPException, Request, Response
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from prpmi_index.messages import MAX_BODY_BYTES
from prpmi_index.records import Record, first_fault

JSON = "application/json"
SCHEMAS = "#/components/schemas/{model}"

RecordT = TypeVar("RecordT", bound=Record)


async def read_body(request: Request, model: type[RecordT]) -> RecordT:
    """The request's body, or a 4xx that says what is wrong with it."""
    # A web page may post a form or plain text to any address, but not JSON.
    if not request.headers.get("content-type", "").lower().startswith(JSON):
        raise HTTPException(415, f"Send JSON, with the header 'Content-Type: {JSON}'.")
    try:
        return model.model_validate(orjson.loads(await _bytes(request)))
    except orjson.JSONDecodeError as error:
        raise HTTPException(400, f"The body is not JSON: {error}.") from None
    except ValidationError as error:
        raise HTTPException(422, first_fault(error)) from None


def reply(**content: object) -> Response:
    """A JSON object as a response."""
    return Response(orjson.dumps(content), media_type=JSON)


def declared_body(model: type[Record], example: dict[str, Any]) -> dict[str, Any]:
    """The OpenAPI description of a request body."""
    schema = {"$ref": SCHEMAS.format(model=model.__name__)}
    content = {JSON: {"schema": schema, "example": example}}
    return {"requestBody": {"required": True, "content": content}}


async def _bytes(request: Request) -> bytearray:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            _check_size(len(body))
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    return body


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send it in parts.")
