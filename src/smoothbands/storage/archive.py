"""The file itself: a zip of one JSON document and the arrays that it refers to. Nothing in it is ever run."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

import smoothbands
from smoothbands.base import InputError
from smoothbands.tables.writing import check_outputs, replacing

FORMAT = 7
_DOCUMENT, _ARRAYS = "smoothbands.json", "arrays.bin"
_TYPES = {"f": "<f8", "i": "<i8", "b": "|b1"}


def is_saved_fit(path: Path) -> bool:
    """By the name of its first member, which a file that was cut short still shows."""
    try:
        with path.open("rb") if path.is_file() else io.BytesIO() as file:
            head = file.read(30 + len(_DOCUMENT))
    except OSError:
        return False
    return head.startswith(b"PK") and head.endswith(_DOCUMENT.encode())


def write(path: Path, content: dict[str, Any]) -> None:
    """`content` is what JSON holds, with arrays anywhere in it."""
    arrays, size = [], 0

    def refer(value: Any) -> Any:
        nonlocal size
        if isinstance(value, np.generic):
            return value.item()
        arrays.append(array := np.ascontiguousarray(value, _TYPES[value.dtype.kind]))
        start, size = size, size + array.nbytes + -array.nbytes % 8
        return {"array": value.dtype.kind, "shape": value.shape, "start": start}

    check_outputs([], {"save": (path, ())})
    document = json.dumps({"format": FORMAT, "version": smoothbands.__version__, **content}, default=refer)
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
        with archive.open(zipfile.ZipInfo(_ARRAYS), "w", force_zip64=size >= 2**31) as member:
            for array in arrays:
                member.write(array.tobytes() + bytes(-array.nbytes % 8))


def read(path: Path) -> dict[str, Any]:
    if not is_saved_fit(path):
        cause = "it is not a saved fit" if path.is_file() else "there is no such file"
        raise InputError(f"Cannot load {path}: {cause}. Give a file that was written by save.")
    with zipfile.ZipFile(path) as archive:
        # Members are stored as they are, so none can unpack to more than the file's own size.
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("it has been compressed")
        document = archive.read(_DOCUMENT)
        if (header := json.loads(document))["format"] > FORMAT:
            raise InputError(
                f"{path} has format {header['format']}, from a newer smoothbands than this one, which reads up to "
                f"format {FORMAT}. Upgrade smoothbands."
            )
        buffer = bytearray(archive.read(_ARRAYS))

    def fetch(entry: dict[str, Any]) -> Any:
        if "array" not in entry:
            return entry
        count = int(np.prod(entry["shape"]))
        return np.frombuffer(buffer, _TYPES[entry["array"]], count, entry["start"]).reshape(entry["shape"])

    return json.loads(document, object_hook=fetch)


def require(condition: Any, what: str) -> None:
    """Compiled loops check no bounds, so whatever reaches them from a file is checked first."""
    if not condition:
        raise ValueError(f"its {what} do not fit together")
