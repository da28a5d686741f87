"""Reading, decompressing and decoding files."""

import bz2
import difflib
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from charset_normalizer import from_bytes

from gxstats.core.errors import InputError
from gxstats.io import limits
from gxstats.io.paths import PathLike, as_path, list_files, translate_os_errors

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_MAX_BUFFERED_BYTES = 2**28


def read_text(path: PathLike) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with ``\\n`` for every line end."""
    source = as_path(path)
    return decode(read_bytes(source), str(source))


def read_bytes(path: Path, *, is_table: bool = False) -> bytes:
    """The decompressed content of ``path``. Raises InputError if it exceeds a size limit."""
    with translate_os_errors("read", path):
        if not path.exists():
            raise _create_not_found_error(path)
        if path.is_dir():
            raise InputError(f"{path} is a directory. Give the path of a file in it.")
        limits.check_bytes(path, path.stat().st_size)
        counter = limits.SizeCounter(path, is_table)
        with path.open("rb") as file:
            opener = next((o for m, o in _OPENERS.items() if file.peek().startswith(m)), None)
            if opener is None:
                return _read_stream(file, counter, is_seekable=file.seekable())
            try:
                with opener(file) as stream:
                    return _read_stream(stream, counter, is_seekable=file.seekable())
            except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                problem = "cut off before its end" if isinstance(error, EOFError) else "damaged"
                raise InputError(
                    f"The compressed file {path} is {problem}. Download or copy it again."
                ) from error


def decode(data: bytes, name: str) -> str:
    # chunk_size=0 disables the language heuristics, which detect a UTF-8 table with labels such
    # as "≥65" or "ER−" as Windows-1252. The first encoding that decodes every byte is used.
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(data, cp_isolation=encodings, steps=1, chunk_size=0).best()
    if match is None:
        raise InputError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8 text."
        )
    text = str(match).removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"{name} has a NUL byte in line {line:,}, so it is damaged or is not plain text. "
            "Save it again as UTF-8 text."
        )
    return text


def _read_stream(stream: BinaryIO, counter: limits.SizeCounter, *, is_seekable: bool) -> bytes:
    """Content above ``_MAX_BUFFERED_BYTES`` takes two passes, so rejecting it needs no more."""
    chunks: list[bytes] = []
    while chunk := stream.read(2**22):
        counter.add_chunk(chunk)
        chunks.append(chunk)
        if is_seekable and counter.byte_count > _MAX_BUFFERED_BYTES:
            chunks.clear()
    if counter.byte_count and not chunks:
        stream.seek(0)
        return stream.read(counter.byte_count)
    return b"".join(chunks)


def _create_not_found_error(path: Path) -> InputError:
    names = [file.name for file in list_files(path.parent)] if path.parent.is_dir() else []
    close_matches = difflib.get_close_matches(path.name, names, n=1, cutoff=0.75)
    hint = f" Did you mean {path.with_name(close_matches[0])}?" if close_matches else ""
    return InputError(f"The file {path} does not exist.{hint}")
