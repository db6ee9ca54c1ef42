"""A private model as an ONNX file: the graph, and in its metadata what pettk needs to read rows for it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pettk.api import UNKNOWN, Column, Graph, Guarantee, Incompatible, Portable, Predictor, Table
from pettk_kernels.runtime import OnnxPredictor

_KEY = "pettk"
_PROBES = 200


@dataclass(frozen=True, kw_only=True)
class About:
    """The file's metadata. `columns` has a regression's target too, which is no input."""

    format: int
    pet: str
    guarantee: Guarantee
    columns: tuple[Column, ...]
    classes: tuple[str, ...]
    target: str
    reading: dict[str, Any]
    """The table options that say how cells are spelt."""

    def empty(self) -> Table:
        """A table of this shape with no row."""
        values, labels = np.empty((0, len(self.columns))), np.empty(0, dtype=np.int64)
        return Table(columns=self.columns, values=values, labels=labels, classes=self.classes, target=self.target)


def about_of(predictor: OnnxPredictor) -> About:
    from pydantic import TypeAdapter

    if _KEY not in (metadata := predictor.metadata()):
        raise ValueError("pettk did not write it")
    return TypeAdapter(About).validate_json(metadata[_KEY])


def to_onnx(predictor: Predictor, about: About) -> bytes:
    """The file's content, once ONNX Runtime has been seen to predict from it as `predictor` does."""
    from onnx import helper
    from pydantic import TypeAdapter

    if isinstance(predictor, OnnxPredictor):
        return predictor.content
    if not isinstance(predictor, Portable):
        raise Incompatible("it has no ONNX form")
    table = about.empty()
    graph = Graph(table.features.columns)
    found = predictor.onnx(graph)
    if table.task == "regression":
        model = graph.model({"prediction": (graph.op("Reshape", found, [-1]), np.float64, ())})
    else:
        label = graph.op("Gather", np.array(table.classes, dtype=object), graph.op("ArgMax", found, axis=1, keepdims=0))
        model = graph.model({"label": (label, object, ()), "probabilities": (found, np.float64, (len(table.classes),))})
    model.doc_string = " ".join([f"{about.pet}; guarantee: {about.guarantee.in_full}.", *about.guarantee.explained()])
    # Reading rows needs no bounds, so the file has only those that the graph itself uses.
    columns = tuple(replace(column, bounds=(0.0, 0.0), hierarchy=None, bands=None) for column in about.columns)
    stored = TypeAdapter(About).dump_json(replace(about, columns=columns), exclude_defaults=True)
    helper.set_model_props(model, {_KEY: stored.decode()})
    content: bytes = model.SerializeToString()
    _verify(OnnxPredictor(content), predictor, table)
    return content


def _verify(exported: OnnxPredictor, predictor: Predictor, table: Table) -> None:
    """On made-up rows, with missing cells and unknown categories. The tolerance allows for single precision."""
    rng = np.random.default_rng(0)
    cells = [
        rng.uniform(*column.bounds, _PROBES)
        if column.numeric
        else rng.integers(UNKNOWN, len(column.categories), _PROBES)
        for column in table.columns
    ]
    values = np.where(rng.random((_PROBES, len(cells))) < 0.1, np.nan, np.column_stack(cells))
    rows = table.with_rows(values, np.zeros(_PROBES, dtype=np.int64))
    expected = predictor(rows)
    try:
        found = exported(rows)
    except Exception as error:
        raise Incompatible(f"ONNX Runtime cannot run its graph ({' '.join(str(error).split())[:200]})") from error
    if found.shape != expected.shape or not np.allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max()):
        raise Incompatible("its ONNX form does not predict as it does")
