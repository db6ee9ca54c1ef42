"""An ONNX file as a predictor. Pickles name this class."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from pettk.base import Floats, Table


@dataclass(frozen=True, eq=False)
class OnnxPredictor:
    """Predicts by running the file in ONNX Runtime."""

    content: bytes

    def __call__(self, rows: Table) -> Floats:
        features, inputs = rows.features, {}
        for column, values in zip(features.columns, features.values.T, strict=True):
            if column.numeric:
                inputs[column.name] = np.ascontiguousarray(values, dtype=np.float64)
            else:
                # The last word, where UNKNOWN lands as an index, is longer than any category.
                words = np.array([*column.categories, "", "?" + max(column.categories, key=len, default="")], object)
                inputs[column.name] = words[np.nan_to_num(values, nan=len(column.categories)).astype(np.int64)]
        return _session(self.content).run(None, inputs)[-1].reshape(len(rows), -1)

    def stored_parts(self) -> dict[str, Any]:
        """The file's constants, and the attributes of its operators."""
        import onnx

        graph = onnx.load_from_string(self.content).graph
        parts: dict[str, Any] = {one.name: onnx.numpy_helper.to_array(one) for one in graph.initializer}
        for node in graph.node:
            for one in node.attribute:
                parts[f"{node.output[0]}.{one.name}"] = np.array(one.floats or [*map(bytes.decode, one.strings)])
        return parts

    def metadata(self) -> dict[str, str]:
        return dict(_session(self.content).get_modelmeta().custom_metadata_map)


@lru_cache(maxsize=2)
def _session(content: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
