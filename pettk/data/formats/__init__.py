"""The built-in formats, one module each, and the modules that turn what any format reads into columns of raw cells."""

from pettk.base import Format
from pettk.data.formats.arff import Arff
from pettk.data.formats.delimited import Delimited
from pettk.data.formats.excel import Excel
from pettk.data.formats.jsonl import JsonLines
from pettk.data.formats.parquet import Parquet
from pettk.data.formats.sas import Sas
from pettk.data.formats.spss import Spss
from pettk.data.formats.stata import Stata
from pettk.hookspecs import hookimpl


@hookimpl
def pettk_formats() -> list[type[Format]]:
    return [Delimited, Excel, Parquet, JsonLines, Arff, Stata, Spss, Sas]
