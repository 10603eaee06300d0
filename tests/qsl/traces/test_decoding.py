"""Our decoder against rosbags', on message types that neither has seen."""

import random

import numpy as np
import pytest
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from qsl.traces.formats.bags.messages.definitions import message_of
from qsl.traces.formats.bags.messages.fields import Lengths
from qsl.traces.formats.bags.messages.ros import RosDecoder
from qsl.traces.formats.bags.storage import Stream
from qsl.traces.series import Array
from tests.qsl.traces.bags import build

PRIMITIVES = ["bool", "string", "float32", "float64"]
PRIMITIVES += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]


def random_types(rng):
    """Each type's fields as (name, type, "" or "[]" or "[n]"). A type may use those before it."""
    types = {}
    for number in range(4):
        kinds = PRIMITIVES + list(types) * 4
        types[f"T{number}"] = [
            (f"f{field}", rng.choice(kinds), rng.choice(["", "", "[]", f"[{rng.randint(1, 3)}]"]))
            for field in range(rng.randint(1, 5))
        ]
    return types


def random_value(rng, types, kind, suffix=""):
    if suffix:
        return [random_value(rng, types, kind) for _ in range(int(suffix[1:-1] or rng.randrange(4)))]
    if kind in types:
        return {name: random_value(rng, types, *rest) for name, *rest in types[kind]}
    if kind in ("bool", "string"):
        return rng.random() < 0.5 if kind == "bool" else "é" * rng.randrange(2) + "w" * rng.randrange(6)
    if kind.startswith("float"):
        return rng.uniform(-9, 9)
    return rng.randint(max(np.iinfo(kind).min, 1 - 2**53), min(np.iinfo(kind).max, 2**53 - 1))


def under(value, path):
    if isinstance(value, list | np.ndarray):
        return [entry for item in value for entry in under(item, path)]
    if path:
        return under(getattr(value, path[0]), path[1:])
    return [value if isinstance(value, str) else float(value)]


def owners(value, path):
    if isinstance(value, list):
        return [owner for item in value for owner in owners(item, path)]
    return owners(getattr(value, path[0]), path[1:]) if path else [value]


@pytest.mark.parametrize("seed", range(12))
def test_random_types_decode_as_in_rosbags(tmp_path, seed):
    rng, name = random.Random(seed), "demo/msg/T3"
    types, store = random_types(rng), get_typestore(Stores.EMPTY)
    for kind, fields in types.items():
        text = "\n".join(f"{of}{suffix} {field}" for field, of, suffix in fields)
        store.register(get_types_from_msg(text, f"demo/msg/{kind}"))
    messages = [build(store, name, random_value(rng, types, "T3")) for _ in range(8)]
    for encoding, options in (
        ("ros1", {}),
        ("cdr", {"little_endian": True}),
        ("cdr", {"little_endian": False}),
    ):
        payloads = [bytes(getattr(store, f"serialize_{encoding}")(one, name, **options)) for one in messages]
        expected = [getattr(store, f"deserialize_{encoding}")(payload, name) for payload in payloads]
        definition, _ = store.generate_msgdef(name, 1 if encoding == "ros1" else 2)
        message = message_of(Stream("/topic", name, encoding, definition.encode()), tmp_path)
        decoder = RosDecoder(message, encoding == "cdr")
        dtypes = {path: leaf.value.dtype for path, leaf in decoder.leaves.items()}
        paths = list(dtypes)
        wanted = rng.sample(paths, len(paths) // 2 + 1)
        decoded = decoder.decode(payloads, wanted)
        for path in wanted:
            found = decoded[path]
            if isinstance(found, Array):
                rows = [row.tolist() for row in np.split(found.entries.plain(), found.offsets[1:-1])]
            else:
                rows = [[value] for value in found.plain().tolist()]
            wanted_rows = [under(one, path.split(".")) for one in expected]
            if dtypes[path] == "f4":
                wanted_rows = [[float(str(np.float32(value))) for value in row] for row in wanted_rows]
            assert rows == wanted_rows, path
            for level, field in enumerate(decoder.leaves[path].lists):
                [lengths] = decoder.decode(payloads, [Lengths(path, level)]).values()
                *above, last = field.path.split(".")
                assert lengths.values.tolist() == [len(getattr(one, last)) for one in owners(expected, above)]
