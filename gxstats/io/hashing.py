"""SHA-256 digests of input files."""

import hashlib
import os

from gxstats.io.paths import PathLike, as_path, list_files, translate_os_errors


def hash_file(path: PathLike) -> str:
    """The SHA-256 of a file's bytes, in hexadecimal.

    For a directory, it is the SHA-256 of the output of ``sha256sum *`` in the C locale.
    """
    source = as_path(path)
    with translate_os_errors("read", source):
        if source.is_dir():
            listing = "".join(f"{hash_file(file)}  {file.name}\n" for file in list_files(source))
            return hashlib.sha256(os.fsencode(listing)).hexdigest()
        with source.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
