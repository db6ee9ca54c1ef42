"""Stata's .dta files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pettk.api import Source
from pettk_plugins.formats.statistical import Writable

if TYPE_CHECKING:
    import pandas as pd


class Stata(Writable):
    """Stata's data files, with value labels, missing codes and dates."""

    name = "stata"
    title = "Stata"
    suffixes = writes = (".dta",)
    signatures = (b"<stata_dta>",)
    units = (("%-?t?d.*", "D"), ("%-?t[cC].*", "ms"), ("%-?tm.*", "M"), ("%-?tq.*", "3M"), ("%-?th.*", "6M"))
    clock = ("%-?t[cC][HhMmSsAaPp:._]*[Hh]:M[HhMmSsAaPp:._]*", "ms")
    reserved = r"byte|double|float|if|in|int|long|str\d+|strL|using|with"
    longest_name, longest_label, longest_value_label, longest_string = 32, 80, 32_000, 2044

    def load(self, source: Source, **settings: Any) -> tuple[Any, Any]:
        import pyreadstat

        return pyreadstat.read_dta(source.stream, **settings)

    def save(self, frame: "pd.DataFrame", path: str, decimals: dict[str, int], **settings: Any) -> bool:
        import pyreadstat

        # Stata 14 is the first that holds Unicode.
        pyreadstat.write_dta(frame, path, version=14, **settings)
        return Path(path).read_bytes().endswith(b"</stata_dta>")
