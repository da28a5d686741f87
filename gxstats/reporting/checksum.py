"""A report's checksum, in a comment. It shows that the file is unedited, and so replaceable."""

import hashlib
import re
from pathlib import Path

_HTML_COMMENT = b"<!-- gxstats-sha256 %s -->\n"
_PDF_COMMENT = b"%%gxstats-sha256 %s\n"
_COMMENT_PATTERN = re.compile(rb"(?:<!-- |%)gxstats-sha256 [0-9a-f]{64}(?: -->)?\n")


def add_checksum(report: bytes) -> bytes:
    digest = hashlib.sha256(report).hexdigest().encode()
    if report.startswith(b"%PDF"):
        # After every object, so that no byte offset in the cross-reference table changes.
        body, keyword, trailer = report.rpartition(b"startxref")
        return body + _PDF_COMMENT % digest + keyword + trailer
    return report + _HTML_COMMENT % digest


def remove_checksum(report: bytes) -> bytes:
    return _COMMENT_PATTERN.sub(b"", report)


def is_unedited_report(path: Path) -> bool:
    report = path.read_bytes()
    return add_checksum(remove_checksum(report)) == report
