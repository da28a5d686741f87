"""Splitting and joining records in which a field is quoted only if it has to be.

The csv module creates a string for every field, so it gets a record only up to its last quoted
field. The numbers after that stay one string, which pandas parses.
"""

import csv
import io


def join_fields(fields: list[str], separator: str) -> str:
    """One record, with quotes around each field that has a separator, quote or line break."""
    record = separator.join(fields)
    if record.count(separator) < len(fields) and not any(c in record for c in '"\r\n'):
        return record
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerow(fields)
    return buffer.getvalue().removesuffix("\r\n")


def split_fields(record: str, separator: str, max_split: int = -1) -> list[str]:
    """Like ``str.split``, for a record from :func:`join_fields`. The remainder stays a record.

    >>> split_fields('A,"b,c",1,"2,5",3', ",", 2)
    ['A', 'b,c', '1,"2,5",3']
    """
    fields = record.split(separator, max_split)
    if '"' not in (record if max_split < 0 else "".join(fields[:max_split])):
        return fields
    end = f"{record}{separator}".index(separator, record.rindex('"'))
    head = next(csv.reader([record[:end]], delimiter=separator))
    if 0 <= max_split < len(head):
        return [*head[:max_split], join_fields(head[max_split:], separator) + record[end:]]
    return head + record[end:].split(separator, max_split - len(head) + 1)[1:]


def count_fields(record: str, separator: str) -> int:
    unquoted = "".join(record.split('"')[::2]) if '"' in record else record
    return unquoted.count(separator) + 1
