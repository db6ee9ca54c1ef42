"""File formats, one module each, and the finding of a table among the rows of a sheet."""

from pettk.api import Format, hookimpl
from pettk_plugins.formats.arff import Arff
from pettk_plugins.formats.delimited import Delimited
from pettk_plugins.formats.excel import Excel
from pettk_plugins.formats.jsonl import JsonLines
from pettk_plugins.formats.parquet import Parquet
from pettk_plugins.formats.sas import Sas
from pettk_plugins.formats.spss import Spss
from pettk_plugins.formats.stata import Stata


@hookimpl
def pettk_formats() -> list[type[Format]]:
    return [Delimited, Excel, Parquet, JsonLines, Arff, Stata, Spss, Sas]
