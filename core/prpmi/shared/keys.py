"""Keep keys and passwords out of messages, logs and stored replies."""

import logging
import os
import re
from urllib.parse import quote_plus

from prpmi.shared.errors import PrpmiError

HIDDEN = "[hidden]"
# Shorter values, such as the "EMPTY" that local servers take, are also ordinary words.
SHORTEST_KEY = 8

_KEY_VARIABLE = re.compile(r"(API_?KEY|ACCESS_KEY|TOKEN|SECRET)$", re.IGNORECASE)
_KEY_IN_URL = re.compile(
    r"(?<=[?&])((?:api_?)?key=|(?:access_)?token=|password=)[^&\s\"'\\]+|(?<=://)[^/\s@\"'\\]+(?=@)",
    re.IGNORECASE,
)
_protected: set[str] = set()


def key_from_environment(variable: str) -> str:
    """The key in an environment variable, or "". From now on `redact` hides it."""
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise PrpmiError(f"{variable} holds characters that no key has. Copy the key again.")
    protect(key)
    return key


def protect(key: str) -> None:
    """Have `redact` hide `key`."""
    _protected.add(key)


def without_keys(text: str) -> str:
    """`text` without the protected keys, and without those of the environment."""
    named = [os.environ[name].strip() for name in os.environ if _KEY_VARIABLE.search(name)]
    for key in sorted(_protected.union(named), key=len, reverse=True):
        if len(key) >= SHORTEST_KEY:
            text = text.replace(key, HIDDEN).replace(quote_plus(key), HIDDEN)
    return text


def redact(message: str) -> str:
    """`message` without known keys, and without whatever its URLs carry as a key or password."""
    return _KEY_IN_URL.sub(lambda match: (match[1] or "") + HIDDEN, without_keys(message))


def redact_log(name: str) -> None:
    """Redact what the named logger writes."""
    logging.getLogger(name).addFilter(_redact_record)


def _redact_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), ()
    return True
