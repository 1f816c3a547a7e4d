"""Bounded reading and atomic writing of files."""

import gzip
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from pgmweave.base.errors import FileFormatError, OptionError, TooLargeError
from pgmweave.base.memory import format_bytes

FilePath: TypeAlias = str | os.PathLike[str]

MAX_FILE_BYTES = 256 << 20

# Naming a size saves `open` from asking the system for one.
_BUFFER_BYTES = 1 << 13
# A scratch file keeps the end of its target's name, and must fit in 255 bytes too.
_KEPT_CHARACTERS = 60
_READABLE_BY_ALL = stat.S_IRGRP | stat.S_IROTH

# The benchmark networks shrink by 10 to 30 times; a gzip bomb shrinks by 1,000.
_MAX_EXPANSION = 100
_HARMLESS_BYTES = 32 << 20
_LIKE_A_BOMB = (
    f"unpacks to over {format_bytes(_HARMLESS_BYTES)} and {_MAX_EXPANSION} times its size, "
    "which is the limit for gzip files"
)


def is_gzipped(path: FilePath) -> bool:
    return os.path.splitext(path)[1].lower() == ".gz"


def _text_of(path: FilePath) -> str:
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"a file's path is needed here, not a {type(path).__name__}")
    return os.fspath(path)


def plain_suffix(path: FilePath) -> str:
    """Return the lower-case suffix that names the format: ".bif" for "Alarm.BIF.gz"."""
    stem, suffix = os.path.splitext(_text_of(path).lower())
    return os.path.splitext(stem)[1] if suffix == ".gz" else suffix


def read_bytes(path: FilePath, limit: int = MAX_FILE_BYTES) -> bytes:
    """Read a file, unpacking it if its name ends in .gz, and refusing more than `limit` bytes."""
    size, is_packed = os.path.getsize(path), is_gzipped(path)
    most = min(limit, _most_unpacked(size)) if is_packed else limit
    try:
        with gzip.open(path) if is_packed else open(path, "rb", _BUFFER_BYTES) as stream:
            # `read` reserves all that it is asked for. Only pipes and archives outgrow their size.
            data = stream.read(min(size, most) + 1)
            if len(data) > size:
                data += stream.read(most + 1 - len(data))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileFormatError(f"{path}: not a complete gzip file ({error})") from error
    if len(data) > limit:
        raise TooLargeError(f"{path}: holds more than the limit of {format_bytes(limit)}")
    if len(data) > most:
        raise TooLargeError(f"{path}: {_LIKE_A_BOMB}; if you trust it, unpack it first")
    return data


def write_bytes(path: FilePath, data: bytes) -> None:
    """Write atomically, packing if the name ends in .gz, and only what `read_bytes` will read."""
    if len(data) > MAX_FILE_BYTES:
        raise TooLargeError(f"{path}: would pass the limit of {format_bytes(MAX_FILE_BYTES)}")
    stored = gzip.compress(data, 6, mtime=0) if is_gzipped(path) else data
    if len(data) > _most_unpacked(len(stored)):
        raise TooLargeError(f"{path}: {_LIKE_A_BOMB}; write it without .gz")
    with _scratch_for(path) as scratch, open(scratch, "wb", _BUFFER_BYTES) as stream:
        stream.write(stored)


def _most_unpacked(packed_size: int) -> int:
    return max(_HARMLESS_BYTES, _MAX_EXPANSION * packed_size)


@contextmanager
def atomic_write(path: FilePath) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    with _scratch_for(path) as scratch:
        yield Path(scratch)


@contextmanager
def _scratch_for(path: FilePath) -> Iterator[str]:
    target = os.path.realpath(_text_of(path))
    # A link to a pipe, such as /dev/stdout, has no real path.
    mode, (folder, name) = _mode(path) or _mode(target), os.path.split(target)
    if not mode:
        if not os.path.isdir(folder):
            raise FileNotFoundError(f"cannot write {path}: there is no folder {folder}")
    elif stat.S_ISDIR(mode):
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    elif not stat.S_ISREG(mode):
        # A pipe or a device, such as standard output, must be written to and not replaced.
        yield os.fspath(path)
        return
    elif not os.access(target, os.W_OK):
        raise PermissionError(f"cannot write {path}: it is read-only")
    scratch = os.path.join(folder, f".{os.urandom(4).hex()}.{name[-_KEPT_CHARACTERS:]}")
    try:
        if mode and mode & _READABLE_BY_ALL != _READABLE_BY_ALL:
            # What replaces a private file is private while it is being written, too.
            Path(scratch).touch(0o600, exist_ok=False)
        yield scratch
        if mode:
            os.chmod(scratch, stat.S_IMODE(mode))
        os.replace(scratch, target)
    except BaseException:
        Path(scratch).unlink(missing_ok=True)
        raise


def _mode(path: FilePath) -> int:
    """Return a file's type and permissions, or 0 if there is no such file."""
    try:
        return os.stat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0
