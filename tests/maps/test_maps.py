from dataclasses import replace
from itertools import product

import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

import onepixel_fast as opf
from models_onnx import FOLDER
from onepixel_fast.api.maps.figure import save_map
from onepixel_fast.cli.app import app
from onepixel_fast.evaluate.dense import DensePath
from tests.support.exact_models import Linear, Planted, noise

DARK = np.zeros((5, 9, 1), np.uint8)


@pytest.mark.parametrize(("shape", "all_levels"), [((5, 9, 3), False), ((9, 5, 1), False), ((2, 4, 1), True)])
def test_the_map_equals_a_brute_force_sweep(shape, all_levels):
    function, image = Linear(shape), noise(1, shape, seed=1)[0]
    found = opf.vulnerability_map(function, image, all_levels=all_levels)
    colours = list(product(range(256) if all_levels else (0, 255), repeat=shape[2]))
    assert found.label == function(image[None]).argmax()
    for at in np.ndindex(shape[:2]):
        painted = np.repeat(image[None], len(colours), axis=0)
        painted[:, *at] = colours
        scores = function(painted)
        margins = scores[:, found.label] - np.delete(scores, found.label, axis=1).max(axis=1)
        assert found.margin[at] == pytest.approx(margins.min())
        assert tuple(found.colour[at]) == colours[margins.argmin()]
        assert found.leads_to[at] == (scores[margins.argmin()].argmax() if margins.min() < 0 else -1)


def test_only_all_levels_of_a_grey_image_settle_the_matter():
    def mid_grey_door(images):
        return np.stack([np.full(len(images), 0.5), 2.0 * (images[:, 4, 8, 0] == 77)], axis=1)

    assert "not proof" in opf.vulnerability_map(mid_grey_door, DARK).summary()
    assert np.argwhere(opf.vulnerability_map(mid_grey_door, DARK, all_levels=True).weak).tolist() == [[4, 8]]
    sturdy = Planted([(0, 0)], needed=2)
    assert "No one-pixel attack exists" in opf.vulnerability_map(sturdy, DARK[..., 0], all_levels=True).summary()
    with pytest.raises(opf.InputError, match="grey"):
        opf.vulnerability_map(Linear(), noise(1)[0], all_levels=True)


def test_weak_pixels_are_confirmed_on_the_untouched_model(monkeypatch):
    liar = opf.load_model(Planted([(0, 0), (2, 3)]))
    model = opf.load_model(Planted([(2, 3)]))
    monkeypatch.setattr(model, "plan", liar.plan)
    assert isinstance(model.plan(DARK.shape, 1).path, DensePath)
    assert np.argwhere(opf.vulnerability_map(model, DARK).weak).tolist() == [[2, 3]]


def test_a_nan_proves_nothing():
    def holed(images):
        return np.where(images[:, :1, 0, 0] == 9, np.nan, [[2.0, 0.0]])

    found = opf.vulnerability_map(holed, DARK, all_levels=True)
    assert (found.exhaustive, found.weak.any()) == (False, False)
    with pytest.raises(opf.InputError, match="NaN"):
        opf.vulnerability_map(lambda x: np.where(x.any(axis=(1, 2)), np.nan, [[2.0, 0.0]]), DARK, all_levels=True)


def test_labels_are_checked_and_a_wrong_answer_is_said():
    model = opf.load_model(Planted([(0, 0)]), classes=["a", "b", "c"])
    assert "misclassified" in opf.vulnerability_map(model, DARK, "b").summary()
    with pytest.raises(opf.InputError, match="0 to 2"):
        opf.vulnerability_map(model, DARK, 3)
    with pytest.raises(opf.InputError, match="one image"):
        opf.vulnerability_map(model, np.stack([DARK, DARK]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("needed", [1, 2])
def test_saving_keeps_names_as_text_and_other_files_whole(tmp_path, needed):
    found = replace(opf.vulnerability_map(Planted([(1, 2)], needed), DARK), classes=[r"$\oops$", r"_$\b$", "c"])
    for _ in range(2):
        assert save_map(found, tmp_path / "map").stat().st_size > 5000
    (tmp_path / "map.png").write_text("mine")
    with pytest.raises(opf.InputError, match="overwritten"):
        save_map(found, tmp_path)
    assert (tmp_path / "map.png").read_text() == "mine"
    np.save(tmp_path / "map/margin.npy", [1, 2])
    with pytest.raises(opf.InputError, match=r"margin\.npy is not part of a map"):
        save_map(found, tmp_path / "map")
    assert "data:image/png" in found._repr_html_()


def test_the_command_maps_a_picture_on_a_real_network(tmp_path):
    with np.load(FOLDER / "demo_images.npz") as demo:
        image = demo["images"][0]
    PIL.Image.fromarray(image).save(tmp_path / "in.png")
    done = CliRunner().invoke(app, ["map", "nin", str(tmp_path / "in.png"), "--out", str(tmp_path / "map")])
    assert done.exit_code == 0, done.output
    with np.load(tmp_path / "map" / "map.npz") as saved:
        assert np.array_equal(saved["margin"], np.load(tmp_path / "map" / "margin.npy"))
        painted = image.copy()
        painted[20, 7] = saved["colour"][20, 7]
        scores, label = np.log(opf.load_model("nin").predict(painted[None])[0]), int(saved["label"])
        assert saved["margin"][20, 7] == pytest.approx(scores[label] - np.delete(scores, label).max(), abs=1e-3)
