"""A study's findings as text: a CSV for each table, and a page with the claims, the figures and the tables."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import asdict

from pettk.api import Estimate, Findings, Row


def texts(findings: Findings, title: str) -> dict[str, str]:
    return {"study.md": _page(findings, title), **{f"{name}.csv": _csv(rows) for name, rows in findings.tables.items()}}


def _csv(rows: Sequence[Row]) -> str:
    """An estimate takes three columns. Text that a spreadsheet would run as a formula gets a leading quote."""
    flat = []
    for row in rows:
        line: dict[str, object] = {}
        for heading, value in row.items():
            if isinstance(value, Estimate):
                line |= {heading: value.value, f"{heading} low": value.low, f"{heading} high": value.high}
            else:
                line[heading] = re.sub(r"^(?=[=+\-@\t\r])", "'", value) if isinstance(value, str) else value
        flat.append(line)
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for line in flat for key in line)), lineterminator="\n")
    writer.writeheader()
    writer.writerows(flat)
    return text.getvalue()


def _page(findings: Findings, title: str) -> str:
    blocks = [f"# {_shown(title)}", "\n".join(f"- {_shown(note)}" for note in findings.notes)]
    blocks += ["## Claims", "Brackets hold 95% intervals.", _markdown([asdict(claim) for claim in findings.claims])]
    blocks += [f"## {name}\n\n![{name}]({name}.png)" for name in findings.figures]
    blocks += [f"## {name}\n\n{_markdown(rows)}" for name, rows in findings.tables.items()]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _markdown(rows: Sequence[Row]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [map(_shown, headings), ["---"] * len(headings)]
    lines += [[_shown(row.get(heading)) for heading in headings] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def _shown(value: str | float | Estimate | None) -> str:
    if isinstance(value, Estimate):
        return f"{value.value:z.3f} [{value.low:z.3f}, {value.high:z.3f}]"
    if isinstance(value, str):
        return re.sub(r"([|<\\]|(?<=\])\()", r"\\\1", " ".join(value.split()))
    return "" if value is None else f"{value:.4g}"
