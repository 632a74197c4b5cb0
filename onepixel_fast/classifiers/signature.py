"""Which of a graph's inputs and outputs are the image and the scores."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime as ort

from onepixel_fast.classifiers.layout import Dims
from onepixel_fast.core.errors import InputError

_FLOATS = {"tensor(float)": "float32", "tensor(float16)": "float16", "tensor(double)": "float64"}
_INTEGERS = {f"tensor({name})": name for name in ("uint8", "int8", "int16", "int32", "int64")}
_LABELS = {*_INTEGERS, "tensor(bool)", "tensor(string)"}


@dataclass(frozen=True)
class Signature:
    input_name: str
    output_name: str
    dtype: np.dtype[Any]
    dims: Dims  # without the batch axis
    fixed_batch: int | None
    has_batch_axis: bool
    label_names: tuple[str, ...]  # the other outputs that hold one whole number or text an image


def read_signature(session: ort.InferenceSession, output: str | None, quantised: Collection[str]) -> Signature:
    """`quantised` names the outputs whose integers stand for fractions."""
    inputs = session.get_inputs()  # weights that old files list as inputs are not among these
    if len(inputs) != 1:
        raise InputError(
            f"The model has {len(inputs)} inputs ({_names(inputs)}), and only an image can be fed. Export it with the "
            "image as its one input, or give load_model a function that supplies the others."
        )
    image, scores = inputs[0], _score_output(session.get_outputs(), output, quantised)
    dtype = (_FLOATS | _INTEGERS).get(image.type)
    if dtype is None:
        raise InputError(f"The model's input is a {image.type}. Export it with a float32, float16 or uint8 input.")
    dims, score_dims = _dims(image) or (None,) * 4, _dims(scores)
    # An image's own first axis, unlike a batch, does not come out again in the scores.
    no_batch_axis = len(dims) == 1 or (
        len(dims) < 4 and dims[0] not in (None, 1) and score_dims[:1] not in ((), (None,), dims[:1])
    )
    fixed_batch, dims = (1, dims) if no_batch_axis else (dims[0], dims[1:])
    labels = tuple(
        other.name
        for other in session.get_outputs()
        if other.type in _LABELS
        and other.name not in (scores.name, *quantised)
        and set(_dims(other)[:1]) <= {None, 1, fixed_batch}
        and set(_dims(other)[1:]) <= {None, 1}
    )
    return Signature(image.name, scores.name, np.dtype(dtype), dims, fixed_batch, not no_batch_axis, labels)


def _score_output(outputs: list[ort.NodeArg], wanted: str | None, quantised: Collection[str]) -> ort.NodeArg:
    if wanted is not None:
        named = [output for output in outputs if output.name == wanted]
        if not named:
            raise InputError(f"The model has no output {wanted!r}. Set output= (--output) to one of {_names(outputs)}.")
        return named[0]
    candidates = [
        output
        for output in outputs
        if output.type in _FLOATS or output.type.startswith("seq(map(") or output.name in quantised
    ]
    if len(candidates or outputs) > 1:
        raise InputError(
            f"The model has several outputs that could be its scores: {_names(candidates or outputs)}. "
            "Name one with output= (--output)."
        )
    return (candidates or outputs)[0]


def _dims(value: ort.NodeArg) -> Dims:
    return tuple(dim if isinstance(dim, int) and dim > 0 else None for dim in value.shape or ())


def _names(values: list[ort.NodeArg]) -> str:
    return ", ".join(repr(value.name) for value in values)
