"""SPSS's .sav files."""

from typing import TYPE_CHECKING, Any

from pettk.api import Source
from pettk_plugins.formats.statistical import Writable

if TYPE_CHECKING:
    import pandas as pd


class Spss(Writable):
    """SPSS's data files, with value labels, user-defined missing values and dates."""

    name = "spss"
    title = "SPSS"
    suffixes = writes = (".sav", ".zsav")
    signatures = (b"$FL2", b"$FL3")
    epoch = "1582-10-14"
    units = ((r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*", "s"),)
    clock = (r"[DM]?TIME[\d.]*", "s")
    reserved = "(?i)all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with"
    longest_name, longest_label, longest_value_label, longest_string = 64, 255, 120, 32_767

    def load(self, source: Source, **settings: Any) -> tuple[Any, Any]:
        import pyreadstat

        return pyreadstat.read_sav(source.stream, **settings)

    def save(self, frame: "pd.DataFrame", path: str, decimals: dict[str, int], **settings: Any) -> bool:
        import pyreadstat

        pyreadstat.write_sav(
            frame,
            path,
            compress=path.lower().endswith(".zsav"),
            variable_format={name: f"F{12 + places}.{places}" for name, places in decimals.items()},
            variable_measure=dict.fromkeys(settings["variable_value_labels"], "nominal"),
            **settings,
        )
        return len(pyreadstat.read_sav(path, usecols=[frame.columns[-1]], disable_datetime_conversion=True)[0]) == len(
            frame
        )
