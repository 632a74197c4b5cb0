"""`TorchAttack`: `attack` as a step of a torch loop, on float tensors."""

import hashlib
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from onepixel_fast.api.job import Job
from onepixel_fast.classifiers.runtime import brief
from onepixel_fast.classifiers.scores import decode
from onepixel_fast.core.case import Case, CaseList
from onepixel_fast.core.edits import Image, ImageShape, Scores, apply_edits
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.result import Result
from onepixel_fast.core.results import Results
from onepixel_fast.core.rules import Rule
from onepixel_fast.engine import Settings
from onepixel_fast.model import Model
from onepixel_fast.model.loader import load_model

try:
    import torch

    from onepixel_fast.classifiers.torch_module import ScoresOnly
except ImportError:  # the name can still be listed and imported
    torch = None  # type: ignore[assignment]

_SEARCH = ("pixels", "strategy", "budget", "stop", "seed", "fewest", "precision")
# A net in training starts near chance, so accuracy is checked only on request.
_JOB: dict[str, Any] = {"target": None, "mask": None, "top": 1, "limit": None, "check_accuracy": False}
_WATCHING = ("progress", "watch")
_LOADING = inspect.signature(load_model).parameters.keys() - {"source", "resize", "filter", "crop_fraction"}
_ELSEWHERE = ("out", "workers", "scheduler", "client", "space", "resize", "filter", "crop_fraction")


class TorchAttack:
    """`adversarial = TorchAttack(net, pixels=3)(x, y)`, as in torchattacks. `results` are the last call's.

    Options are `attack`'s and `load_model`'s. The net is fed `x` itself, unless `mean`, `std` or the like are given.
    """

    def __init__(self, net: Any, **options: Any) -> None:
        if torch is None or not isinstance(net, torch.nn.Module):
            raise InputError(f"TorchAttack takes a torch.nn.Module, not a {type(net).__name__}; use attack for that.")
        options = {
            name: value
            for name, value in options.items()
            if value is not None and (name, str(value)) != ("space", "input")
        }
        for name in sorted(options.keys() - {*_SEARCH, *_JOB, *_WATCHING, *_LOADING}):
            if name in _ELSEWHERE:
                raise InputError(
                    f"TorchAttack edits the tensor that it is given, in this process; for {name}, use attack."
                )
            raise InputError(f"TorchAttack has no option {name!r}; it takes those of attack and load_model.")
        wrappers = (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)
        self.net = net.module if isinstance(net, wrappers) else net
        self.results = Results(())
        self._options, self._settings = options, Settings.of(**_pick(options, _SEARCH))
        self._copies: dict[ImageShape, _Copy] = {}
        self._first_batch: int | None = None

    def __call__(self, images: Any, labels: Any = None, *, target: Any = None) -> Any:
        """A new tensor with each success painted in. `target` stands in for the option, in this call."""
        pixels = _as_bytes(images)
        tensor, choices = images.detach(), _JOB | _pick(self._options, _JOB)
        choices |= {} if target is None else {"target": target}
        if not len(pixels):
            self.results = Results(())
            return tensor.clone()
        with _evaluating(self.net):
            copy = self._copy_for(ImageShape(*pixels.shape[1:]))
            settings = replace(self._settings, seed=self._seed_for(pixels))
            job = Job.of(copy.model, pixels, labels, settings, out=None, **choices)
            if job.target == "all":
                raise InputError(
                    "TorchAttack returns one image for each, so target cannot be 'all'; use attack for that."
                )
            job.cases = _JudgedCases(job.cases, copy, tensor)
            results = job.run(**_pick(self._options, _WATCHING))
            adversarial, kept = _confirmed_together(copy, job.settings.rule, tensor, pixels, list(results))
        self.results = Results(
            kept,
            results.classes,
            setup=results.setup,
            planned=results.planned,
            hashes=results.hashes,
            masks=results.masks,
        )
        return adversarial

    def _copy_for(self, shape: ImageShape) -> _Copy:
        if shape not in self._copies or self._copies[shape].is_stale():
            self._copies = {size: copy for size, copy in self._copies.items() if size != shape and not copy.is_stale()}
            self._copies[shape] = _Copy(self.net, shape, _pick(self._options, _LOADING))
        return self._copies[shape]

    def _seed_for(self, pixels: Image) -> int:
        """The first batch has the seed itself. Any other draws numbers of its own, the same each time it comes."""
        batch = int.from_bytes(hashlib.sha256(pixels.data).digest()[:7])
        self._first_batch = batch if self._first_batch is None else self._first_batch
        return self._settings.seed ^ batch ^ self._first_batch


class _Copy:
    """The net as it was exported, for the search; and the caller's own, which has the last word."""

    def __init__(self, net: Any, shape: ImageShape, options: dict[str, Any]) -> None:
        # A timm net's configuration would normalise a tensor that the caller feeds as it is.
        options = {"configs": False, "image_shape": shape, **options}
        with torch.autocast("cpu", enabled=False):  # ONNX Runtime could not run the casts
            self.model: Model = load_model(net, **options)
            self.model.prepare(shape)
        self._net, self._scorer = net, ScoresOnly(net, options.get("output"))
        self._channels_last = self.model.describe()["layout"] == "nhwc"
        self._state = [value.detach().to("cpu", copy=True) for value in self._tensors()]
        self._probe = torch.rand(
            1, shape.channels, *shape[:2], generator=torch.Generator().manual_seed(0), device="cpu"
        )
        self._answer = self.scores(self._probe)

    def is_stale(self) -> bool:
        """Version counters miss a write through `.data`. The answer shows a change that no tensor holds."""
        now = self._tensors()
        same = len(now) == len(self._state) and all(
            new.dtype == old.dtype and torch.equal(new.cpu(), old) for new, old in zip(now, self._state, strict=True)
        )
        answer = self.scores(self._probe) if same else None
        return answer is None or answer.shape != self._answer.shape or not np.allclose(answer, self._answer, 1e-4, 1e-6)

    def scores(self, images: Any) -> Scores:
        feeding = self.model.preprocessing
        assert feeding is not None
        weights = next((value for value in self._tensors() if value.is_floating_point()), images.float())
        fed = images.to(weights.device, weights.dtype)
        fed = fed.flip(1) if feeding.bgr else fed
        mean, std = (fed.new_tensor(values)[:, None, None] for values in (feeding.mean, feeding.std))
        fed = (fed * (255 * feeding.scale) - mean) / std
        try:
            with torch.no_grad():
                answer = self._scorer(fed.permute(0, 2, 3, 1) if self._channels_last else fed).cpu()
        except Exception as error:  # the net's own code
            raise InputError(f"The net fails on a tensor of shape {tuple(fed.shape)}: {brief(error)}.") from error
        torch.clear_autocast_cache()  # its copies of the weights, made without gradients, would spoil a training step
        rows = (answer.float() if answer.dtype == torch.bfloat16 else answer).numpy()
        return decode(rows, len(images), self.model.classifier.score_kind or "logits")

    def _tensors(self) -> list[Any]:
        return [*self._net.parameters(), *self._net.buffers()]


@dataclass
class _JudgedCases:
    """The search runs on 8-bit pixels, which the tensor need not hold. So the tensor confirms each of its finds."""

    cases: CaseList
    copy: _Copy
    tensor: Any

    @property
    def indices(self) -> Sequence[int]:
        return self.cases.indices

    def __len__(self) -> int:
        return len(self.cases)

    def at(self, index: int) -> Case:
        case = self.cases.at(index)
        assert case.image is not None
        return replace(case, judge=partial(self._judge, self.tensor[index], case.image))

    def _judge(self, given: Any, pixels: Image, edited: Image) -> Scores:
        return self.copy.scores(_painted(given, pixels, edited)[None])


def _confirmed_together(
    copy: _Copy, rule: Rule, tensor: Any, pixels: Image, results: list[Result]
) -> tuple[Any, list[Result]]:
    """A batch may round otherwise than one image alone. A success that the returned batch loses is taken back."""
    fooled = {result.index: result for result in results if result.status == "fooled"}
    clean = copy.scores(tensor) if fooled else np.empty(0)
    lost: set[int] = set()
    while True:
        adversarial = tensor.clone()
        for index, result in fooled.items():
            adversarial[index] = _painted(tensor[index], pixels[index], apply_edits(pixels[index], result.edits))
        scores = copy.scores(adversarial) if fooled else clean
        failing = {index for index, result in fooled.items() if not _holds(rule, result, clean[index], scores[index])}
        if not failing:
            break
        fooled, lost = {index: fooled[index] for index in fooled.keys() - failing}, lost | failing
    unknown: dict[str, Any] = dict.fromkeys(("predicted", "confidence", "label_probability", "first_success"))
    return adversarial, [
        replace(result, status="not_found", descent=(), **unknown) if result.index in lost else result
        for result in results
    ]


def _holds(rule: Rule, result: Result, clean: Scores, scores: Scores) -> bool:
    truth, target = result.truth, result.target
    return rule.is_right(clean, truth, target) and rule.criterion(truth, target, clean).holds(scores)


def _painted(given: Any, pixels: Image, edited: Image) -> Any:
    rows, columns = np.nonzero((edited != pixels).any(axis=2))
    painted = given.clone()
    painted[:, rows.tolist(), columns.tolist()] = given.new_tensor(edited[rows, columns].T / 255)
    return painted


def _as_bytes(images: Any) -> Image:
    """`(n, H, W, C)`, at the nearest levels."""
    wanted = "give a float tensor (n, C, H, W) with 1 or 3 channels, and values from 0 to 1"
    if not isinstance(images, torch.Tensor):
        raise InputError(f"The images are a {type(images).__name__}; {wanted}.")
    if not images.is_floating_point() or images.ndim != 4 or images.shape[1] not in (1, 3):
        raise InputError(f"The images are {images.dtype} with shape {tuple(images.shape)}; {wanted}.")
    values = images.detach().cpu().float().numpy().transpose(0, 2, 3, 1)
    if not np.isfinite(values).all():
        raise InputError(f"The images hold NaN or infinity; {wanted}.")
    levels = np.rint(values.clip(-1, 2) * 255)
    if levels.size and not 0 <= levels.min() <= levels.max() <= 255:
        raise InputError(
            f"The images run from {values.min():.3g} to {values.max():.3g}, so they seem normalised or unscaled. Give "
            "values from 0 to 1, as ToTensor makes them, and the normalisation as TorchAttack(net, mean=..., std=...)."
        )
    return np.ascontiguousarray(levels, np.uint8)


@contextmanager
def _evaluating(net: Any) -> Iterator[None]:
    """In training mode, dropout would make answers random, and each query would move batch norm's statistics."""
    modes = [(part, part.training) for part in net.modules()]
    if not any(training for _, training in modes):
        yield
        return
    with suppress(NotImplementedError):  # torch.export has frozen the mode
        net.eval()
    try:
        yield
    finally:
        with suppress(NotImplementedError):
            net.train(modes[0][1])
        for part, training in modes:
            part.training = training


def _pick(options: dict[str, Any], names: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in names}
