"""Flight logs for tests, written as their specifications say. MAVLink's packets are packed by pymavlink."""

import struct

from pymavlink.dialects.v10 import ardupilotmega as version_1
from pymavlink.dialects.v20 import ardupilotmega as version_2

EPOCH = 1_700_000_000
_C_TYPES = {"uint64_t": "Q", "float": "f", "double": "d", "uint8_t": "B", "int32_t": "i", "char": "s"}
_LETTERS = {"n": "4s", "N": "16s", "Z": "64s", "c": "h", "L": "i", "M": "B", "a": "64s"}
_SCALES = {"c": 100, "L": 10**7}


def _framed(kind, payload):
    return struct.pack("<Hc", len(payload), kind.encode()) + payload


def _parameter(name, value):
    kind = "float" if isinstance(value, float) else "int32_t"
    key = f"{kind} {name}".encode()
    return _framed("P", bytes([len(key)]) + key + struct.pack(f"<{_C_TYPES[kind]}", value))


def _packer(fields):
    kinds = [field.split()[0].rstrip("]").partition("[") for field in fields.split(";")]
    return struct.Struct("<HQ" + "".join(count + _C_TYPES[kind] for kind, _, count in kinds))


def write_ulog(path, formats, messages, opened=10.0, parameters=()):
    """A message is (topic, seconds, values...), (":set", name, value) or (":say", seconds, level, text).

    A topic may be a name and an instance.
    """
    parts = [b"ULog\x01\x12\x35\x01", struct.pack("<Q", round(opened * 1e6)), _framed("B", bytes(40))]
    parts += [
        _framed("F", f"{name}:uint64_t timestamp;{fields};".encode()) for name, fields in formats.items()
    ]
    parts += [_parameter(*setting) for setting in dict(parameters).items()]
    ids, packers = {}, {name: _packer(fields) for name, fields in formats.items()}
    for topic, first, *rest in messages:
        if topic == ":set":
            parts.append(_parameter(first, *rest))
        elif topic == ":say":
            parts.append(
                _framed("L", struct.pack("<cQ", b"%d" % rest[0], round(first * 1e6)) + rest[1].encode())
            )
        else:
            name, instance = (topic, 0) if isinstance(topic, str) else topic
            if topic not in ids:
                ids[topic] = len(ids)
                parts.append(_framed("A", struct.pack("<BH", instance, ids[topic]) + name.encode()))
            parts.append(_framed("D", packers[name].pack(ids[topic], round(first * 1e6), *rest)))
    path.write_bytes(b"".join(parts))
    return path


def write_dataflash(path, formats, messages, is_text=False):
    """`formats` has each type's letters and columns; a `#` marks the instance. Values are scaled."""
    formats = {
        "FMT": ("BBnNZ", "Type,Length,Name,Format,Columns"),
        "FMTU": ("QBNN", "TimeUS,FmtType,UnitIds,MultIds"),
        **formats,
    }
    ids = {name: 128 + number for number, name in enumerate(formats)}
    packers = {
        name: struct.Struct("<" + "".join(_LETTERS.get(letter, letter) for letter in letters))
        for name, (letters, _) in formats.items()
    }
    records = [
        ("FMT", ids[name], packers[name].size + 3, name, letters, columns.replace("#", ""))
        for name, (letters, columns) in formats.items()
    ]
    for name, (letters, columns) in formats.items():
        units = "".join("#" if "#" in column else "-" for column in columns.split(","))
        records += [("FMTU", 1, ids[name], units, "-" * len(letters))] * ("#" in columns)

    def packed(name, *values):
        raw = (
            value.encode()
            if isinstance(value, str)
            else round(value * _SCALES[letter])
            if letter in _SCALES
            else value
            for letter, value in zip(formats[name][0], values, strict=True)
        )
        return bytes([0xA3, 0x95, ids[name]]) + packers[name].pack(*raw)

    def line(*cells):
        return ", ".join(map(str, cells)).encode() + b"\r\n"

    path.write_bytes(b"".join((line if is_text else packed)(*record) for record in [*records, *messages]))
    return path


def write_tlog(path, messages, version=2):
    """A message is (seconds since EPOCH, (system, component), type, fields); what is left out is zero."""
    dialect = version_2 if version == 2 else version_1
    senders, parts = {}, []
    for seconds, sender, name, fields in messages:
        kind = getattr(dialect, f"MAVLink_{name.lower()}_message")
        lengths = dict(zip(kind.ordered_fieldnames, kind.array_lengths, strict=True))
        zeros = {
            field: b"" if type_ == "char" else [0] * lengths[field] if lengths[field] else 0
            for field, type_ in zip(kind.fieldnames, kind.fieldtypes, strict=True)
        }
        if sender not in senders:
            senders[sender] = dialect.MAVLink(None, *sender)
        parts += [
            struct.pack(">Q", EPOCH * 10**6 + round(seconds * 1e6)),
            kind(**zeros | fields).pack(senders[sender]),
        ]
    path.write_bytes(b"".join(parts))
    return path
