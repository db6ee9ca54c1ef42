"""Pickling components and predictors, which may be closures or classes that were made at run time."""

import io
import pickle
from dataclasses import MISSING
from typing import Any

import cloudpickle

_MOVED = {
    "pettk.api.gradients": "pettk.components.differentiable",
    "pettk.api.": "pettk.base.",
    "pettk.base.growing": "pettk_kernels.growing",
    "pettk.base.portable": "pettk_kernels.graph",
    "pettk.base.trees": "pettk_kernels.trees",
    "pettk.data.onnx_model": "pettk_kernels.runtime",
    "pettk.estimator": "pettk.components.estimator",
    "pettk.private_classifier": "pettk.workflows.private_model",
}
"""The modules that earlier pickles name, by how their names start, and where those are now."""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # Loading a class that was pickled by value overwrites the fields of the class itself. A field marks "no
        # default" with the one MISSING object, so that goes by its name and is not copied.
        return "MISSING" if value is MISSING else super().reducer_override(value)


def pickled(value: Any) -> bytes:
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        moved = (new + module.removeprefix(old) for old, new in _MOVED.items() if module.startswith(old))
        return super().find_class(next(moved, module), name)


def unpickled(data: bytes) -> Any:
    return _Unpickler(io.BytesIO(data)).load()
