"""Text files, plain or gzipped, and the numbers in them."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_CHARACTERS = 256 * 2**20

_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d_.,]*([eE][-+]?\d+)?")
_WHOLE_FLOAT = re.compile(r"-?\d{1,15}\.0+|-?\d(\.\d+)?[eE]\+(0?\d|1[0-4])")


@contextmanager
def text_of(path: Path) -> Iterator[str]:
    """A file's text. Any fault in reading or parsing it becomes a ValueError that names it."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"it holds more than the limit of {MAX_CHARACTERS // 2**20} MiB")
        yield unicodedata.normalize("NFC", text)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except (ValueError, OSError, EOFError, OverflowError, zlib.error, csv.Error) as error:
        raise ValueError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def as_whole(cell: str) -> str:
    """A whole number that pandas or NumPy wrote as a float, 7.0 or 7e+00, as 7; else the cell."""
    is_whole = _WHOLE_FLOAT.fullmatch(cell) and float(cell).is_integer()
    return str(int(float(cell))) if is_whole else cell
