"""Learned models on disk: strict JSON that names its kind and version, read into dataclasses."""

import dataclasses
import json
import math
import types
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar, get_args, get_origin, get_type_hints

from qsl.errors import Error, Source


class Stored(Protocol):
    """A dataclass of numbers, text, None, tuples, dicts by name and other such dataclasses."""

    KIND: ClassVar[str]
    VERSION: ClassVar[int]
    __dataclass_fields__: ClassVar[dict[str, Any]]


Model = TypeVar("Model", bound=Stored)

_field_types = cache(get_type_hints)


def write_model(path: str | Path, model: Stored) -> None:
    data = {"kind": model.KIND, "version": model.VERSION, **dataclasses.asdict(model)}
    Path(path).write_text(json.dumps(data, allow_nan=False) + "\n", encoding="utf-8")


def read_model(path: str | Path, *kinds: type[Model]) -> Model:
    """The model in a file, which must be of one of these kinds."""
    try:
        data = json.loads(Source.read(path).text)
    except json.JSONDecodeError as error:
        raise Error(f"{path}:{error.lineno}:{error.colno}: this is not JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise Error(f"{path} is not a model file") from None
    found = data.get("kind") if isinstance(data, dict) else None
    kind = next((kind for kind in kinds if found == kind.KIND), None)
    if kind is None:
        wanted = " or ".join(repr(kind.KIND) for kind in kinds)
        raise Error(f"{path} is not the right kind of file: its kind is {found!r}, not {wanted}")
    version = _decoded(int, data.get("version"), f"{path}: version")
    if version > kind.VERSION:
        raise Error(
            f"{path} has version {version}, but this release reads up to {kind.VERSION}; upgrade acl-qsl"
        )
    model: Model = _decoded(kind, data, f"{path}: model")
    return model


def _decoded(kind: Any, data: Any, where: str) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is types.UnionType:
        if data is None and type(None) in parts:
            return None
        *others, last = (part for part in parts if part is not type(None))
        fitting = (part for part in others if _fits(part, data))
        return _decoded(next(fitting, last), data, where)
    if dataclasses.is_dataclass(kind) and isinstance(kind, type) and isinstance(data, dict):
        hints = _field_types(kind)
        given = (field for field in dataclasses.fields(kind) if field.name in data or _is_required(field))
        fields = {f.name: _decoded(hints[f.name], data.get(f.name), f"{where}.{f.name}") for f in given}
        with suppress(ValueError):  # from the class's own checks
            return kind(**fields)
    if origin is tuple and isinstance(data, list):
        items = [parts[0]] * len(data) if parts[-1] is ... else parts
        if len(items) == len(data):
            return tuple(_decoded(item, data[at], f"{where}[{at}]") for at, item in enumerate(items))
    if origin is dict and isinstance(data, dict):
        return {key: _decoded(parts[1], value, f"{where}.{key}") for key, value in data.items()}
    if kind is float and type(data) in (int, float) and abs(data) < 1e308 and math.isfinite(data):
        return float(data)
    if kind in (int, str, bool) and type(data) is kind:
        return data
    raise Error(f"{where} is missing or damaged; make the file again")


def _fits(kind: Any, data: Any) -> bool:
    """Whether data is meant for this member of a union: dataclasses are told apart by their fields."""
    if dataclasses.is_dataclass(kind):
        return isinstance(data, dict) and data.keys() == {field.name for field in dataclasses.fields(kind)}
    return type(data) is kind


def _is_required(field: dataclasses.Field[Any]) -> bool:
    return field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
