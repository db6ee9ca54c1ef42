"""SAS's data sets and transport files."""

from typing import Any

from pettk.api import Source
from pettk_plugins.formats.statistical import Statistical

_TRANSPORT = b"HEADER RECORD*******LIB"
_DATES = "DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|([BE]|IS)8601DA|JULIAN|MONYY|YYMON"
_DATES_IN_WORDS = "NLDATE|(WEEK|WORD)DAT[EX]"
_MOMENTS = "DATETIME|DATEAMPM|DTDATE|MDYAMPM|NLDATM|([BE]|IS)8601D[NTXZ]"


class Sas(Statistical):
    """SAS's data sets and transport files. Value labels come from a catalog that lies beside the file."""

    name = "sas"
    suffixes = (".sas7bdat", ".xpt")
    signatures = (_TRANSPORT, bytes(12) + b"\xc2\xea\x81\x60")
    units = ((rf"(?i)({_DATES}|{_DATES_IN_WORDS})[\d.]*", "D"), (rf"(?i)({_MOMENTS})[\d.]*", "s"))
    clock = (r"(?i)(TIME|TIMEAMPM|TOD|HHMM|MMSS|([BE]|IS)8601TM)[\d.]*", "s")

    def load(self, source: Source, **settings: Any) -> tuple[Any, Any]:
        import pyreadstat

        transport = source.stream.read(len(_TRANSPORT)) == _TRANSPORT
        source.stream.seek(0)
        frame, about = (pyreadstat.read_xport if transport else pyreadstat.read_sas7bdat)(source.stream, **settings)
        own = source.path.with_name(f"{source.name.removesuffix('.gz').rpartition('.')[0]}.sas7bcat")
        if catalog := next((path for path in (own, own.with_name("formats.sas7bcat")) if path.is_file()), None):
            try:
                labels = pyreadstat.read_sas7bcat(catalog, encoding=settings["encoding"])[1].value_labels
            except (pyreadstat.ReadstatError, UnicodeError):
                source.warn(f"{catalog.name} cannot be read, so {source.name} was read without value labels")
            else:
                about.variable_value_labels = {
                    name: labels.get(key.rstrip("0123456789."), {}) for name, key in about.variable_to_label.items()
                }
        return frame, about
