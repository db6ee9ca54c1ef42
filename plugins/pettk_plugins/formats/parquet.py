"""Apache Parquet."""

from typing import TYPE_CHECKING

from pettk.api import Destination, Format, Source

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
        return frame

    def write(self, frame: "pd.DataFrame", destination: Destination) -> None:
        import pyarrow as pa

        # Arrow gives a column of objects no type at all if every cell is missing.
        schema = pa.Schema.from_pandas(frame, preserve_index=False)
        for j, (name, cells) in enumerate(frame.items()):
            if cells.dtype == object:
                times = name in destination.columns and destination.columns[name].date_format
                schema = schema.set(j, pa.field(name, pa.time64("us") if times else pa.string()))
        frame.to_parquet(destination.path, index=False, schema=schema)
