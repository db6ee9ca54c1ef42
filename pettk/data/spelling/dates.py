"""Dates and times, to and from days since 1970."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

EPOCH = datetime(1970, 1, 1)
_DAY = timedelta(days=1)
_DAY_ZERO = {"y": "1970", "m": "1", "d": "1", "gap": "", "z": "", "sign": ""}
_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTHS = {key: number for number, name in enumerate(_NAMES, 1) for key in (name, name[:3])} | {"sept": 9}
_CLOCK = r"(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d+))?)?(?: ?(?P<p>[AaPp])[Mm])?"
_ZONE = r"(?P<z>Z|UTC|GMT|(?:UTC|GMT)?(?P<sign>[+-])(?P<zH>\d\d?)(?::?(?P<zM>\d\d))?)"
_TIME = rf"(?:(?P<gap>[T ]|, ){_CLOCK}(?: ?{_ZONE})?)?"
# `a` and `b` are a day and a month whose order the text does not show.
_FORMS = [
    (re.compile(pattern + _TIME, re.ASCII), layout)
    for pattern, layout in (
        (r"(?P<y>\d{4})(?P<s>[-/.])(?P<m>\d\d?)(?P=s)(?P<d>\d\d?)", "{y}{s}%m{s}%d"),
        (r"(?P<a>\d\d?)(?P<s>[-/])(?P<b>\d\d?)(?P=s)(?P<y>\d{4}|\d\d)", "{a}{s}{b}{s}{y}"),
        (r"(?=\d\d\.\d\d|.*\.\d{4})(?P<a>\d\d?)(?P<s>\.)(?P<b>\d\d?)\.(?P<y>\d{4}|\d\d)", "{a}.{b}.{y}"),
        (r"(?P<d>\d\d?)(?P<s>[- /]?)(?P<n>[A-Za-z]{3,9})(?P=s)(?P<y>\d{4}|\d\d)", "%d{s}{n}{s}{y}"),
        (r"(?P<n>[A-Za-z]{3,9})\.? (?P<d>\d\d?)(?P<s>,? )(?P<y>\d{4})", "{n} %d{s}{y}"),
        (r"(?P<n>[A-Za-z]{3,9})(?P<s>[- ])(?P<y>\d{4})", "{n}{s}{y}"),
        (r"(?P<y>(?:19|20)\d\d)-(?P<m>\d\d)", "{y}-%m"),
        (r"(?P<m>\d\d)(?P<s>[-/.])(?P<y>(?:19|20)\d\d)", "%m{s}{y}"),
        (r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)", "{y}%m%d"),
        (r"(?P<y>\d\d)(?P<m>\d\d)(?P<d>\d\d)", "{y}%m%d"),
    )
] + [(re.compile(_CLOCK, re.ASCII), "")]


class Date(NamedTuple):
    days: float
    format: str


def is_clock(form: str) -> bool:
    """Whether it shows a time of day and no date."""
    return form.startswith(("%H", "%I"))


def read_date(word: str, order: str, first_year: int = 1969) -> Date | None:
    """`order` is "dmy" or "mdy". A time with a zone becomes UTC, and one with no date falls on day 0.

    A year of two digits is one of the hundred from `first_year`.
    """
    for pattern, layout in _FORMS:
        if match := pattern.fullmatch(word):
            try:
                return _date(_DAY_ZERO | match.groupdict(), layout, order, first_year)
            except (ValueError, KeyError, OverflowError):
                return None
    return None


def is_date(word: str) -> bool:
    return bool(read_date(word, "dmy") or read_date(word, "mdy"))


def _date(parts: dict[str, str], layout: str, order: str, first_year: int) -> Date:
    first, second = ("d", "m") if order == "dmy" else ("m", "d")
    if "a" in parts:
        parts[first], parts[second] = parts["a"], parts["b"]
    year, short = int(parts["y"]), len(parts["y"]) == 2
    month = _MONTHS[parts["n"].lower()] if "n" in parts else int(parts["m"])
    moment = datetime(first_year + (year - first_year) % 100 if short else year, month, int(parts["d"]))
    name = "%B" if len(parts.get("n", "")) > 4 else "%b"
    form = layout.format(y="%y" if short else "%Y", s=parts.get("s"), a=f"%{first}", b=f"%{second}", n=name)
    if parts["H"]:
        hour = int(parts["H"]) % 12 + 12 * (parts["p"] in "Pp") if parts["p"] else int(parts["H"])
        micro = int((parts["f"] or "0")[:6].ljust(6, "0"))
        moment = moment.replace(hour=hour, minute=int(parts["M"]), second=int(parts["S"] or 0), microsecond=micro)
        form += parts["gap"] + ("%I:%M" if parts["p"] else "%H:%M") + (":%S" if parts["S"] else "")
        form += (".%f" if micro else "") + (" %p" if parts["p"] else "")
        form += (" UTC" if parts["p"] else "Z") if parts["z"] else ""
        if parts["sign"]:
            offset = timedelta(hours=int(parts["zH"]), minutes=int(parts["zM"] or 0))
            moment -= offset if parts["sign"] == "+" else -offset
    return Date((moment - EPOCH) / _DAY, form)


def units_a_day(form: str) -> float:
    """How many of the smallest units that `form` shows make a day."""
    return 86400e6 if "%f" in form else 86400 if "%S" in form else 1440 if "%M" in form else 1


def to_moment(days: float, form: str) -> datetime:
    """To the precision that `form` shows, and within the years that every format can hold."""
    unit = 86400 / units_a_day(form)
    days = min(max(days, (datetime(1000, 1, 1) - EPOCH).days), (datetime(9999, 12, 31) - EPOCH).days)
    if is_clock(form):
        days = min(max(days, 0), 1 - unit / 86400)
    moment = EPOCH + timedelta(seconds=round(days * 86400 / unit) * unit)
    return moment.replace(day=1) if "%d" not in form and "%y" in form.lower() else moment


def write_date(days: float, form: str) -> str:
    return to_moment(days, form).strftime(form)
