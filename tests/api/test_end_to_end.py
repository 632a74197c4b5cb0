import numpy as np
import PIL.Image
import pytest

import onepixel_fast as opf
from tests.support.inputs import SHAPE, noise, save_linear, save_picture


@pytest.mark.parametrize("strategy", ["guided", "de"])
def test_the_units_of_a_model_s_input_do_not_change_the_findings(tmp_path, strategy):
    weights = np.random.default_rng(1).normal(size=(*SHAPE, 4)) / 255  # per level
    bias = -128 * weights.sum(axis=(0, 1, 2))
    findings = []
    for scale, mean, std in [
        (1 / 255, 0, 1),
        (1, 0, 1),
        (1 / 255, 0.5, 0.5),
        (1 / 255, (0.5, 0.4, 0.3), (0.2, 0.3, 0.4)),
    ]:
        per_unit, at_zero = (np.reshape(value, (-1, 1)) / scale for value in (std, mean))
        path = tmp_path / f"{len(findings)}.onnx"
        save_linear(path, weights * per_unit, bias + (weights * at_zero).sum(axis=(0, 1, 2)))
        model = opf.load_model(path, scale=scale, mean=mean, std=std, device="cpu", threads=1)
        results = opf.attack(model, noise(12), strategy=strategy, budget=400)
        findings.append([(r.label, r.status, r.edits.tolist(), r.queries) for r in results])
    assert {status for _, status, _, _ in findings[0]} == {"fooled", "not_found"}
    assert findings[1:] == findings[:1] * 3


@pytest.mark.parametrize("channels_first", [True, False])
@pytest.mark.parametrize("size", [(5, 9), (9, 5)])
def test_rows_and_columns_hold_from_the_photo_to_the_saved_png(tmp_path, size, channels_first):
    last_row, last_column = size[0] - 1, size[1] - 1
    corners = [[0, 0], [0, last_column], [last_row, 0], [last_row, last_column]]
    weights = np.zeros((*size, 3, 5))
    for target, (row, column) in enumerate(corners, 1):
        weights[row, column, 0, target] = 2  # red in this corner, and nothing else, leads to this class
    path = save_linear(tmp_path / "corners.onnx", weights, [1, 0, 0, 0, 0], channels_first)
    photo = save_picture(tmp_path / "black.png", np.zeros((size[0] * 2, size[1] * 2, 3), np.uint8))

    results = opf.attack(path, photo, target="all", budget=400, out=tmp_path / "run")
    assert [result.edits[0, :2].tolist() for result in results] == corners
    saved = [np.asarray(PIL.Image.open(tmp_path / "run" / result.png)) for result in results]
    assert [np.argwhere(image[..., 0] > 127).tolist() for image in saved] == [[corner] for corner in corners]
