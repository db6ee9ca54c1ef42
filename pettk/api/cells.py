"""For a plugin that answers `pettk_reader`, `pettk_frame` or `pettk_database`: raw cells, and how they are spelt."""

from pettk.data.linked import Parts
from pettk.data.options import TableOptions
from pettk.data.quorum import CLEAR, MANY
from pettk.data.raw import NESTED, Cells, Numbers, Raw, Words, number_text
from pettk.data.reader import Feature, Reader, Style, Target, bin_codes
from pettk.data.recognition import recognizers
from pettk.data.schema import Declaration
from pettk.data.spelling.categories import as_number, coder, codes_of, merged, typed_categories
from pettk.data.spelling.dates import is_clock, is_date, read_date, to_moment, units_a_day, write_date
from pettk.data.spelling.missing import ALWAYS_MISSING, DOUBTFUL_MISSING, OBVIOUS_MISSING
from pettk.data.spelling.numbers import SHOWS_POINT, read_number, read_plain

__all__ = [
    "ALWAYS_MISSING",
    "CLEAR",
    "DOUBTFUL_MISSING",
    "MANY",
    "NESTED",
    "OBVIOUS_MISSING",
    "SHOWS_POINT",
    "Cells",
    "Declaration",
    "Feature",
    "Numbers",
    "Parts",
    "Raw",
    "Reader",
    "Style",
    "TableOptions",
    "Target",
    "Words",
    "as_number",
    "bin_codes",
    "coder",
    "codes_of",
    "is_clock",
    "is_date",
    "merged",
    "number_text",
    "read_date",
    "read_number",
    "read_plain",
    "recognizers",
    "to_moment",
    "typed_categories",
    "units_a_day",
    "write_date",
]
