"""How a predictor writes itself as an ONNX graph, so that it can be used without pettk."""

import re
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Protocol, runtime_checkable

import numpy as np

from pettk.base import Column, Incompatible

_OPSETS = {"": 18, "ai.onnx.ml": 3}
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


class Graph:
    """An ONNX graph in the making. Values go by their names, and each input is named after its column."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._read: dict[str, str] = {}
        for column in columns:
            # A code for missing, such as -9, is NaN for everything that follows.
            for code in filter(_NUMBER.fullmatch, column.missing_codes * column.numeric):
                missing = self.op("Equal", column.name, float(code))
                self._read[column.name] = self.op("Where", missing, np.nan, column.name)

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator of opset 18, and return its output. An input that is not a name is a constant.

        Constants that are floats become doubles. Pass `domain="ai.onnx.ml"` for that domain's operators.
        """
        from onnx import helper, numpy_helper

        names = []
        for given in inputs:
            if isinstance(given, str):
                names.append(self._read.get(given, given))
                continue
            array = np.asarray(given)
            names.append(self._free(f"constant_{len(self._constants)}"))
            constant = array.astype(np.float64) if array.dtype.kind == "f" else array
            self._constants.append(numpy_helper.from_array(constant, names[-1]))
        output = self._free(f"{operator}_{len(self._nodes)}")
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def cast(self, value: str, dtype: Any) -> str:
        """`value` as this numpy type."""
        from onnx import helper

        return self.op("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def affine(self, value: str, weights: Any, bias: Any) -> str:
        """`value` @ `weights` + `bias`."""
        return self.op("Add", self.op("MatMul", value, weights), bias)

    def estimator(self, fitted: Any, features: str) -> str:
        """A scikit-learn estimator's probabilities, or its predictions, for rows x `n_features_in_` doubles."""
        from onnx import compose
        from skl2onnx import to_onnx

        sample = np.zeros((1, fitted.n_features_in_), dtype=np.float32)
        try:
            model = to_onnx(_with_single_cuts(fitted), sample, target_opset=_OPSETS)
        except Exception as error:
            raise Incompatible(f"skl2onnx cannot convert its {type(fitted).__name__}") from error
        part = compose.add_prefix_graph(model.graph, self._free(f"estimator_{len(self._nodes)}") + "/")
        self.cast(features, np.float32)
        self._nodes[-1].output[0] = part.input[0].name
        # A classifier ends in a ZipMap, which only turns the matrix of probabilities into dicts.
        self._nodes += [node for node in part.node if node.op_type != "ZipMap"]
        self._constants += part.initializer
        outputs = [node.input[0] for node in part.node if node.op_type == "ZipMap"] or [part.output[-1].name]
        return self.cast(outputs[0], np.float64)

    def model(self, outputs: dict[str, tuple[str, Any, tuple[int, ...]]]) -> Any:
        """The `onnx.ModelProto`. `outputs` gives, by name, each one's value, numpy type and shape for one row."""
        from onnx import helper

        def declared(name: str, dtype: Any, shape: tuple[int, ...] = ()) -> Any:
            kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            return helper.make_tensor_value_info(name, kind, ["rows", *shape])

        ends = [helper.make_node("Identity", [value], [self._free(name)]) for name, (value, *_) in outputs.items()]
        graph = helper.make_graph(
            [*self._nodes, *ends],
            "private model",
            [declared(column.name, np.float64 if column.numeric else object) for column in self._columns],
            [declared(self._free(name), dtype, shape) for name, (_, dtype, shape) in outputs.items()],
            self._constants,
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        return helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="pettk")

    def _free(self, name: str) -> str:
        """The name, with underscores after it while a column has it."""
        while any(column.name == name for column in self._columns):
            name += "_"
        return name


def _with_single_cuts(fitted: Any) -> Any:
    """skl2onnx rounds histogram boosting's cuts to the nearest single, which moves a value on a cut to its other side.

    They are rounded down here instead. scikit-learn has no public name for them.
    """
    if not hasattr(fitted, "_predictors"):
        return fitted
    fitted = deepcopy(fitted)
    for cuts in (tree.nodes["num_threshold"] for step in fitted._predictors for tree in step):
        nearest = cuts.astype(np.float32)
        cuts[:] = np.where(nearest > cuts, np.nextafter(nearest, -np.inf), nearest)
    return fitted


@runtime_checkable
class Portable(Protocol):
    """A predictor that can be saved as ONNX. A model whose predictors are says so with `portable = True`."""

    def onnx(self, graph: Graph) -> str:
        """Add its outputs to `graph` as doubles, starting from `Encoder.onnx`. Raise `Incompatible` if it cannot."""
