"""SPSS's .sav files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pettk.api import Source
from pettk_plugins.formats.statistical import Writable

if TYPE_CHECKING:
    from pettk_plugins.formats.variables import Variable


class Spss(Writable):
    """SPSS's data files, with value labels, user-defined missing values and dates."""

    name = "spss"
    title = "SPSS"
    suffixes = writes = (".sav", ".zsav")
    signatures = (b"$FL2", b"$FL3")
    epoch = "1582-10-14"
    units = ((r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*", "s"),)
    clock = (r"[DM]?TIME[\d.]*", "s")
    shown: ClassVar = {"day": "DATE11", "moment": "DATETIME20", "time": "TIME8"}
    labels_text = True
    reserved = "(?i)all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with"
    longest_name, longest_label, longest_value_label, longest_string = 64, 255, 120, 32_767

    def load(self, source: Source, **settings: Any) -> tuple[Any, Any]:
        import pyreadstat

        return pyreadstat.read_sav(source.stream, user_missing=True, **settings)

    def missing_code(self, variable: "Variable", stored: Any, declared: bool) -> Any:
        if not isinstance(stored, str):
            return stored
        # Below every value, so that the codes make one range.
        numbers = [code for code in (*variable.cells.dropna().unique(), *variable.missing) if not isinstance(code, str)]
        return float(min(min(numbers, default=0) // 1 - 1, -97))

    def save(self, variables: dict[str, "Variable"], path: Path, file_label: str) -> None:
        import pandas as pd
        import pyreadstat

        cells = {
            name: one.cells.fillna("") if one.text else one.cells.astype("float64") for name, one in variables.items()
        }
        frame = pd.DataFrame(cells)
        try:
            pyreadstat.write_sav(
                frame,
                str(path),
                compress=path.name.lower().endswith(".zsav"),
                file_label=file_label,
                column_labels={name: one.said.label for name, one in variables.items() if one.said.label},
                variable_value_labels={name: one.labels for name, one in variables.items() if one.labels},
                variable_format={name: _shown(one) for name, one in variables.items() if not one.text},
                variable_measure={name: measure for name, one in variables.items() if (measure := _measure(one))},
                variable_display_width={name: one.own["width"] for name, one in variables.items() if one.own},
                missing_ranges={name: spans for name, one in variables.items() if (spans := _missing(one))},
            )
            # pyreadstat notices a write that is cut short, but not one that fails.
            rows = len(pyreadstat.read_sav(path, usecols=[frame.columns[-1]], disable_datetime_conversion=True)[0])
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise OSError(f"{error}; the disk may be full") from None
        if rows != len(frame):
            raise OSError("the file was cut short; the disk may be full")


def _shown(variable: "Variable") -> str:
    places = 4 if variable.decimals is None else variable.decimals
    return variable.shown or variable.own.get("shown") or f"F{12 + places}.{places}"


def _measure(variable: "Variable") -> str | None:
    if variable.own:
        return None if variable.own["measure"] == "unknown" else variable.own["measure"]
    return "ordinal" if variable.said.ordered else "nominal" if variable.categorical or variable.text else "scale"


def _missing(variable: "Variable") -> list[Any]:
    """The source's values and ranges. SPSS takes three values, or one range and one value."""
    if variable.own:
        return [span["lo"] if span["lo"] == span["hi"] else span for span in variable.own["missing"]]
    codes = sorted(variable.missing)
    if len(codes) <= 3 or variable.text:
        return codes[:3]
    values = variable.cells[~variable.cells.isin(codes)].astype("float64")
    for run, other in ((codes[:-1], codes[-1]), (codes[1:], codes[0])):
        if not values.between(run[0], run[-1]).any():
            return [{"lo": run[0], "hi": run[-1]}, other]
    return codes[:3]
