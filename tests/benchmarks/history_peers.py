"""One peer's release of a long table, for measure_histories.py. It imports nothing of pettk.

Usage: python history_peers.py hma|par|mostly TRAIN.csv OUT.csv SECONDS. It prints the CPU seconds to fit and sample,
and is killed once those pass SECONDS. Each peer has its default settings.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

KEY, TIME = "customer_id", "date"
COLUMNS = {
    KEY: {"sdtype": "id"},
    TIME: {"sdtype": "datetime"},
    "number_of_cds": {"sdtype": "numerical"},
    "dollar_value": {"sdtype": "numerical"},
}


def hma():
    from sdv.metadata import Metadata
    from sdv.multi_table import HMASynthesizer

    def run(rows, people):
        tables = {"people": {"primary_key": KEY, "columns": {KEY: {"sdtype": "id"}}}, "rows": {"columns": COLUMNS}}
        link = {"parent_table_name": "people", "child_table_name": "rows"}
        link |= {"parent_primary_key": KEY, "child_foreign_key": KEY}
        model = HMASynthesizer(Metadata.load_from_dict({"tables": tables, "relationships": [link]}), verbose=False)
        model.fit({"people": people, "rows": rows})
        return model.sample(len(people), "people")["rows"]

    return run


def par():
    from sdv.metadata import Metadata
    from sdv.sequential import PARSynthesizer

    def run(rows, people):
        table = {"columns": COLUMNS, "sequence_key": KEY, "sequence_index": TIME}
        model = PARSynthesizer(Metadata.load_from_dict({"tables": {"rows": table}}))
        model.fit({"rows": rows})
        return model.sample_sequences(len(people))["rows"]

    return run


def mostly():
    from mostlyai import engine

    def run(rows, people):
        with tempfile.TemporaryDirectory() as folder:
            keys = {"ctx_primary_key": KEY, "tgt_context_key": KEY}
            engine.split(workspace_dir=folder, tgt_data=rows, ctx_data=people, model_type="TABULAR", **keys)
            for step in (engine.analyze, engine.encode, engine.train):
                step(workspace_dir=folder)
            engine.generate(workspace_dir=folder, ctx_data=people)
            return pd.read_parquet(Path(folder) / "SyntheticData")

    return run


if __name__ == "__main__":
    name, train, out, limit = sys.argv[1:]
    run = {"hma": hma, "par": par, "mostly": mostly}[name]()
    rows = pd.read_csv(train, parse_dates=[TIME]).sort_values([KEY, TIME], kind="stable")
    start = time.process_time()
    resource.setrlimit(resource.RLIMIT_CPU, (int(start + float(limit)) + 1,) * 2)
    made = run(rows, rows[[KEY]].drop_duplicates())
    print(time.process_time() - start)
    made.to_csv(out, index=False, date_format="%Y-%m-%d")
