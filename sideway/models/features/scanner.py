"""JSON records to cells in one compiled pass: no dicts, no GIL, and excluded fields never copied."""

import math
from typing import NamedTuple

import numpy as np

from sideway.models.arrays import Array, Bytes, Floats, Ints, bare_kernel, pointer, small_step, step
from sideway.models.features.tokens import (
    BAD_JSON,
    BAD_UTF8,
    HASH_PRIME,
    HASH_START,
    POINT,
    QUOTE,
    ZERO,
    hash_bytes,
    read_number,
    read_string,
)
from sideway.models.hashing import scramble
from sideway.models.learner import CATEGORY, NUMBER, WORD

MAX_DEPTH, MAX_FIELDS, MAX_NAME, MAX_MARK = 32, 10_000, 255, 512
# A pass ends early at this many names, so that column numbers fit 16 bits.
NAMES_PER_PASS = 20_000

NOT_OBJECT, TOO_DEEP, TOO_WIDE, LONG_NAME, HUGE_NUMBER, BAD_MARK = -3, -4, -5, -6, -7, -8
# Marks are the fields that are no features. JOIN_KEY is the id as text, so that 7 and "7" agree.
ID, LABEL, MODEL, JOIN_KEY = 0, 1, 2, 3
FAULTS = {
    BAD_JSON: "invalid JSON",
    BAD_UTF8: "invalid UTF-8",
    NOT_OBJECT: "not a JSON object",
    TOO_DEEP: f"nested deeper than {MAX_DEPTH} levels",
    TOO_WIDE: f"more than {MAX_FIELDS} fields",
    LONG_NAME: f"a field name is longer than {MAX_NAME} bytes",
    HUGE_NUMBER: "a number is too large for 64-bit floating point",
} | {
    BAD_MARK - mark: f"the {name} must be one number, boolean or text, of at most {MAX_MARK} bytes"
    for mark, name in ((ID, "id"), (LABEL, "label"), (MODEL, "model field"))
}

# What a rule says of a field and of everything inside it; a mark's flag is MARKED << mark.
KEEP, IGNORE, CATEGORICAL, TEXT, MARKED = 1, 2, 4, 8, 16
SEPARATOR = 0xFF  # never part of UTF-8
OPEN_OBJECT, OPEN_ARRAY, CLOSE_OBJECT, CLOSE_ARRAY, COLON, COMMA = b"{[}]:,"
LITERALS = np.array([list(b"true\0\0"), list(b"false\0"), list(b"null\0\0")], np.uint8)

# Places in `counts`.
CELLS, COLUMNS, PATHS, LAYOUT, FINGERPRINT, MARK_ENDS = 0, 1, 2, 3, 4, 5
# Places in a row of `paths`, followed by a column number (plus one) for each kind.
HASH, FLAGS, KINDS = 0, 1, 2
# Places in a row of `stack`; the rows after the last level hold the spans of the marks.
NAME_END, INHERITED, ELEMENT = 0, 1, 2


class Sheet(NamedTuple):
    """What a pass fills in."""

    counts: Ints
    paths: Ints  # open addressing, by the hash of a dotted name
    stack: Ints
    text: Bytes  # the current name, then the current string
    layout: Bytes  # for each column: kind, length, name
    columns: Array
    values: Floats


@small_step
def _find_path(paths: Ints, counts: Ints, text: Bytes, end: int) -> int:
    key = np.int64(hash_bytes(text, np.int64(0), end)) | 1
    slot = (key >> 1) & (len(paths) - 1)
    while paths[slot, HASH] != key:
        if paths[slot, HASH] == 0:
            paths[slot, HASH] = key
            counts[PATHS] += 1
            break
        slot = (slot + 1) & (len(paths) - 1)
    return int(slot)


@bare_kernel
def find_path(paths: Ints, counts: Ints, name: Bytes) -> int:
    return _find_path(paths, counts, pointer(name), len(name))


@small_step
def _code(hashed: np.uint64) -> float:
    return float(hashed >> np.uint64(12))


@small_step
def _add_cell(sheet: Sheet, path: int, name_end: int, kind: int, value: float) -> None:
    counts, paths = sheet.counts, sheet.paths
    if paths[path, KINDS + kind] == 0:
        counts[COLUMNS] += 1
        paths[path, KINDS + kind] = counts[COLUMNS]
        at = counts[LAYOUT]
        sheet.layout[at], sheet.layout[at + 1] = kind, name_end
        for position in range(name_end):
            sheet.layout[at + 2 + position] = sheet.text[position]
        counts[LAYOUT] = at + 2 + name_end
    sheet.columns[counts[CELLS]] = paths[path, KINDS + kind] - 1
    sheet.values[counts[CELLS]] = value
    counts[CELLS] += 1
    # A sum, so that the order of a record's fields does not matter.
    bits = np.float64(value).view(np.uint64)
    counts[FINGERPRINT] += np.int64(scramble(np.uint64(paths[path, HASH]) ^ bits))


@step
def _add_words(sheet: Sheet, path: int, name_end: int, end: int) -> None:
    word, length = HASH_START, 0
    for position in range(name_end, end + 1):
        byte = sheet.text[position]
        if byte >= 128 or 48 <= byte <= 57 or 97 <= byte | 32 <= 122:
            word = (word ^ np.uint64(byte | 32 if byte < 128 else byte)) * HASH_PRIME
            length += 1
        elif length:
            _add_cell(sheet, path, name_end, np.int64(WORD), _code(scramble(word)))
            word, length = HASH_START, 0


@small_step
def _add_text(sheet: Sheet, path: int, name_end: int, end: int, flags: int) -> None:
    """A value that came as text, or a number whose digits matter; `text` holds it after the name."""
    text = sheet.text
    text[end] = 0
    if flags & TEXT:
        _add_words(sheet, path, name_end, end)
        return
    start = name_end
    while start < end and text[start] == 32:
        start += 1
    while end > start and text[end - 1] == 32:
        end -= 1
    if start == end:
        return
    after, value = read_number(text, start, np.bool_(False))
    numeric = after == end and math.isfinite(value)
    kind = CATEGORY
    if numeric and not flags & CATEGORICAL:
        kind = NUMBER
    elif numeric and abs(value) < 2.0**53:
        value = _code(scramble(np.float64(value + 0.0).view(np.uint64) ^ HASH_START))
    else:
        value = _code(hash_bytes(text, start, end))
    _add_cell(sheet, path, name_end, kind, value)


@small_step
def _read_scalar(data: Bytes, at: int, sheet: Sheet, path: int, name_end: int, flags: int) -> int:
    """Returns the position after the value, or a fault."""
    wanted = flags & KEEP != 0 and flags & IGNORE == 0 and flags < MARKED
    if data[at] == QUOTE:
        after, end = read_string(data, at, sheet.text, name_end)
        if after >= 0 and wanted:
            _add_text(sheet, path, name_end, end, flags)
        return after
    if data[at] >= 97:
        literal = 0 if data[at] == 116 else 1 if data[at] == 102 else 2
        after = at
        while LITERALS[literal, after - at]:
            if data[after] != LITERALS[literal, after - at]:
                return BAD_JSON
            after += 1
        value, wanted = 1.0 - literal, wanted and literal != 2
    else:
        after, value = read_number(data, at, np.bool_(True))
        if after < 0:
            return after
        if math.isinf(value) and (wanted or flags >= MARKED):
            return HUGE_NUMBER
    if wanted and flags & (CATEGORICAL | TEXT):
        for position in range(after - at):
            sheet.text[name_end + position] = data[at + position]
        _add_text(sheet, path, name_end, name_end + after - at, flags)
    elif wanted:
        _add_cell(sheet, path, name_end, np.int64(NUMBER), value)
    return after


@small_step
def _skip_space(data: Bytes, at: int) -> int:
    while data[at] == 32 or data[at] == 10 or data[at] == 13 or data[at] == 9:
        at += 1
    return at


@small_step
def _read_name(data: Bytes, at: int, text: Bytes, stack: Ints, depth: int) -> tuple[int, int]:
    """Extend the name by the next key, or array position: (position of the value or a fault, name's end)."""
    end = stack[depth, NAME_END]
    if depth:
        text[end] = POINT
        end += 1
    element = stack[depth, ELEMENT]
    if element >= 0:
        stack[depth, ELEMENT] += 1
        if stack[depth, INHERITED] & TEXT:  # a list of tags is one text
            return at, end - 1
        width = 1 + (element >= 10) + (element >= 100) + (element >= 1000) + (element >= 10000)
        for position in range(end + width - 1, end - 1, -1):
            text[position] = ZERO + element % 10
            element //= 10
        return at, end + width
    if data[at] != QUOTE:
        return BAD_JSON, end
    at, end = read_string(data, at, text, end)
    if at < 0:
        return at, end
    at = _skip_space(data, at)
    return (_skip_space(data, at + 1) if data[at] == COLON else BAD_JSON), end


@small_step
def _read_record(data: Bytes, at: int, sheet: Sheet, root_flags: int) -> int:
    """Returns the position after the record, or a fault."""
    stack = sheet.stack
    at = _skip_space(data, at)
    if data[at] != OPEN_OBJECT:
        return NOT_OBJECT
    stack[0, NAME_END], stack[0, INHERITED], stack[0, ELEMENT] = 0, root_flags, -1
    depth, fields, opened = np.int64(0), 0, True
    at += 1
    while True:
        at = _skip_space(data, at)
        if data[at] == (CLOSE_OBJECT if stack[depth, ELEMENT] < 0 else CLOSE_ARRAY):
            if depth == 0:
                return _skip_space(data, at + 1)
            at, depth, opened = at + 1, depth - 1, False
            continue
        if not opened:
            if data[at] != COMMA:
                return BAD_JSON
            at = _skip_space(data, at + 1)
        at, name_end = _read_name(data, at, sheet.text, stack, depth)
        fields += 1
        if at < 0 or name_end > MAX_NAME or fields > MAX_FIELDS:
            return at if at < 0 else LONG_NAME if name_end > MAX_NAME else TOO_WIDE
        path = _find_path(sheet.paths, sheet.counts, sheet.text, name_end)
        flags = stack[depth, INHERITED] | sheet.paths[path, FLAGS]
        start = at
        opened = data[at] == OPEN_OBJECT or data[at] == OPEN_ARRAY
        if opened:
            depth += 1
            if depth == MAX_DEPTH:
                return TOO_DEEP
            stack[depth, NAME_END], stack[depth, INHERITED] = name_end, flags
            stack[depth, ELEMENT] = 0 if data[at] == OPEN_ARRAY else -1
            at += 1
        else:
            at = _read_scalar(data, at, sheet, path, name_end, flags)
            if at < 0:
                return at
        for mark in range(JOIN_KEY if flags >= MARKED else 0):
            if flags & (MARKED << mark):
                if opened or at - start > MAX_MARK + 2:
                    return BAD_MARK - mark
                absent = data[start] == 110 or (data[start] == QUOTE and at - start == 2)
                stack[MAX_DEPTH + mark, 0], stack[MAX_DEPTH + mark, 1] = start, start if absent else at


@step
def _copy_marks(data: Bytes, stack: Ints, counts: Ints, marks: Bytes) -> None:
    for mark in range(JOIN_KEY + 1):
        start, end = stack[MAX_DEPTH + mark % JOIN_KEY, 0], stack[MAX_DEPTH + mark % JOIN_KEY, 1]
        filled = counts[MARK_ENDS + mark]
        if mark == JOIN_KEY and end > start and data[start] == QUOTE:
            _, filled = read_string(data, start, pointer(marks[mark]), filled)
        else:
            if mark == JOIN_KEY and end - start > 2 and data[end - 2] == POINT and data[end - 1] == ZERO:
                end -= 2
            for position in range(start, end):
                marks[mark, filled] = data[position]
                filled += 1
        marks[mark, filled] = SEPARATOR
        counts[MARK_ENDS + mark] = filled + 1


@bare_kernel
def scan(
    data: Bytes, ends: Ints, first: int, root_flags: int, marks: Bytes, out: Ints,
    counts: Ints, paths: Ints, stack: Ints, text: Bytes, layout: Bytes, columns: Array, values: Floats,
) -> int:  # fmt: skip
    """Read records from number `first` on, and return how many. Record i ends with a NUL at ends[i].

    The rows of `out` get each record's fault, fingerprint and end in the cells.
    """
    # Numba takes loose arrays several times faster than a tuple of them.
    data, text, layout = pointer(data), pointer(text), pointer(layout)
    sheet = Sheet(counts, paths, stack, text, layout, pointer(columns), pointer(values))
    for record in range(first, len(ends)):
        if max(counts[PATHS], counts[COLUMNS]) >= NAMES_PER_PASS and record > first:
            return record - first
        cells, counts[FINGERPRINT] = counts[CELLS], 0
        for mark in range(JOIN_KEY):
            sheet.stack[MAX_DEPTH + mark, 1] = sheet.stack[MAX_DEPTH + mark, 0]
        after = _read_record(data, ends[record - 1] + 1 if record else 0, sheet, root_flags)
        fault = 0 if after == ends[record] else after if after < 0 else BAD_JSON
        if fault:
            counts[CELLS] = cells
        _copy_marks(data, sheet.stack, counts, marks)
        out[0, record - first], out[1, record - first] = fault, counts[FINGERPRINT]
        out[2, record - first + 1] = counts[CELLS]
    return len(ends) - first
