"""Private models as ONNX files, which need no pettk to run."""

from typing import Any

from pettk.api import Guarantee, Predictor, Table, hookimpl
from pettk_kernels.runtime import OnnxPredictor
from pettk_plugins.export.files import About, about_of, to_onnx


@hookimpl
def pettk_write_onnx(
    predictor: Predictor, empty: Table, pet: str, guarantee: Guarantee, reading: dict[str, Any]
) -> bytes:
    # No model reads the sampling weight, so the file does not ask for it.
    columns = tuple(column for column in empty.columns if column.name != empty.weight)
    shape: dict[str, Any] = {"columns": columns, "classes": empty.classes, "target": empty.target}
    return to_onnx(predictor, About(format=1, pet=pet, guarantee=guarantee, reading=reading, **shape))


@hookimpl
def pettk_read_onnx(content: bytes) -> tuple[Predictor, Table, str, Guarantee, dict[str, Any]]:
    about = about_of(predictor := OnnxPredictor(content))
    return predictor, about.empty(), about.pet, about.guarantee, about.reading
