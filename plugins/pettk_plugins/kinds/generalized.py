"""Generalised cells as text: `[30, 39]`, `>=60`, `{a, b}`, `*`, and the ways in which other tools write them."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pettk.api import UNKNOWN, Bools, Column
from pettk.api.cells import ALWAYS_MISSING, as_number, coder, is_date, read_number
from pettk_plugins.kinds.durations import read_duration

ANY = "*"
OR_MISSING = " or missing"

_UNBOUNDED = {"", "*", "inf", "-inf", "+inf", "infinity", "-infinity", "∞", "-∞", "+∞"}
_BETWEEN = (";", ", ", "..", " to ", " - ", "\u2013", "~", "-", ",")
_CHAIN = re.compile(r"([^<≤]+?) ?(<=|<|≤) ?[A-Za-z_][\w-]* ?(<=|<|≤) ?(.+)")
_ONE_SIDED = re.compile(r"(<=|>=|<|>|≤|≥) ?(.+)")
_MEMBER = re.compile(r"""\s*("(?:[^"\\]|\\.)*"|'[^']*'(?=\s*(?:[,;|]|$))|[^,;|]+)\s*[,;|]?""")


def write_interval(low: float, high: float, missing: bool, write: Callable[[float], str], comma: bool) -> str:
    """With a decimal `comma`, a semicolon stands between the ends."""
    if math.isnan(low):
        return ""
    if math.isinf(low) and math.isinf(high):
        return ANY
    if low == high:
        text = write(low)
    elif math.isinf(low) or math.isinf(high):
        text = f"<={write(high)}" if math.isinf(low) else f">={write(low)}"
    else:
        ends = write(low), write(high)
        text = f"[{ends[0]}{';' if comma or ',' in ends[0] else ','} {ends[1]}]"
    return text + OR_MISSING * missing


def write_set(column: Column, holds: Bools, missing: bool, groups: dict[str, Bools]) -> str:
    members = [column.categories[code] for code in np.flatnonzero(holds)]
    if len(members) < 2 and not (members and missing):
        return "".join(members)
    if holds.all() and (missing or not column.nullable) and ANY not in column.categories:
        return ANY
    name = next((name for name, group in groups.items() if np.array_equal(group, holds)), None)
    quoted = (
        json.dumps(member, ensure_ascii=False) if re.search(r"""[,;|{}"']""", member) else member for member in members
    )
    return (name if name and len(members) > 1 else "{" + ", ".join(quoted) + "}") + OR_MISSING * missing


def named_groups(column: Column) -> dict[str, Bools]:
    """The groups of the column's hierarchy whose names could stand for nothing else."""
    paths = [(column.hierarchy or {}).get(category, ()) for category in column.categories]
    names = dict.fromkeys(name for path in paths for name in path if name not in (ANY, *column.categories))
    return {name: np.array([name in path for path in paths]) for name in names}


@dataclass(frozen=True)
class Span:
    """An interval whose ends are still text; "" is no end."""

    low: str
    high: str
    low_open: bool = False
    high_open: bool = False
    missing: bool = False


def split_interval(word: str, dated: bool = False) -> Span | None:
    """None if `word` is no generalisation of a number, or of a date."""
    if not word.strip(ANY):
        return Span("", "", missing=True) if word else None
    missing = word.endswith(OR_MISSING)
    word = word.removesuffix(OR_MISSING)
    for low, high, low_open, high_open in _readings(word, dated) if len(word) < 200 else ():
        low, high = ("" if end.strip().lower() in _UNBOUNDED else end.strip() for end in (low, high))
        if all(not end or _is_end(end, dated) for end in (low, high)):
            return Span(low, high, low_open, high_open, missing)
    return Span(word, word, missing=True) if missing else None


def _readings(word: str, dated: bool) -> Iterator[tuple[str, str, bool, bool]]:
    if len(word) > 2 and word[0] in "[(]" and word[-1] in "])[":
        for low, high in (*_halves(word[1:-1], _BETWEEN), (word[1:-1], word[1:-1])):
            yield low, high, word[0] != "[", word[-1] != "]"
    elif word.startswith("{") and word.endswith("}"):
        members = _members(word[1:-1])
        if members and not any(math.isnan(as_number(member)) for member in members):
            yield min(members, key=as_number), max(members, key=as_number), False, False
    elif match := _CHAIN.fullmatch(word):
        yield match[1], match[4], match[2] == "<", match[3] == "<"
    elif match := _ONE_SIDED.fullmatch(word):
        strict = match[1] in ("<", ">")
        yield ("", match[2], False, strict) if match[1][0] in "<≤" else (match[2], "", strict, False)
    elif word.endswith("+"):
        yield word[:-1], "", False, False
    elif dated and re.fullmatch(r"\d{4}", word):
        yield f"{word}-01-01", f"{int(word) + 1}-01-01", False, True
    elif re.fullmatch(r"\d+[*xX]+", word):
        yield re.sub(r"\D", "0", word), re.sub(r"\D", "9", word), False, False
    elif not _is_end(word, dated):
        for low, high in _halves(word, _BETWEEN[2:-1]):
            if low.strip() and high.strip():
                yield low, high, False, False


def _halves(text: str, separators: Sequence[str]) -> Iterator[tuple[str, str]]:
    for separator in separators:
        for match in re.finditer(re.escape(separator), text):
            if match.start():
                yield text[: match.start()], text[match.end() :]


def _is_end(text: str, dated: bool) -> bool:
    if dated:
        return is_date(text)
    return any(not math.isnan(read_number(text, mark)[0]) for mark in ".,") or bool(read_duration(text)[1])


def _members(text: str) -> list[str]:
    members = []
    for match in _MEMBER.finditer(text):
        member = match[1].strip()
        if len(member) > 1 and member[0] == member[-1] and member[0] in "\"'":
            member = re.sub(r"\\(.)", lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), member[1:-1])
        members.append(member)
    return members


def set_reader(column: Column) -> Callable[[str], tuple[Bools, bool] | None]:
    """From a word to the categories that it stands for and whether it may be missing; None if it names none."""
    code, groups, size = coder(column.categories), named_groups(column), len(column.categories)
    values = np.array([float(c) if c.isdecimal() else as_number(c) for c in column.categories])

    def listed(members: list[str]) -> tuple[Bools, bool] | None:
        codes = [code(member) for member in members]
        absent = [
            c == UNKNOWN and m.lower() in (*ALWAYS_MISSING, "missing") for c, m in zip(codes, members, strict=True)
        ]
        known = [int(c) for c in codes if c >= 0]
        return (np.isin(np.arange(size), known), any(absent)) if len(known) + sum(absent) == len(codes) > 0 else None

    def read(word: str) -> tuple[Bools, bool] | None:
        if code(word) != UNKNOWN:
            return np.arange(size) == code(word), not word
        if not word.strip(ANY):
            return np.ones(size, dtype=bool), True
        if word.endswith(OR_MISSING):
            found = read(word.removesuffix(OR_MISSING))
            return found and (found[0], True)
        if word in groups:
            return groups[word], False
        inner = word[1:-1] if word[0] in "{[(" and word[-1] in "}])" else word
        span = None if word[0] == "{" else split_interval(word)
        if word.endswith(ANY):
            holds = np.array([category.startswith(word.rstrip(ANY)) for category in column.categories], dtype=bool)
        elif span and not np.isnan(values).all():
            low, high = read_number(span.low or "-1e300", ".")[0], read_number(span.high or "1e300", ".")[0]
            holds = (values > low if span.low_open else values >= low) & (
                values < high if span.high_open else values <= high
            )
        else:
            return listed(_members(inner)) or listed(inner.split("~")) or listed(inner.split(" or "))
        return (holds, False) if holds.any() else None

    return read
