"""Every string in a structure, whatever fields it gains."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin

from msgspec import Struct
from msgspec.structs import fields

T = TypeVar("T")


def strings_in(value: object, field: str = "") -> Iterator[tuple[str, str]]:
    """Each string, dictionary keys included, after the name of the field that holds it."""
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, Struct):
        for name in value.__struct_fields__:
            yield from strings_in(getattr(value, name), name)
    elif isinstance(value, dict):
        yield from strings_in(tuple(value.items()), field)
    elif isinstance(value, tuple | list | set | frozenset):
        for item in value:
            yield from strings_in(item, field)


def map_strings(value: T, change: Callable[[str, str], str]) -> T:
    """A copy in which `change(field, string)` stands for each string."""
    return rewrite(value, lambda field, node: change(field, node) if isinstance(node, str) else node)


def rewrite(value: T, change: Callable[[str, Any], Any], field: str = "") -> T:
    """A copy in which `change(field, part)` stands for each part, from the innermost outwards.

    A field that can hold only words of ours stays, or the copy could not be read back.
    """
    copy: Any = value
    if isinstance(value, Struct):
        fixed = _fixed_fields(type(value))
        parts = {name: getattr(value, name) for name in value.__struct_fields__}
        copy = type(value)(
            **{name: part if name in fixed else rewrite(part, change, name) for name, part in parts.items()}
        )
    elif isinstance(value, dict):
        copy = {rewrite(key, change, field): rewrite(item, change, field) for key, item in value.items()}
    elif isinstance(value, tuple | list | set | frozenset):
        copy = getattr(value, "_make", type(value))(rewrite(item, change, field) for item in value)
    result: T = change(field, copy)
    return result


@cache
def _fixed_fields(kind: type[Struct]) -> frozenset[str]:
    return frozenset(each.name for each in fields(kind) if _is_fixed(each.type))


def _is_fixed(annotation: object) -> bool:
    parts = [part for part in get_args(annotation) if part not in (type(None), ...)]
    return get_origin(annotation) is Literal or (bool(parts) and all(map(_is_fixed, parts)))
