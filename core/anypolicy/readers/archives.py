"""Decompression, within the limits."""

import zipfile
import zlib
from typing import IO

from anypolicy.errors import CheckpointError
from anypolicy.limits import MAX_FILE_BYTES, MAX_UNPACKED_BYTES, check_limit

_CHUNK = 2**24


def inflate(packed: bytes, name: object) -> bytes:
    """A zlib stream. It is measured in pieces first, so that a bomb takes no memory."""
    try:
        stream, rest, size = zlib.decompressobj(), packed, 0
        while not stream.eof and (piece := stream.decompress(rest, _CHUNK)):
            rest, size = stream.unconsumed_tail, size + len(piece)
            check_limit(size, MAX_UNPACKED_BYTES, f"unpacked bytes in {name}")
        return zlib.decompress(packed)
    except zlib.error as error:
        raise CheckpointError(f"{name} is damaged ({error}). Copy the checkpoint again.") from error


def open_zip(file: IO[bytes], name: object) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file)
    except Exception as error:
        raise CheckpointError(f"{name} is truncated or is no zip file ({error}). Copy it again.") from error
    members = archive.infolist()
    check_limit(sum(each.file_size for each in members), MAX_FILE_BYTES, f"unpacked bytes in {name}")
    gained = sum(each.file_size - each.compress_size for each in members)
    check_limit(gained, MAX_UNPACKED_BYTES, f"unpacked bytes in {name}")
    return archive


def read_member(archive: zipfile.ZipFile, member: str, name: object) -> bytes:
    try:
        with archive.open(member) as file:
            return file.read(archive.getinfo(member).file_size)
    except Exception as error:
        raise CheckpointError(
            f"{member} in {name} is missing or damaged ({error}). Copy it again."
        ) from error
