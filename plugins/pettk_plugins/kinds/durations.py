"""Durations, to and from seconds."""

import math
import re

CLOCK, MINUTES, DAYS = "%H:%M:%S", "%H:%M", "%d days %H:%M:%S"
_DURATION = re.compile(r"(?:(-?\d{1,6}) days?,? \+?|(-))?(\d{1,7}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?", re.ASCII)


def read_duration(word: str) -> tuple[float, str]:
    """The seconds in 27:46:40, 27:46 or 1 days 03:46:40, or NaN; and which of these forms it has."""
    if not (match := _DURATION.fullmatch(word)):
        return math.nan, ""
    days, minus, hours, minutes, seconds = match.groups()
    total = int(days or 0) * 86400 + int(hours) * 3600 + int(minutes) * 60 + float(seconds or 0)
    return round(-total if minus else total, 9), DAYS if days else CLOCK if seconds else MINUTES


def write_duration(seconds: float, form: str) -> str:
    """With its seconds even in `MINUTES`, if it has any."""
    micro = round(seconds * 1e6)
    days, micro = divmod(micro, 86400 * 10**6) if form == DAYS else (0, micro)
    minutes, rest = divmod(abs(micro), 60 * 10**6)
    text = f"{minutes // 60:02}:{minutes % 60:02}"
    if rest or form != MINUTES:
        text += f":{rest // 10**6:02}" + f".{rest % 10**6:06}".rstrip("0").rstrip(".")
    return f"{days} days {'+' * (days < 0)}{text}" if form == DAYS else "-" * (micro < 0) + text
