"""Apache Parquet."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pettk.api import Description, Destination, Format, Source

if TYPE_CHECKING:
    import pandas as pd


class Parquet(Format):
    """Apache Parquet."""

    name = "parquet"
    suffixes = (".parquet", ".pq")
    signatures = (b"PAR1",)
    writes = (".parquet",)

    def read(self, source: Source) -> "pd.DataFrame":
        import pyarrow.parquet

        file = pyarrow.parquet.ParquetFile(source.stream)
        about = file.metadata
        unpacked = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        source.check_size(rows=about.num_rows, columns=about.num_columns, unpacked=unpacked)
        frame = file.read(use_threads=False).to_pandas(split_blocks=True, self_destruct=True, use_threads=False)
        if named := [level for level in frame.index.names if level is not None and level not in frame.columns]:
            frame = frame.reset_index(named)
        frame.index = range(len(frame))
        frame.attrs = {
            Description: {one.name: _described(one, frame.dtypes.get(one.name)) for one in file.schema_arrow}
        }
        return frame

    def write(self, frame: "pd.DataFrame", destination: Destination) -> None:
        import pandas as pd
        import pyarrow as pa
        import pyarrow.parquet

        mixed = [name for name, cells in frame.items() if pd.api.types.infer_dtype(cells).startswith("mixed")]
        if mixed and destination.text:
            frame = frame.copy()
            frame[mixed] = destination.text()[mixed]
        table = pa.Table.from_pandas(frame, preserve_index=False)
        for j, name in enumerate(table.column_names):
            cells, column = table.column(j), destination.columns.get(name)
            said = destination.descriptions.get(name, Description())
            # Arrow gives a column of objects no type at all if every cell is missing.
            if cells.type == pa.null():
                dated = pa.date32() if said.dtype == "date" else pa.time64("us")
                cells = cells.cast(dated if column and column.date_format and said.dtype != "text" else pa.string())
            if column and (own := said.native.get(self.name)):
                with suppress(pa.ArrowException):
                    cells = cells.cast(pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(own))).types[0])
            notes = {key: text for key, text in (("label", said.label), ("unit", said.unit)) if text}
            table = table.set_column(j, pa.field(name, cells.type, metadata=notes or None), cells)
        pyarrow.parquet.write_table(table, destination.path)


def _described(field: Any, dtype: Any) -> Description:
    import pyarrow as pa

    label, unit = ((field.metadata or {}).get(key, b"").decode(errors="replace") for key in (b"label", b"unit"))
    own = pa.schema([("", field.type)]).serialize().to_pybytes().hex()
    # One missing cell makes pandas read whole numbers as floats, and must not change the copy's type.
    whole = str(field.type) if pa.types.is_integer(field.type) and getattr(dtype, "kind", "") == "f" else None
    return Description(label=label, dtype=whole, unit=unit or None, native={Parquet.name: own})
