"""Learned models on disk: strict JSON that names its kind and version, read into dataclasses."""

import dataclasses
import hashlib
import json
import os
import types
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar, get_args, get_origin, get_type_hints

from qsl.errors import Error, Source
from qsl.outputs import Output


class Stored(Protocol):
    """A dataclass of numbers, text, None, tuples, dicts by name and other such dataclasses."""

    KIND: ClassVar[str]
    VERSION: ClassVar[int]
    __dataclass_fields__: ClassVar[dict[str, Any]]


Model = TypeVar("Model", bound=Stored)

_DAMAGED = "is missing or damaged; make the file again"
_field_types = cache(get_type_hints)


def model_output(
    path: str | Path, kind: type[Stored], *, overwrite: bool = False, suffix: str = ""
) -> Output:
    """Raises now if `write_model` would refuse the file."""
    return Output(path, f"file of kind {kind.KIND!r}", overwrite=overwrite, suffix=suffix)


def write_model(path: str | Path, model: Stored, *, overwrite: bool = False) -> None:
    """Without `overwrite`, this replaces only an earlier model of the same kind that nobody has changed."""
    data = {"kind": model.KIND, "version": model.VERSION, **dataclasses.asdict(model)}
    model_output(path, type(model), overwrite=overwrite).write(json.dumps(data, allow_nan=False) + "\n")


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


def moved_file(file: str, old: Path, new: Path) -> str:
    """A model names files relative to its own folder. This is a name in one folder, as seen from another."""
    return Path(os.path.relpath(old / file, new)).as_posix()


def digest(texts: Iterable[str]) -> str:
    """What a stored file keeps of the texts that it depends on."""
    return hashlib.sha256(json.dumps(list(texts)).encode()).hexdigest()[:16]


def _decoded(kind: Any, data: Any, where: str) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is types.UnionType:
        return _decoded(_member(parts, data), data, where)
    if dataclasses.is_dataclass(kind) and isinstance(data, dict):
        return _instance(kind, data, where)
    if origin is tuple and isinstance(data, list):
        items = [parts[0]] * len(data) if parts[-1] is ... else parts
        if len(items) == len(data):
            return tuple(_decoded(item, data[at], f"{where}[{at}]") for at, item in enumerate(items))
    if origin is dict and isinstance(data, dict):
        return {key: _decoded(parts[1], value, f"{where}.{key}") for key, value in data.items()}
    return _scalar(kind, data, where)


def _instance(kind: Any, data: dict[str, Any], where: str) -> Any:
    hints = _field_types(kind)
    names = (field.name for field in dataclasses.fields(kind) if field.name in data or _is_required(field))
    fields = {name: _decoded(hints[name], data.get(name), f"{where}.{name}") for name in names}
    try:
        return kind(**fields)
    except ValueError:  # from the class's own checks
        raise Error(f"{where} {_DAMAGED}") from None


def _scalar(kind: Any, data: Any, where: str) -> Any:
    if kind is float and type(data) in (int, float) and abs(data) < 1e308:  # which leaves out NaN too
        return float(data)
    if kind in (int, str, bool, types.NoneType) and type(data) is kind:
        return data
    raise Error(f"{where} {_DAMAGED}")


def _member(union: tuple[Any, ...], data: Any) -> Any:
    """The member that the data is meant for, or else the last, which will say what is wrong."""
    last = [kind for kind in union if kind is not types.NoneType][-1]
    return next((kind for kind in union if _fits(kind, data)), last)


def _fits(kind: Any, data: Any) -> bool:
    """Dataclasses are told apart by their fields."""
    if dataclasses.is_dataclass(kind):
        return isinstance(data, dict) and data.keys() == {field.name for field in dataclasses.fields(kind)}
    return type(data) is kind


def _is_required(field: dataclasses.Field[Any]) -> bool:
    return field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
