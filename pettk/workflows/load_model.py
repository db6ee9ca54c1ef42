"""`pettk.load_model`: a saved private model, ready to predict."""

import os
from pathlib import Path

from pettk.base import InputError
from pettk.base.pickling import unpickled
from pettk.components.attempts import describe_error
from pettk.workflows.private_model import PrivateClassifier, PrivateRegressor, is_onnx, restored


def load_model(path: str | os.PathLike[str]) -> PrivateClassifier | PrivateRegressor:
    """Open a private model that this or any earlier release saved: an `.onnx` file, or under any other name a pickle.

    Opening a pickle can run any code that its maker put there, so open only pickles from a source that you trust.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"give the name of the model's file, not a {type(path).__name__}")
    onnx = is_onnx(Path(path))
    try:
        content = Path(path).expanduser().read_bytes()
        model = restored(content) if onnx else unpickled(content)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:
        form = "a private model in ONNX" if onnx else "a pickled private model"
        raise InputError(f"{path} is not {form} ({describe_error(error)})") from None
    if not isinstance(model, PrivateClassifier | PrivateRegressor):
        raise InputError(f"{path} holds a {type(model).__name__}, not a private model")
    return model
