"""A file's bytes as rows of cells. Its content says which format it has; its name is never looked at."""

import csv
import functools
import importlib
import io
import itertools
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from schemas.problems import ProblemError

Rows = Iterator[Sequence[Any]]

MAX_UNPACKED_BYTES = 256 << 20
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_XPT_RECORD = 80
_OTHER_FORMATS = {
    b"**COMPRESSED**": "This is a SAS CPORT file. Write it with the XPORT engine",
    b"\x00" * 12 + b"\xc2\xea\x81\x60": "This is a SAS7BDAT file. Export it as XPT or CSV",
    b"\x1f\x8b": "This file is compressed. Unpack it first",
    b"%PDF": "This is a PDF. Send CSV, XLSX or XPT",
}


class UnreadableError(Exception):
    """Its message is for the user."""


class Reading(NamedTuple):
    """One way to read a file: a workbook's sheet, or text at one separator. Each call of `rows` starts again."""

    rows: Callable[[], Rows]
    sheet: str | None = None
    codec: str | None = None
    first_row: int = 1  # The number that the user's own program shows for the first of the rows.


def import_readers() -> None:
    """Ahead of time, in a process that will read files."""
    for name in ("charset_normalizer", "pyreadstat", "python_calamine"):
        importlib.import_module(name)


def readings(content: bytes, encoding: str | None, wanted: Collection[str]) -> Iterable[Reading]:
    """`wanted` has the case-folded names of the columns that will be read. Others may hold anything."""
    for start, advice in _OTHER_FORMATS.items():
        if content.startswith(start):
            raise UnreadableError(advice)
    if not content or content.isspace():
        raise UnreadableError("The file is empty")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _sheets(content)
    if content.startswith(b"HEADER RECORD*******LIB"):
        return [_transport(content, encoding, wanted)]
    codec = _codec(content, encoding)
    return [Reading(functools.partial(_delimited, content, codec, separator), codec=codec) for separator in ",;\t|"]


def _codec(content: bytes, encoding: str | None) -> str:
    from charset_normalizer import from_bytes

    allowed = [encoding] if encoding else _ENCODINGS
    if matches := from_bytes(content, cp_isolation=allowed, threshold=100, preemptive_behaviour=False):
        # Valid UTF-8 is no accident, however unusual the library finds its words.
        return min(matches, key=lambda match: match.encoding != "utf_8").encoding
    raise UnreadableError(f"This is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Name its `encoding`")


def _delimited(content: bytes, codec: str, separator: str) -> Rows:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf_8_sig" if codec == "utf_8" else codec, newline="")
    csv.field_size_limit(len(content) + 1)
    # Unless it is strict, a stray quotation mark swallows the rows that follow.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from reader
    except csv.Error as error:
        message = f"A quoted cell does not end properly, at or before line {reader.line_num:,} ({error})"
        raise UnreadableError(message) from None


def _sheets(content: bytes) -> Iterator[Reading]:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    try:
        if content.startswith(b"PK"):
            _check_archive(zipfile.ZipFile(io.BytesIO(content)))
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for each in workbook.sheets_metadata:
            if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(each.name, load_merged_cells=True)
                if sheet.height:
                    yield Reading(functools.partial(_sheet_rows, sheet), each.name)
    except PasswordError:
        raise UnreadableError("The workbook has a password. Save a copy with none") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError) as error:
        if "limit exceeded" in str(error):
            raise ProblemError("too-large", "A sheet spans too many cells. Clear those far from the data.") from None
        raise UnreadableError("This is not a workbook, or it is damaged") from None


def _sheet_rows(sheet: Any) -> Rows:
    """A cell that is merged down several rows has its value in each."""
    left, above = sheet.start[1], list[Any]()
    merges = sorted((top, bottom, column - left) for (top, column), (bottom, _) in sheet.merged_cell_ranges)[::-1]
    reaches: dict[int, int] = {}
    for number, row in enumerate(sheet.iter_rows(preserve_errors=True)):
        for column, bottom in reaches.items():
            if number <= bottom and 0 <= column < len(row):
                row[column] = above[column]
        while merges and merges[-1][0] <= number:
            _, bottom, column = merges.pop()
            reaches[column] = bottom
        yield (above := row)


def _check_archive(archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ProblemError("too-large", f"A workbook unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB. Send it as CSV.")
    # A member that understates its size fails its checksum here, where no more than that size is unpacked.
    if archive.testzip():
        raise zipfile.BadZipFile


def _transport(content: bytes, encoding: str | None, wanted: Collection[str]) -> Reading:
    import pyreadstat

    if len(content) % _XPT_RECORD:
        raise UnreadableError("The transport file is cut short, or was copied as text")
    if content.count(b"HEADER RECORD*******MEMB") > 1:
        raise UnreadableError("The transport file holds several data sets. Write one to a file")
    # The format names no encoding. Latin-1 hands over the bytes as they are.
    read = functools.partial(pyreadstat.read_xport, output_format="dict", encoding="latin1")
    try:
        names = read(io.BytesIO(content), metadataonly=True)[1].column_names
        columns = read(io.BytesIO(content), usecols=[name for name in names if name.casefold() in wanted])[0]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, ValueError):
        raise UnreadableError("The transport file is damaged") from None
    texts = {cell: cell.encode("latin1") for own in columns.values() for cell in set(own) if isinstance(cell, str)}
    codec = _codec(b" ".join(sorted(texts.values())) + b" ", encoding)
    decoded = {cell: text.decode(codec) for cell, text in texts.items()}
    count = max(map(len, columns.values()), default=0)
    cells = [[decoded.get(cell, cell) for cell in columns[name]] if name in columns else None for name in names]
    return Reading(
        lambda: itertools.chain(
            [names], zip(*(own or itertools.repeat("unread", count) for own in cells), strict=True)
        ),
        codec=codec,
        first_row=0,
    )
