"""Get a typed answer from an OpenAI-compatible server: OpenAI, Ollama, vLLM or llama.cpp."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from pydantic import ValidationError

from prpmi.settings import Settings
from prpmi.shared.cache import DiskCache
from prpmi.shared.errors import PrpmiError
from prpmi.shared.http import Reply, Service, check_status
from prpmi.shared.keys import key_from_environment, redact
from prpmi.shared.options import OptionsT

KEY_VARIABLE = "PRPMI_CHAT_API_KEY"
MAX_TOKENS = 2_000
"""Answers are short, but a model's reasoning counts too."""
_OLD_LIMIT, _NEW_LIMIT = "max_tokens", "max_completion_tokens"


class _LimitRefused(PrpmiError):
    """The server knows the token limit only by its new name. Ollama knows only the old one."""


class ChatModel:
    """Asks one model. Usable answers are cached, so that a second run costs nothing."""

    def __init__(self, settings: Settings) -> None:
        key = key_from_environment(KEY_VARIABLE)
        days = settings.retrieval.cache_days
        self._url = settings.chat.url.rstrip("/").removesuffix("/v1") + "/v1/chat/completions"
        self._model = settings.chat.model
        self._cache = DiskCache("chat", days) if days else None
        self._service = Service(
            "The chat server",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            key=key,
            check=_check,
            seconds=settings.chat.timeout,
        )
        self._limit = _OLD_LIMIT
        self._fault = ""

    def ask(self, task: str, data: Mapping[str, Any], shape: type[OptionsT]) -> OptionsT | None:
        """The model's answer to a `task` on some `data`, or None if it is not of that `shape`."""
        schema = {"name": "answer", "strict": True, "schema": shape.model_json_schema()}
        request = {
            "model": self._model,
            "messages": [
                {"role": "system", "content": task},
                {"role": "user", "content": json.dumps(data, ensure_ascii=False)},
            ],
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        key = json.dumps([self._url, request])
        if self._cache and (cached := self._cache.get(key)):
            return shape.model_validate(cached)
        answer = self._answer(self._post(request), shape)
        if self._cache and answer:
            self._cache.put(key, answer.model_dump())
        return answer

    def unusable(self) -> PrpmiError:
        """The error for a model whose answers cannot be used, with the last one's fault."""
        return PrpmiError(
            f"The chat model {self._model} gives no usable answers: {redact(self._fault)[:200]}. "
            "Choose a chat.model that can follow a JSON schema."
        )

    def _post(self, request: Mapping[str, Any]) -> Reply:
        post = partial(self._service.request, "POST", self._url)
        try:
            return post(json={**request, self._limit: MAX_TOKENS})
        except _LimitRefused:
            self._limit = _NEW_LIMIT
            return post(json={**request, _NEW_LIMIT: MAX_TOKENS})

    def _answer(self, reply: Reply, shape: type[OptionsT]) -> OptionsT | None:
        try:
            choice = reply.json()["choices"][0]
            content, refusal = choice["message"].get("content"), choice["message"].get("refusal")
        except (LookupError, TypeError, AttributeError):
            raise reply.error("That is no chat completion: check chat.url.") from None
        try:
            return shape.model_validate_json(content or "")
        except ValidationError:
            if refusal:
                self._fault = f"it refused with {refusal!r}"
            elif choice.get("finish_reason") == "length":
                self._fault = f"it ran past {MAX_TOKENS:,} tokens"
            else:
                self._fault = f"it said {content!r}"
            return None


def _check(reply: Reply) -> None:
    if reply.status == 400 and _NEW_LIMIT.encode() in reply.body:
        raise _LimitRefused(str(reply.error()))
    if reply.status == 429 and b"insufficient_quota" in reply.body:
        raise reply.error("The account has no credit left.")
    if reply.status in (401, 403):
        raise reply.error(f"Check the key in {KEY_VARIABLE}.")
    if reply.status == 404:
        raise reply.error("Check chat.url and chat.model.")
    check_status(reply)
