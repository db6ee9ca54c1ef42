"""Trained networks as predictors. They hold the parameters and the encoder, and no row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pettk.api import Encoder, Floats, Graph, Incompatible, Table, TargetScale

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Affine:
    weights: Floats
    bias: Floats


@dataclass(frozen=True, eq=False)
class Network:
    """Encoded rows to logits, in numpy alone."""

    dense: tuple[Affine, ...]
    norms: tuple[Affine, ...]
    """Unit by unit, after each hidden layer. BatchNorm's running statistics are folded in."""
    layer_norm_epsilon: float | None

    def __call__(self, flow: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            for depth, layer in enumerate(self.dense[:-1]):
                flow = np.maximum(flow @ layer.weights + layer.bias, 0)
                if self.layer_norm_epsilon is not None:
                    flow -= flow.mean(axis=1, keepdims=True)
                    flow /= np.sqrt(flow.var(axis=1, keepdims=True) + self.layer_norm_epsilon)
                if self.norms:
                    flow = flow * self.norms[depth].weights + self.norms[depth].bias
            return flow @ self.dense[-1].weights + self.dense[-1].bias

    def onnx(self, graph: Graph, flow: str) -> str:
        for depth, layer in enumerate(self.dense[:-1]):
            flow = graph.op("Max", graph.affine(flow, layer.weights, layer.bias), 0.0)
            if self.layer_norm_epsilon is not None:
                flow = graph.op("Sub", flow, graph.op("ReduceMean", flow, [1]))
                variance = graph.op("ReduceMean", graph.op("Mul", flow, flow), [1])
                flow = graph.op("Div", flow, graph.op("Sqrt", graph.op("Add", variance, self.layer_norm_epsilon)))
            if self.norms:
                flow = graph.op("Add", graph.op("Mul", flow, self.norms[depth].weights), self.norms[depth].bias)
        return graph.affine(flow, self.dense[-1].weights, self.dense[-1].bias)


@dataclass(frozen=True, eq=False)
class Classifier:
    """A table to class probabilities."""

    encoder: Encoder
    logits: Callable[[Floats], Floats]
    classes: int

    def __call__(self, rows: Table) -> Floats:
        scores = _outputs(self.logits, self.encoder.transform(rows), self.classes)
        scores = np.exp(scores - scores.max(axis=1, keepdims=True))
        return scores / scores.sum(axis=1, keepdims=True)

    def onnx(self, graph: Graph) -> str:
        network = _built_in(self.logits)
        logits = network.onnx(graph, self.encoder.onnx(graph))
        padded = graph.op("MatMul", logits, np.eye(self.classes)[-len(network.dense[-1].bias) :])
        return graph.op("Softmax", padded, axis=1)


@dataclass(frozen=True, eq=False)
class Regressor:
    """A table to predicted numbers."""

    encoder: Encoder
    scaled: Callable[[Floats], Floats]
    target: TargetScale

    def __call__(self, rows: Table) -> Floats:
        # In double precision, or a large target would show the rounding in its last printed digits.
        return self.target.restore(_outputs(self.scaled, self.encoder.transform(rows).astype(np.float64), 1))

    def onnx(self, graph: Graph) -> str:
        return self.target.onnx(graph, _built_in(self.scaled).onnx(graph, self.encoder.onnx(graph)))


def _built_in(network: Callable[[Floats], Floats]) -> Network:
    if not isinstance(network, Network):
        raise Incompatible("only the built-in networks have an ONNX form")
    return network


def _outputs(network: Callable[[Floats], Floats], encoded: Floats, width: int) -> Floats:
    outputs = np.zeros((len(encoded), width))
    for start in range(0, len(encoded), _ROWS_AT_ONCE):
        found = network(encoded[start : start + _ROWS_AT_ONCE])
        # One logit for two classes is the second's, against 0 for the first.
        outputs[start : start + _ROWS_AT_ONCE, -found.shape[1] :] = found
    # Raised here and not in training, where it would cost the other runs of the stack.
    if not np.isfinite(outputs).all():
        raise Incompatible("the network's training diverged; lower learning_rate, or add less noise")
    return outputs
