"""Choose passages by their document's metadata, with conditions such as "year>=2020"."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any

import numpy as np
import orjson

from prpmi.shared.arrays import Bools
from prpmi.shared.errors import PrpmiError, unknown_name
from prpmi_index.records import METADATA_KEY, Passage

MAX_CONDITIONS = 256
_CONDITION = re.compile(rf"(?s)\s*({METADATA_KEY})\s*(!=|<=|>=|=|<|>)(.*)")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def allowed_keys(
    passages: Mapping[int, Passage], where: Collection[str], without: Collection[str]
) -> Bools:
    """By key, whether a passage meets `where` and is of no file in `without`. The last is False."""
    wanted = defaultdict[tuple[str, str], list[str]](list)
    for condition in where:
        if not (parts := _CONDITION.fullmatch(condition)):
            raise PrpmiError(f"{condition[:80]!r} is no condition such as team=sales or year>2020.")
        wanted[parts[1], parts[2]].append(parts[3].strip())
    held = set[str]()

    @cache
    def meets(packed: str) -> bool:
        held.update(metadata := orjson.loads(packed or "{}"))
        return all(_holds(metadata.get(key), sign, texts) for (key, sign), texts in wanted.items())

    keys = [k for k, p in passages.items() if meets(p.packed_metadata) and p.file not in without]
    for key in {key for key, _ in wanted} - held:  # a misspelt "!=" would let everything through
        raise unknown_name("metadata key", key, held)
    allowed = np.zeros(max(passages, default=0) + 2, bool)
    allowed[keys] = True
    return allowed


def _holds(value: Any, sign: str, texts: list[str]) -> bool:
    """Of several values after "=" one is enough. Only text is equal letter by letter."""
    if value is None:
        return sign == "!="
    if sign in _ORDERS:
        return all(_compare(_ORDERS[sign], value, text) for text in texts)
    if isinstance(value, str):
        return (value in texts) == (sign == "=")
    return any(_compare(operator.eq, value, text) for text in texts) == (sign == "=")


def _compare(test: Callable[[Any, Any], bool], value: Any, text: str) -> bool:
    """As numbers if both are, and else as text, which suits ISO dates."""
    written = value if isinstance(value, str) else orjson.dumps(value).decode()
    with suppress(InvalidOperation):
        return test(Decimal(written), Decimal(text))
    return test(written, text)
