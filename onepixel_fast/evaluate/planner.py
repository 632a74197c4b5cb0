"""Choosing the fastest path that agrees with the untouched model."""

import contextlib
import logging
from collections.abc import Callable
from functools import cache, partial
from typing import Literal

from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier
from onepixel_fast.core.edits import ImageShape
from onepixel_fast.evaluate.base import Declined, Fault, attempt
from onepixel_fast.evaluate.checks import AnyPath, Check, check_screen, faster
from onepixel_fast.evaluate.cone.evaluator import ConePath
from onepixel_fast.evaluate.cone.pool import CleanRun
from onepixel_fast.evaluate.cone.rewrite import Rewrite
from onepixel_fast.evaluate.dense import through_classifier
from onepixel_fast.evaluate.paths import Simplified, through_original
from onepixel_fast.evaluate.plan import Plan
from onepixel_fast.evaluate.screen import Screen

_HOPELESS_GAIN = 1.05  # below this estimated gain the cone is not built,
_CERTAIN_GAIN = 2.0  # and above this one it is not timed
_BYTE_GAIN = 1.2  # 8 bits are used where they are estimated this much cheaper than the best exact path
_SCREEN_GAIN = 3.0  # a level must be estimated this much cheaper than an exact move


class Planner:
    """Tries the paths, fastest first, and keeps the reasons why some failed."""

    def __init__(self, classifier: OnnxClassifier, shape: ImageShape, pixels: int, exact: bool, screened: bool) -> None:
        self._classifier, self._shape, self._pixels = classifier, shape, pixels
        self._exact, self._screened = exact, screened
        self._check = Check(classifier, shape)
        self._spare = through_classifier(classifier, shape)
        self._tf32 = classifier.device == "cuda" and not exact
        self._notes: dict[str, str] = {}
        self._reason: str | None = None
        self._fault: str | None = None
        self._move_cost, self._freed = 1.0, False
        self._screen: Screen | None = None
        self._screen_costs: tuple[float, ...] = ()
        self._no_screen: str | None = None

    def plan(self) -> Plan:
        path = self._path()
        if self._fault:
            logging.getLogger(__name__).warning(self._fault)
        no_screen = (self._no_screen or self._reason) if self._screened and not self._screen else None
        batch = self._classifier.fixed_batch
        notes = {
            "No cone": self._reason,
            **self._notes,
            "Batch": f"freed from {batch}, with equal scores" if batch and self._freed else None,
            "No screen": no_screen,
            "Screen": ", ".join(f"1/{1 / cost:.0f}" for cost in self._screen_costs),
            "Candidates per run": f"{path.pace.chunk}, on each of {path.pace.threads} thread(s)",
        }
        notes["Screen"] = notes["Screen"] and f"a move costs about {notes['Screen']} of a plain pass, by level"
        stated = {name: note for name, note in notes.items() if note}
        return Plan(
            path,
            self._spare,
            stated,
            self._reason,
            self._fault,
            self._move_cost,
            self._screen,
            self._screen_costs,
            no_screen,
            self._precision(path),
        )

    def _precision(self, path: AnyPath) -> Literal["exact", "8-bit", "TF32"]:
        if isinstance(path, ConePath) and path.rounds:
            return "8-bit"
        return "TF32" if self._tf32 and path is not self._spare else "exact"

    def _path(self) -> AnyPath:
        classifier, shape, pace = self._classifier, self._shape, None
        try:
            if classifier.batch_dependent:
                if self._screened:
                    self._plan_screen(None, None)
                raise Declined("an image's scores depend on the rest of its batch, so each runs alone")
            simplified = self._attempt(lambda: Simplified(classifier, shape, self._exact))
            pace = simplified.dense_pace()
            path = self._fastest(simplified)
            self._notes["Left to the CPU"] = ", ".join(sorted(simplified.stranded))
            if self._screen and not self._freed and classifier.fixed_batch not in (None, 1):
                self._screen.exact_clean = False  # the clean run's batch of one has not been checked
            return path
        except Declined as reason:
            self._reason = self._reason or str(reason)
        if self._screen:  # the simplified graph has not shown that it gives the model's scores
            self._screen.exact_clean = False
        try:
            original = partial(through_original, classifier, shape, pace=pace)
            checked = self._attempt(lambda: self._check(original(exact=True), freed=False))
            return self._attempt(lambda: original(exact=False)) if self._tf32 else checked
        except Declined:
            return self._spare

    def _proven[Built: AnyPath](
        self, simplified: Simplified, build: Callable[[Simplified], Built], freed: bool = True
    ) -> Built:
        """TF32 would blur what the check looks for, so the same graph is first opened and checked without it."""
        full = simplified.in_full_precision()
        if full is not simplified:
            self._check(build(full), freed=freed)
            return build(simplified)
        return self._check(build(simplified), freed=freed)

    def _fastest(self, simplified: Simplified) -> AnyPath:
        if self._check.coarse:
            with contextlib.suppress(Declined):
                attempt(lambda: self._check.sharpen(simplified.in_full_precision().dense()))
        rewritten = self._promising_cone(simplified)
        if simplified.may_round and not self._screened and (rounded := self._in_bytes(simplified, rewritten)):
            return rounded
        shared = self._plan_screen(simplified, rewritten) if self._screened else None
        if rewritten is None:
            return self._whole_maps(simplified)

        def build(graph: Simplified) -> ConePath:
            return graph.exact_cone(rewritten, self._pixels, shared if graph is simplified else None)

        try:
            cone = attempt(lambda: self._proven(simplified, build))
        except Fault as fault:
            self._reason = str(fault)
            path = self._whole_maps(simplified)
            if self._freed and not simplified.quantised:  # or else a known limit explains it
                self._fault = self._fault or fault.report()
            return path
        marginal = simplified.cost < _CERTAIN_GAIN * rewritten.cost
        if marginal and not attempt(partial(faster, cone, rival := cone.painter or self._whole_maps(simplified))):
            self._reason = f"it was timed and saves nothing; it stops {rewritten.stop}"
            return rival
        return self._chosen(cone, rewritten, simplified)

    def _in_bytes(self, simplified: Simplified, exact: Rewrite | None) -> ConePath | None:
        """It is never raced, since a clock must not decide a search's results."""
        if simplified.quantised:
            return None
        try:
            rewritten = attempt(lambda: simplified.rewrite(self._pixels, rounded=True))
            if not rewritten.rounds or (exact or simplified).cost < _BYTE_GAIN * rewritten.cost:
                raise Declined("they would save too little")
            cone = attempt(lambda: self._check(simplified.cone(rewritten, self._pixels)))
        except Declined as reason:
            self._notes["No 8-bit products"] = str(reason)
            return None
        self._reason = None
        return self._chosen(cone, rewritten, simplified)

    def _chosen(self, cone: ConePath, rewritten: Rewrite, simplified: Simplified) -> ConePath:
        self._notes.update({"Cone reaches": rewritten.reach, "Cone stops": rewritten.stop})
        self._move_cost, self._freed = rewritten.cost / simplified.cost, True
        return cone

    def _promising_cone(self, simplified: Simplified) -> Rewrite | None:
        try:
            rewritten = self._attempt(lambda: simplified.rewrite(self._pixels, few=self._screened))
            if simplified.cost < _HOPELESS_GAIN * rewritten.cost:
                raise Declined(f"it would save nothing; it stops {rewritten.stop}")
        except Declined as reason:
            self._reason = str(reason)
            return None
        return rewritten

    def _whole_maps(self, simplified: Simplified) -> AnyPath:
        self._freed = True
        if simplified.painting:
            with contextlib.suppress(Declined):
                return attempt(lambda: self._proven(simplified, Simplified.painter))
        dense = cache(Simplified.dense)
        self._attempt(lambda: dense(simplified))
        with contextlib.suppress(Fault):
            return attempt(lambda: self._proven(simplified, dense))
        self._freed = False
        # Simplifying may move a quantised graph's rounding, which is no fault.
        path = (attempt if simplified.quantised else self._attempt)(
            lambda: self._proven(simplified, lambda graph: graph.at_own_batch(dense(graph)), freed=False)
        )
        self._reason = "the graph's batch size cannot be freed"
        return path

    def _plan_screen(self, simplified: Simplified | None, cone: Rewrite | None) -> CleanRun | None:
        """Gives the clean run, if the exact cone can share it."""
        try:
            twin = simplified
            if twin is None or twin.quantised:
                twin = self._attempt(lambda: Simplified(self._classifier, self._shape, self._exact, in_float=True))
                cone = None
            rewrites = self._attempt(twin.screens)
            # On small maps a wider level may be the same graph again.
            dearest = (cone.cost if cone else twin.cost) / _SCREEN_GAIN
            paying = list({each.cost: each for each in rewrites if each.cost < dearest}.values())
            if not paying:
                raise Declined(f"it would save too little; it stops {rewrites[0].stop}")
            clean = self._attempt(lambda: twin.clean([*paying, *filter(None, [cone, cone and twin.painting])]))
            narrowest = self._attempt(lambda: _open_level(twin, paying[0], clean))
        except Declined as reason:
            self._no_screen = str(reason)
            return None
        wider = [partial(_open_level, twin, each, clean) for each in paying[1:]]
        self._screen = Screen(clean, narrowest, wider, exact_clean=twin is simplified)
        self._screen_costs = tuple(each.cost / twin.cost for each in paying)
        return clean if twin is simplified else None

    def _attempt[Built](self, build: Callable[[], Built]) -> Built:
        try:
            return attempt(build)
        except Fault as fault:
            self._fault = self._fault or fault.report()
            raise


def _open_level(simplified: Simplified, rewritten: Rewrite, clean: CleanRun) -> ConePath:
    return check_screen(simplified.cone(rewritten, 1, clean))
