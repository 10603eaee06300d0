"""Each format's reader against its own library, from the path to the times and values of one signal.

Usage: python -m benchmarks.formats [SCALE], where 1 is 300,000 messages or 2 million rows.
Both sides run in this process, with their imports done. Only ours converts and checks the times.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
from pyarrow import parquet
from pymavlink import DFReader, mavutil
from python_calamine import CalamineWorkbook
from pyulog import ULog

import qsl
from benchmarks.measure import best_times, duration, table
from qsl.core.channels import Column
from tests.qsl.traces.flights import write_dataflash, write_tlog, write_ulog

LIMIT = 1.3
TOPICS = ("ATT", "IMU", "RATE", "PIDR", "PIDP")
PACKETS = ("ATTITUDE", "RAW_IMU", "VFR_HUD", "SYS_STATUS", "GLOBAL_POSITION_INT")


def ours(path, signal):
    return [log.read([Column(signal)]).series(Column(signal)) for log in qsl.open_logs(path)]


def messages(count):
    """Five topics in turn, at 1 kHz in all."""
    values = np.random.default_rng(0).normal(size=(count, 6)).round(4).tolist()
    return [(TOPICS[row % 5], 10 + row / 1000, *values[row]) for row in range(count)]


def columns(rows):
    values = np.random.default_rng(0).normal(size=(8, rows))
    return {"time": np.arange(rows) / 1000, **{f"c{number}": each for number, each in enumerate(values)}}


def ulog(path, scale):
    formats = dict.fromkeys(TOPICS, "float roll;float[5] rest")
    write_ulog(path, formats, messages(round(3e5 * scale)), parameters={f"P{n}": n for n in range(1000)})
    return "ATT.roll", lambda: ULog(str(path)).get_dataset("ATT").data["roll"]


def matches(reader, kind, field):
    return [
        (each._timestamp, getattr(each, field)) for each in iter(lambda: reader.recv_match(type=kind), None)
    ]


def dataflash(path, scale, is_text=False):
    formats = dict.fromkeys(TOPICS, ("Qffffff", "TimeUS,Roll,A,B,C,D,E")) | {"GPS": ("QIH", "TimeUS,GMS,GWk")}
    records = [(topic, round(time * 1e6), *rest) for topic, time, *rest in messages(round(3e5 * scale))]
    write_dataflash(path, formats, [("GPS", 10**7, 5000, 2000), *records], is_text)
    reader = DFReader.DFReader_text if is_text else DFReader.DFReader_binary
    return "ATT.Roll", lambda: matches(reader(str(path)), "ATT", "Roll")


def telemetry(path, scale):
    write_tlog(path, [(row / 1000, (1, 1), PACKETS[row % 5], {}) for row in range(round(1e5 * scale))], 1)
    return "ATTITUDE.roll", lambda: matches(mavutil.mavmmaplog(str(path)), "ATTITUDE", "roll")


def feather(path, scale):
    data = pa.table(columns(round(2e6 * scale)))
    with pa.ipc.new_file(str(path), data.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(data, 65_536)

    def theirs():
        found = pa.ipc.open_file(pa.OSFile(str(path)), options=pa.ipc.IpcReadOptions(included_fields=[0, 1]))
        return [column.to_numpy() for column in found.read_all().columns]

    return "c0", theirs


def hdf5(path, scale, compression=None):
    with h5py.File(path, "w") as file:
        for name, values in columns(round(2e6 * scale)).items():
            file.create_dataset(
                name, data=values, compression=compression if name in ("time", "c0") else None
            )

    def theirs():
        with h5py.File(path) as file:
            return file["time"][()], file["c0"][()]

    return "c0", theirs


def excel(path, scale, title=()):
    data, book = columns(round(2e4 * scale)), openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [*title, list(data), *np.column_stack(list(data.values())).tolist()]:
        sheet.append(row)
    book.save(path)

    def theirs():
        with path.open("rb") as file:
            rows = (
                CalamineWorkbook.from_filelike(file)
                .get_sheet_by_index(0, load_merged_cells=False)
                .to_python()
            )
        return np.array([row[:2] for row in rows[1 + len(title) :]])

    return "c0", theirs


def lerobot(path, scale):
    rows, file = round(2e5 * scale), path / "data/chunk-000/file-000.parquet"
    file.parent.mkdir(parents=True)
    (path / "meta").mkdir()
    features = {"action": {"shape": [6], "names": [*"abcdef"]}}
    (path / "meta/info.json").write_text(json.dumps({"fps": 30, "features": features}))
    values = np.random.default_rng(0).normal(size=rows * 6).astype(np.float32)
    episodes, frames = np.divmod(np.arange(rows), 1000)
    data = {"timestamp": (frames / 30).astype(np.float32), "episode_index": episodes}
    parquet.write_table(pa.table(data | {"action": pa.FixedSizeListArray.from_arrays(values, 6)}), file)

    def theirs():
        found = parquet.read_table(file)
        starts = np.flatnonzero(np.diff(found["episode_index"].to_numpy())) + 1
        first = found["action"].combine_chunks().flatten().to_numpy()[::6]
        return np.split(found["timestamp"].to_numpy(), starts), np.split(first, starts)

    return "action.a", theirs


CASES = {
    "PX4 ULog": (ulog, "pyulog"),
    "DataFlash, binary": (dataflash, "pymavlink"),
    "DataFlash, text": (partial(dataflash, is_text=True), "pymavlink"),
    "MAVLink telemetry": (telemetry, "pymavlink"),
    "Feather": (feather, "pyarrow"),
    "HDF5": (hdf5, "h5py"),
    "HDF5, compressed": (partial(hdf5, compression="gzip"), "h5py"),
    "Excel": (excel, "calamine"),
    "Excel, under a title": (partial(excel, title=[["Run 7"]]), "calamine"),
    "LeRobot": (lerobot, "pyarrow"),
}


def main(scale):
    rows = []
    for title, (write, library) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "log")
            signal, theirs = write(path, scale)
            mine, peer = best_times(partial(ours, path, signal), theirs, rounds=3)
        ratio = f"{mine / peer:.2f}{'' if mine <= LIMIT * peer else ' (over)'}"
        rows.append((title, duration(mine), f"{library}, {duration(peer)}", ratio))
    table("Reading one signal", ("Format", "Ours", "Its library", f"Ratio (limit {LIMIT})"), rows)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
