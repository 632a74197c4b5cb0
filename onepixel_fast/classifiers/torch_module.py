"""A `torch.nn.Module`: exported for the fast path, or run in torch where that fails."""

import copy
import hashlib
import io
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from onepixel_fast.classifiers.base import Classifier, probe_images
from onepixel_fast.classifiers.cuda import CardError, choose_device
from onepixel_fast.classifiers.encoding import Encoding, Preprocessing
from onepixel_fast.classifiers.function import AnsweringClassifier
from onepixel_fast.classifiers.graph_file import Folder
from onepixel_fast.classifiers.layout import Layout
from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier
from onepixel_fast.classifiers.runtime import brief
from onepixel_fast.classifiers.scores import ScoreKind, agree, decode
from onepixel_fast.core.edits import Image, ImageShape, Scores
from onepixel_fast.core.errors import InputError

_OPSET = 18


class TorchClassifier(AnsweringClassifier):
    """Holds a copy of the module, in evaluation mode. `prepare` returns its export where that is faithful."""

    preprocessing: Preprocessing

    def __init__(
        self,
        module: torch.nn.Module,
        *,
        device: str,
        preprocessing: Preprocessing,
        layout: Layout | None,
        output: str | None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        try:
            with _silence():
                self.module = copy.deepcopy(module).cpu()
        except Exception as error:  # copying runs the module's own code
            raise InputError(
                f"The module cannot be copied ({brief(error)}). Give load_model a function that calls it instead."
            ) from error
        with suppress(NotImplementedError):  # torch.export has frozen the mode
            self.module.eval()
        # Layers that stay in training mode change their own state with every call.
        self._first_sha256 = self._state_sha256() if any(part.training for part in self.module.modules()) else None
        self._fixed_batch = _fixed_batch(self.module)
        self.preprocessing = preprocessing
        self.device = choose_device(device)
        self.export_problem: str | None = None  # why it runs in torch
        self._wanted_device = device
        self._stated_kind: ScoreKind | None = self.score_kind
        self._layout: Layout = layout or "nchw"
        self._scorer = ScoresOnly(self.module, output)
        self._dtype = next((part.dtype for part in self.module.parameters() if part.is_floating_point()), torch.float32)
        self._torch_device = "cpu"
        self._exports: dict[ImageShape, OnnxClassifier | None] = {}

    def prepare(self, shape: ImageShape) -> Classifier:
        if shape not in self._exports:
            super().prepare(shape)
            self._exports[shape] = self._export(shape)
            if self._exports[shape] is None:
                self._stay_in_torch()
        return self._exports[shape] or self

    def with_preprocessing(self, preprocessing: Preprocessing) -> Self:
        twin = super().with_preprocessing(preprocessing)
        twin._exports = {shape: old and old.with_preprocessing(preprocessing) for shape, old in self._exports.items()}
        return twin

    def sha256(self) -> str:
        return self._first_sha256 or self._state_sha256()

    def _best_batch(self, shape: ImageShape) -> int:
        return self._fixed_batch or super()._best_batch(shape)

    def scores_together(self, images: Image) -> Scores:
        return self.scores(images) if self._fixed_batch else super().scores_together(images)

    def _state_sha256(self) -> str:
        digest = hashlib.sha256(" ".join(type(part).__name__ for part in self.module.modules()).encode())
        for value in self.module.state_dict().values():
            if isinstance(value, torch.Tensor):
                dense = value.dequantize() if value.is_quantized else value.to_dense()
                digest.update(dense.cpu().contiguous().reshape(-1).view(torch.uint8).numpy().tobytes())
        return digest.hexdigest()

    def _tensor(self, images: Image) -> torch.Tensor:
        height, width, channels = images.shape[1:]
        if self._fixed_batch:
            images = np.resize(images, (self._fixed_batch, height, width, channels))
        first = self._layout == "nchw"
        sizes = (channels, height, width) if first else (height, width, channels)
        dtype = np.float64 if self._dtype == torch.float64 else np.float32
        values = Encoding.of(self.preprocessing, sizes, channels, first, dtype)(images)
        return torch.from_numpy(values).to(self._torch_device, self._dtype)

    def _answer(self, images: Image) -> Any:
        tensor = self._tensor(images)
        try:
            with torch.no_grad(), _without_tf32(self._torch_device):
                scores = self._scorer(tensor).cpu()
        except InputError:
            raise
        except Exception as error:  # the module's own code
            in_training = any(part.training for part in self.module.modules()) and "training" in str(error)
            cure = (
                "Part of it stays in training mode after eval(); make its train() turn every layer off."
                if in_training
                else "Give images of the shape that it was trained on, or state that with image_shape=(H, W, C)."
            )
            raise InputError(
                f"The module fails on an input of shape {tuple(tensor.shape)}: {brief(error)}. {cure}"
            ) from error
        scores = scores[: len(images)] if self._fixed_batch and len(tensor) > 1 else scores
        return (scores.float() if scores.dtype == torch.bfloat16 else scores).numpy()

    def _export(self, shape: ImageShape) -> OnnxClassifier | None:
        probes = probe_images(shape)
        expected = np.concatenate([self._rows(image[None]) for image in probes])
        again = np.concatenate([self._rows(image[None]) for image in probes[::3]])
        self._refuse_unless_same(expected[::3].astype(np.float64), again.astype(np.float64), "logits")
        # TorchScript cannot be traced inside a wrapper.
        module = self.module if isinstance(self.module, torch.jit.ScriptModule) else self._scorer
        for dynamo in (False, True):  # tracing takes a fraction of the time; dynamo covers more
            folder = Folder()
            path, example = folder.path / "model.onnx", self._tensor(probes[: 2 if dynamo else 1])
            try:
                _write_onnx(module, example, path, dynamo)
                export = OnnxClassifier(
                    path,
                    folder=folder,
                    most_images=self.most_images,
                    device=self._wanted_device if self.device == "cuda" else "cpu",
                    threads=self.threads,
                    preprocessing=self.preprocessing.describe(),
                    image_shape=shape,
                    layout=self._layout,
                    score_kind=self._stated_kind,
                    multilabel=self._stated_tags,
                )
                sides = export.scores(probes), decode(expected, len(probes), export.score_kind)
                if export.score_kind == "sigmoids":  # near 1, their log-odds are mostly rounding
                    sides = -np.logaddexp(0, -sides[0]), -np.logaddexp(0, -sides[1])
                if not agree(*sides, expected.dtype):
                    raise ValueError("its export gives other scores")
            except CardError:
                raise
            except Exception as error:  # exporters fail in many ways, and torch itself can still run the module
                self.export_problem = brief(error)
                continue
            self.export_problem = None
            return export
        return None

    def _stay_in_torch(self) -> None:
        if self.device == "cuda" and not torch.cuda.is_available():
            if self._wanted_device == "cuda":
                raise InputError("The module cannot be exported, and this torch has no CUDA. Use device='cpu'.")
            self.device = "cpu"
        self._torch_device = self.device
        self._scorer.to(self.device)
        logging.getLogger(__name__).warning(
            "The module runs in torch, off the fast path. Its export failed: %s", self.export_problem
        )


def _fixed_batch(module: torch.nn.Module) -> int | None:
    """torch.export fixes the batch at its example's, unless it is told not to."""
    nodes = module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ()
    example = next((node.meta.get("val") for node in nodes if node.op == "placeholder"), None)
    return example.shape[0] if isinstance(example, torch.Tensor) and isinstance(example.shape[0], int) else None


@contextmanager
def _without_tf32(device: str) -> Iterator[None]:
    """torch refuses to read its older flags once the newer ones have been set, so only these are used."""
    if device == "cpu":
        yield
    else:
        backends: Any = torch.backends
        before = [(flags, flags.fp32_precision) for flags in (backends.cudnn.conv, backends.cuda.matmul)]
        try:
            for flags, _ in before:
                flags.fp32_precision = "ieee"
            yield
        finally:
            for flags, precision in before:
                flags.fp32_precision = precision


class ScoresOnly(torch.nn.Module):
    def __init__(self, module: torch.nn.Module, output: str | None) -> None:
        super().__init__()
        self.module, self.output, self.training = module, output, False

    def train(self, mode: bool = True) -> Self:
        """The exporter sets the mode, which is settled already, and which some modules refuse."""
        return self

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        answer = self.module(image)
        if isinstance(answer, torch.Tensor):
            return answer
        if hasattr(answer, "_asdict"):
            answer = answer._asdict()
        if not isinstance(answer, Mapping | tuple | list):
            raise InputError(f"The module returned a {type(answer).__name__}. It must return a tensor of scores.")
        parts = answer.items() if isinstance(answer, Mapping) else enumerate(answer)
        found = {str(name): part for name, part in parts if isinstance(part, torch.Tensor) and part.is_floating_point()}
        name = next(iter(found)) if self.output is None and len(found) == 1 else str(self.output)
        if name not in found:
            raise InputError(
                f"The module's outputs are {list(found)}. Name the one that holds the scores with output=."
            )
        return found[name]


def _write_onnx(module: torch.nn.Module, example: torch.Tensor, path: Path, dynamo: bool) -> None:
    names: dict[str, Any] = {"input_names": ["image"], "output_names": ["scores"], "opset_version": _OPSET}
    if dynamo:
        names["dynamic_shapes"] = ({0: torch.export.Dim.AUTO},)
    elif not _fixed_batch(getattr(module, "module", module)):
        names["dynamic_axes"] = {"image": {0: "batch"}, "scores": {0: "batch"}}
    with _silence() as caught:
        torch.onnx.export(module, (example,), str(path), dynamo=dynamo, verbose=False, **names)
    # A trace freezes any branch that depends on the pixels, and no set of probes is sure to show that.
    if frozen := [warning for warning in caught if issubclass(warning.category, torch.jit.TracerWarning)]:
        raise ValueError(frozen[0].message)


@contextmanager
def _silence() -> Iterator[list[warnings.WarningMessage]]:
    sink, disabled = io.StringIO(), logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with redirect_stdout(sink), redirect_stderr(sink), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield caught
    finally:
        logging.disable(disabled)
