"""Read JSON requests and write JSON replies, which is quicker than leaving it to FastAPI."""

from typing import Any, TypeVar

import orjson
from fastapi import HTTPException, Request, Response
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from prpmi.shared.options import describe_fault

JSON = "application/json"
SCHEMAS = "#/components/schemas/{model}"

BodyT = TypeVar("BodyT", bound=BaseModel)


async def read_body(request: Request, model: type[BodyT], max_bytes: int) -> BodyT:
    """The request's body, or a 4xx that says what is wrong with it."""
    # A web page may post a form or plain text to any address, but not JSON.
    if not request.headers.get("content-type", "").lower().startswith(JSON):
        raise HTTPException(415, f"Send JSON, with the header 'Content-Type: {JSON}'.")
    try:
        return model.model_validate(orjson.loads(await _bytes(request, max_bytes)))
    except orjson.JSONDecodeError as error:
        raise HTTPException(400, f"The body is not JSON: {error}.") from None
    except ValidationError as error:
        raise HTTPException(422, describe_fault(error)) from None


def declared(body: type[BaseModel], **example: Any) -> dict[str, Any]:
    """The `openapi_extra` of a route whose handler calls `read_body`."""
    content = {"schema": {"$ref": SCHEMAS.format(model=body.__name__)}, "example": example}
    return {"requestBody": {"required": True, "content": {JSON: content}}}


def reply(**content: object) -> Response:
    return Response(orjson.dumps(content), media_type=JSON)


async def _bytes(request: Request, max_bytes: int) -> bytearray:
    def check(size: int) -> None:
        if size > max_bytes:
            raise HTTPException(413, f"The body is over {max_bytes >> 20} MiB. Send it in parts.")

    check(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            check(len(body))
    except ClientDisconnect:
        raise HTTPException(400, "The body was cut short.") from None
    return body
