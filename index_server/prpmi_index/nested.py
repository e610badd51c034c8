"""Find the records in JSON and XML."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from lxml import etree


def records_in(data: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object of the outermost lists with its place, and then all else as one more record."""
    rest = dict[str, Any]()
    for path, value in _leaves(data, "", into_lists=False):
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            for number, item in enumerate(value, 1):
                yield f"{path or 'item'} {number}", dict(_leaves(item, "", into_lists=True))
        else:
            rest.update(_leaves(value, path or "text", into_lists=True))
    if rest:
        yield "top level", rest


def _leaves(value: Any, path: str, into_lists: bool) -> Iterator[tuple[str, Any]]:
    """Each value under the names that lead to it, as in "size.width"."""
    if into_lists and isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(inner, f"{path}.{name}" if path else name, into_lists)
    elif into_lists and isinstance(value, list):
        yield path, ", ".join(map(str, value))
    else:
        yield path, value


def xml_data(xml: bytes) -> Any:
    """XML in the shape of JSON. No entity is fetched from elsewhere."""
    parser = etree.XMLParser(resolve_entities="internal", remove_comments=True, remove_pis=True)
    return _data(etree.fromstring(xml, parser))


def _data(element: Any) -> Any:
    """An element that holds any text of its own is read as running text, markup and all."""
    fields = {etree.QName(name).localname: value for name, value in element.items()}
    if not len(element) or "".join(element.xpath("text()")).strip():
        text = " ".join("".join(element.itertext()).split())
        return fields | {"text": text} if fields else text
    children = defaultdict(list)
    for child in element:
        children[etree.QName(child).localname].append(_data(child))
    return fields | {name: same if len(same) > 1 else same[0] for name, same in children.items()}
