"""Say what would leave the machine, without sending it."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy

from prpmi.plugins.records import Request
from prpmi.profile.rows import Rows
from prpmi.retrieve.sources import InsideSource, OutsideSource
from prpmi.shared.keys import redact


def disclose_inside(
    source: InsideSource, known: Mapping[str, Rows], gaps: Mapping[str, Rows]
) -> list[str]:
    """What goes to the user's own server."""
    count, sample = 0, None
    for column, rows in (*gaps.items(), *known.items()):
        keys = [key for key in dict.fromkeys(source.view.keys(column, rows)) if key]
        count += len(keys)
        if keys and not sample:
            sample = source.view.request(keys[0], column, rows)
    if not sample:
        return []
    return [
        f"{_service(source)} gets up to {_queries(count)}.",
        *_contents(source, sample, [*gaps.values(), *known.values()]),
    ]


def disclose_outside(
    source: OutsideSource, known: Mapping[str, Rows], gaps: Mapping[str, Rows]
) -> list[str]:
    """What goes to someone else's service, found by rehearsing the run against its cap."""
    cap, view = deepcopy(source.cap), source.view
    reserved = cap.reserve({column: view.keys(column, rows) for column, rows in known.items()})
    spent = {column: cap.spend(view.keys(column, rows)) for column, rows in gaps.items()}
    requests = source.requests(spent, gaps) | source.requests(reserved, known)
    new = [request for request in requests.values() if source.replies.get(request) is None]
    if not new:
        return []
    cached = len(requests) - len(new)
    served = sum(bool(key) for keys in spent.values() for key in keys)
    taught = sum(bool(key) for keys in reserved.values() for key in keys)
    lines = [
        f"{_service(source)} gets {_queries(len(new))}"
        + (f", besides {cached:,} in the cache." if cached else "."),
        f"  Cells looked up: {served:,} missing, and {taught:,} known to learn from",
        *_contents(source, new[0], [*gaps.values(), *known.values()]),
    ]
    if withheld := [name for name in view.plan.personal if name not in view.plan.shared]:
        lines.append(f"  Kept back as personal: {', '.join(withheld)}")
    if spared := sum(keys.count(None) for keys in spent.values()):
        lines.append(f"  Gaps past the cap (retrieval.max_queries={cap.limit}): {spared:,}")
    return lines


def _service(source: InsideSource | OutsideSource) -> str:
    address = source.retriever.address
    return f"{source.name} ({redact(address)})" if address else source.name


def _queries(count: int) -> str:
    return "1 query" if count == 1 else f"{count:,} queries"


def _contents(
    source: InsideSource | OutsideSource, sample: Request, batches: Sequence[Rows]
) -> Iterable[str]:
    view, recipe = source.view, source.view.recipe
    names = [*recipe.columns, *recipe.years, *view.row_columns(batches[0])]
    if recipe.spare and not all(rows.known(recipe.columns[0]).all() for rows in batches):
        names += recipe.spare
    yield f"  Columns sent: {', '.join(dict.fromkeys(names))}"
    yield f"  Sample query: {sample.query!r}"
    if sample.row:
        yield f"  Sample row: {dict(sample.row)}"
