"""The recording format: an `.npz` with a row for each step, written and read as a stream."""

import json
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from anypolicy.errors import AnyPolicyError, CheckpointError
from anypolicy.limits import MAX_UNPACKED_BYTES, check_limit
from anypolicy.spaces import Array

FORMAT_VERSION = 1


class Columns:
    """Arrays that grow a row at a time, on disk."""

    def __init__(self, files: ExitStack, folder: Path) -> None:
        self._files, self._folder = files, folder
        self._columns: dict[str, tuple[IO[bytes], Array]] = {}

    def append(self, row: Mapping[str, Any]) -> None:
        for name, value in row.items():
            if name not in self._columns:
                new = self._files.enter_context(tempfile.TemporaryFile(dir=self._folder))  # noqa: SIM115
                self._columns[name] = new, np.array(value)
            file, first = self._columns[name]
            file.write(np.asarray(value, first.dtype).tobytes())

    def save(self, path: Path, metadata: Mapping[str, Any]) -> None:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, value in {"format_version": FORMAT_VERSION, "metadata": json.dumps(metadata)}.items():
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, np.array(value))
            for name, (file, first) in self._columns.items():
                shape = (file.tell() // first.nbytes, *first.shape)
                file.seek(0)
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    header = {"descr": first.dtype.str, "fortran_order": False, "shape": shape}
                    npy.write_array_header_1_0(member, header)
                    shutil.copyfileobj(file, member)


@contextmanager
def open_columns(path: Path) -> Iterator[dict[str, Iterator[Array]]]:
    """Each array's rows, read as they are asked for. An array without axes has one."""
    with _reading(path):
        archive = zipfile.ZipFile(path)
    with archive:
        columns = {name.removesuffix(".npy"): _rows(archive, name, path) for name in archive.namelist()}
        version = next(columns.pop("format_version", iter(())), FORMAT_VERSION)
        if str(version) != str(FORMAT_VERSION):
            raise CheckpointError(
                f"{path} has format version {version}, and this anypolicy reads version {FORMAT_VERSION}. "
                "Upgrade anypolicy."
            )
        yield columns


def _rows(archive: zipfile.ZipFile, name: str, path: Path) -> Iterator[Array]:
    with _reading(path), archive.open(name) as member:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
        )
        shape, fortran, dtype = read_header(member)
        if fortran or dtype.kind not in "biufU":
            raise ValueError(f"{name} is not plain rows of numbers")
        size = prod(shape[1:]) * dtype.itemsize
        check_limit(size, MAX_UNPACKED_BYTES, f"bytes in one row of {path}")
        for _ in range(shape[0] if shape else 1):
            yield np.frombuffer(member.read(size), dtype).reshape(shape[1:])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except AnyPolicyError:
        raise
    except Exception as error:
        raise CheckpointError(
            f"The recording {path} is truncated or damaged ({error}). Record it again."
        ) from error
