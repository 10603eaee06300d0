"""What a file is, by its first bytes, where a plain magic number does not tell or we cannot read it."""

import re

START = 4096  # bytes that are looked at
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd", ".lz4": "lz4"}  # Arrow's, by ending
_HDF5 = b"\x89HDF\r\n\x1a\n"
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_SAVE, _UNPACK = "save its signals as CSV or Parquet", "unpack it first"
_NO_LOG = "name a log instead"
# What people try, with what they can do about it.
_OTHERS = (
    (rb"PK\x03\x04.{26}[^/]{1,80}?\.npy", "a NumPy archive", _SAVE),
    (rb"PK\x03\x04", "a ZIP archive", _UNPACK),
    (rb"7z\xbc\xaf", "a 7-Zip archive", _UNPACK),
    (rb"Rar!\x1a", "a RAR archive", _UNPACK),
    (rb"\xfd7zXZ", "compressed with xz", _UNPACK),
    (rb".{257}ustar[\x00 ]", "a tar archive", _UNPACK),
    (rb"\x93NUMPY", "a NumPy array", _SAVE),
    (rb"\x80[\x02-\x05]", "a Python pickle", _SAVE),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", _SAVE),
    (rb"CDF[\x01\x02\x05]", "a netCDF file", _SAVE),
    (rb"MDF     |UnFinMF ", "an ASAM MDF file", _SAVE),
    (rb"LOGG.\x00", "a Vector BLF log", _SAVE),
    (rb"TDSm.\x00", "a LabVIEW TDMS file", _SAVE),
    (rb"WPILOG\x00", "a WPILib data log", _SAVE),
    (rb"\xed\xa1\xda\x01", "an LCM log", _SAVE),
    (rb"RRF\d", "a Rerun recording", _SAVE),
    (rb"Obj\x01", "an Avro file", _SAVE),
    (rb"H Product:Blackbox", "a Betaflight blackbox log", "convert it with blackbox_decode"),
    (rb"ULogEnc", "an encrypted PX4 ULog", "decrypt it first"),
    (rb"\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\x0a\x0d\x0d\x0a.{4}\x4d\x3c", "a packet capture", _SAVE),
    (rb"version https://git-lfs", "a Git LFS pointer", "fetch the file with git lfs pull"),
    (rb"%PDF-", "a PDF document", _NO_LOG),
    (rb"\x89PNG", "a PNG image", _NO_LOG),
    (rb"\xff\xd8\xff", "a JPEG image", _NO_LOG),
    (rb"\x00...ftyp", "an MP4 video", _NO_LOG),
    (rb"\x7fELF", "a program", _NO_LOG),
)


def other_format(start: bytes) -> str | None:
    """Words for a file that we know and cannot read."""
    return next(
        (f"{what}; {advice}" for pattern, what, advice in _OTHERS if re.match(pattern, start, re.S)), None
    )


def is_compressed(start: bytes) -> bool:
    return start.startswith(_COMPRESSED)


def is_binary(start: bytes) -> bool:
    is_wide_text = start.startswith((b"\xff\xfe", b"\xfe\xff", b"\x00\x00\xfe\xff"))
    return not is_wide_text and not is_compressed(start) and bool(_CONTROL.search(start[:256].rstrip(b"\0")))


def is_hdf5(start: bytes) -> bool:
    """Its signature may follow a block of the user's. MATLAB's files have one, and a layout of their own."""
    return not start.startswith(b"MATLAB") and any(start.startswith(_HDF5, at) for at in (0, 512, 1024, 2048))


def is_workbook(start: bytes) -> bool:
    parts = (b"xl/", b"[Content_Types].xml", b"docProps/", b"_rels/.rels", b"opendocument.spreadsheet")
    is_zipped = start.startswith(b"PK\x03\x04") and any(part in start for part in parts)
    return is_zipped or start.startswith(b"\xd0\xcf\x11\xe0")


def is_dataflash_text(start: bytes) -> bool:
    return re.search(rb"^FMT, ?\d+, ?\d+, ?\w{1,4}, ?\w+,", start, re.M) is not None


def is_telemetry(start: bytes) -> bool:
    """Two MAVLink packets in a row, or a file's only one, each after eight bytes of microseconds."""
    at = 0
    for _ in range(2):
        if len(start) < at + 11 or start[at] or start[at + 8] not in b"\xfe\xfd":
            return 0 < at == len(start)
        at += start[at + 9] + (16 if start[at + 8] == 0xFE else 33 if start[at + 10] & 1 else 20)
    return True


def is_arrow_stream(start: bytes) -> bool:
    """A continuation marker, the length of the schema, and the offset of its root."""
    return re.match(rb"\xff{4}...\x00.\x00{3}", start, re.S) is not None
