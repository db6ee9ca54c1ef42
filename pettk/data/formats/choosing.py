"""Which installed format a file is in."""

from pathlib import Path

from pettk.base import Format, InputError
from pettk.components.registry import registry

_UNREAD = {
    ".xlsb": "a binary Excel workbook; save it as .xlsx",
    ".ods": "an OpenDocument spreadsheet; save it as .xlsx",
    **dict.fromkeys((".zip", ".bz2", ".xz", ".zst", ".7z", ".tar"), "an archive; unpack it first"),
    **dict.fromkeys(
        (".rds", ".rdata", ".feather", ".pkl", ".db", ".sqlite", ".pdf"),
        "in a format that pettk does not read; export it as CSV or Parquet, or pass a DataFrame",
    ),
}


def reader_for(path: Path, start: bytes) -> Format:
    """The format that the name claims, unless the file's first bytes show it to be another."""
    formats = registry().components(Format.kind)
    name = path.name.lower().removesuffix(".gz")
    named = _claiming(name, "suffixes")
    if named is None and (unread := _UNREAD.get(Path(name).suffix)):
        raise InputError(f"{path.name} is {unread}")
    if named and not named.default and start.startswith(named.signatures or b""):
        return named()
    signed = next((one for one in formats if start.startswith(one.signatures)), named)
    return signed() if signed else default_format()


def default_format() -> Format:
    for one in registry().components(Format.kind):
        if one.default:
            return one()
    raise InputError("no installed plugin reads plain tables; reinstall pettk")


def writer_for(path: Path) -> Format:
    if chosen := _claiming(path.name.lower(), "writes"):
        return chosen()
    suffixes = ", ".join(suffix for one in registry().components(Format.kind) for suffix in one.writes)
    raise InputError(f"cannot tell what format {path.name} should have; end it in {suffixes}")


def _claiming(name: str, listed_in: str) -> type[Format] | None:
    """The format that lists the longest ending of `name`."""
    claims = {
        entry.component: max((len(end) for end in getattr(entry.component, listed_in) if name.endswith(end)), default=0)
        for entry in registry().entries(Format.kind)
    }
    best = [one for one, length in claims.items() if length == max(claims.values()) > 0]
    if len(best) > 1:
        rivals = " and ".join(f"{one.name!r} of {registry().find(one.kind, one.name).package!r}" for one in best)
        raise InputError(f"the formats {rivals} both claim {name}; uninstall one of them")
    return best[0] if best else None
