"""Get a typed answer from an OpenAI-compatible server: OpenAI, Ollama, vLLM or llama.cpp."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from prpmi.settings import Settings
from prpmi.shared.cache import DiskCache
from prpmi.shared.errors import PrpmiError
from prpmi.shared.http import Reply, Service, check_status
from prpmi.shared.keys import key_from_environment, redact
from prpmi.shared.options import OptionsT

KEY_VARIABLE = "PRPMI_CHAT_API_KEY"
ANSWER_TOKENS, THINKING_TOKENS = 2_000, 32_000
"""The limit of a reply, which small servers allow, and the limit once a model thinks past it."""
MAX_FAILURES = 5
"""This many unusable answers, if they are most of those so far, stop the run."""
_REFUSABLE = {
    "max_tokens": "max_completion_tokens",
    "temperature": "temperature",
    "logprobs": "logprobs",
}
"""Parameters that reasoning models may refuse, each with the word that shows it."""
_PATH = "/chat/completions"


class _Refused(PrpmiError):
    """The server does not take some parameters of the request."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


class ChatModel:
    """Asks one model, from any thread. Usable answers are cached, so a second run costs nothing."""

    def __init__(self, settings: Settings) -> None:
        key = key_from_environment(KEY_VARIABLE)
        days = settings.retrieval.cache_days
        self._url, self._chat = _endpoint(settings.chat.url), settings.chat
        self._cache = DiskCache("chat", days) if days else None
        self._service = Service(
            "The chat server",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            key=key,
            check=_check,
            seconds=settings.chat.timeout,
        )
        self._tokens = ANSWER_TOKENS
        self._refused: set[str] = set()
        self._fault, self._failures, self._successes = "", 0, 0

    def ask(
        self, task: str, data: Mapping[str, Any], shape: type[OptionsT]
    ) -> tuple[OptionsT | None, float | None]:
        """The model's answer to a `task` on some `data`, or None if it is not of that `shape`.

        With it comes the probability of the answer's first value, if the server tells.
        """
        schema = {"name": "answer", "strict": True, "schema": shape.model_json_schema()}
        request = {
            "model": self._chat.model,
            "messages": [
                {"role": "system", "content": task},
                {"role": "user", "content": json.dumps(data, ensure_ascii=False)},
            ],
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        key, cached = json.dumps([self._url, request]), None
        with suppress(TypeError, ValueError):  # an entry of the wrong shape is a miss
            stored, chance = self._cache.get(key) if self._cache else (None, None)
            cached = shape.model_validate(stored), None if chance is None else float(chance)
        answer, chance = cached or self._answer(request, shape)
        self._failures += answer is None
        self._successes += answer is not None
        if self._failures >= max(MAX_FAILURES, self._successes):
            raise self.unusable()
        if self._cache and answer and not cached:
            self._cache.put(key, [answer.model_dump(), chance])
        return answer, chance

    def unusable(self) -> PrpmiError:
        """The error for a model whose answers cannot be used, with the last one's fault."""
        return PrpmiError(
            f"The chat model {self._chat.model} gives no usable answers: "
            f"{redact(self._fault)[:200]}. Choose a chat.model that can follow a JSON schema."
        )

    def _post(self, request: Mapping[str, Any], tokens: int) -> Reply:
        """Send the request, and again without each parameter that the server refuses."""
        while True:
            refused = set(self._refused)
            limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
            options = {limit: tokens, "temperature": 0, "logprobs": True}
            options = {name: value for name, value in options.items() if name not in refused}
            try:
                return self._service.request("POST", self._url, json={**request, **options})
            except _Refused as error:
                if refused.issuperset(error.names):
                    raise
                self._refused.update(error.names)

    def _answer(
        self, request: Mapping[str, Any], shape: type[OptionsT]
    ) -> tuple[OptionsT | None, float | None]:
        reply = self._post(request, tokens := self._tokens)
        try:
            choice = reply.json()["choices"][0]
            content, refusal = choice["message"].get("content"), choice["message"].get("refusal")
            said = (content or "").rpartition("</think>")[2].partition("<think>")[0].strip()
        except (LookupError, TypeError, AttributeError):
            raise reply.error("That is no chat completion: check chat.url.") from None
        with suppress(ValidationError):
            answer = shape.model_validate_json(said[said.find("{") : said.rfind("}") + 1])
            return answer, _probability(choice, shape)
        if choice.get("finish_reason") != "length":
            self._fault = f"it refused with {refusal!r}" if refusal else f"it said {content!r}"
        elif said or tokens == THINKING_TOKENS:
            self._fault = f"it ran past {tokens:,} tokens"
        else:
            self._tokens = THINKING_TOKENS
            return self._answer(request, shape)
        return None, None


def _probability(choice: Mapping[str, Any], shape: type[OptionsT]) -> float | None:
    """The probability of the tokens that spell the first value, without the JSON around it."""
    with suppress(LookupError, TypeError, ValueError, OverflowError):
        tokens = choice["logprobs"]["content"]
        pattern = rf'"{next(iter(shape.model_fields))}"\s*:\s*"?((?:[^"\\]|\\.)*.)'
        *_, value = re.finditer(pattern, "".join(token["token"] for token in tokens))
        total, end = 0.0, 0
        for token in tokens:
            start, end = end, end + len(token["token"])
            total += token["logprob"] * (end > value.start(1) and start < value.end(1))
        return min(math.exp(total), 1.0)
    return None


def _endpoint(url: str) -> str:
    """An address gets the usual /v1, unless its path names a version or the endpoint itself."""
    parts = urlsplit(url)
    path = parts.path.rstrip("/")
    if not path.endswith(_PATH):
        path += _PATH if re.search(r"/v\d", path) else f"/v1{_PATH}"
    return parts._replace(path=path).geturl()


def _check(reply: Reply) -> None:
    if reply.status in (400, 403, 422):
        said = reply.body.decode(errors="replace").lower()
        if names := [name for name, sign in _REFUSABLE.items() if sign in said]:
            raise _Refused(str(reply.error()), names)
    if reply.status == 429 and b"insufficient_quota" in reply.body:
        raise reply.error("The account has no credit left.")
    if reply.status in (401, 403):
        raise reply.error(f"Check the key in {KEY_VARIABLE}.")
    if reply.status == 404:
        raise reply.error("Check chat.url and chat.model.")
    check_status(reply)
