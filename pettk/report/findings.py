"""A study's findings as files: claims.json, a PNG for each figure, a CSV for each table, and a page with them all."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from pettk.base import Claim, Estimate, Findings, InputError, Row
from pettk.base.files import replacing


def write_findings(findings: Findings, folder: Path, *, title: str) -> None:
    texts = {
        "claims.json": claims_json(findings.claims),
        "study.md": _page(findings, title),
        **{f"{name}.csv": _csv(rows) for name, rows in findings.tables.items()},
    }
    try:
        for name, text in texts.items():
            with replacing(folder / name) as partial:
                partial.write_text(text, encoding="utf-8")
        for name, figure in findings.figures.items():
            with replacing(folder / f"{name}.png") as partial:
                figure.savefig(partial)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}; name another folder in --out") from None


def claims_json(claims: Sequence[Claim]) -> str:
    return json.dumps([asdict(claim) for claim in claims], indent=1) + "\n"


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
