"""The guided search on landscapes planted to defeat a greedy search."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onepixel_fast as opf
from tests.support.exact_models import Linear, Recording, noise, outcomes

pytestmark = pytest.mark.filterwarnings("error")


def two_classes(lead):
    """A model whose second class leads by `lead(images)`."""
    return opf.load_model(lambda images: np.column_stack([np.zeros(len(images)), lead(images)]), scores="logits")


def constant(images):
    return np.tile([3.0, 0.0], (len(images), 1))


def has(images, row, column, colour):
    return (images[:, row, column] == colour).all(axis=-1)


def attack_one(model, image, **options):
    (result,) = opf.attack(model, image[None], strategy="guided", **options)
    return result


def test_it_is_the_default_with_ten_thousand_queries():
    image = noise(1, (32, 32, 3))
    (result,) = opf.attack(constant, image)
    assert (result.status, result.queries) == ("not_found", 10_000)
    assert outcomes(opf.attack(Linear(), noise(4))) == outcomes(opf.attack(Linear(), noise(4), strategy=opf.Guided()))


def test_the_default_budget_covers_every_corner_of_a_cifar_image_beside_the_recolouring():
    seen, image = Recording(Linear((32, 32, 3))), noise(1, (32, 32, 3))[0]
    assert attack_one(seen, image, stop="never").queries == 10_000
    colours = seen.images[(seen.images != image).any(axis=-1)]
    assert np.isin(colours, (0, 255)).all(axis=1).sum() >= 32 * 32 * 8
    assert not np.isin(colours, (0, 255)).all()


@pytest.mark.parametrize(("pixels", "most_queries"), [(1, 8192), (4, 2400)])
def test_a_needle_in_a_flat_landscape_is_found_and_sooner_with_more_pixels(pixels, most_queries):
    image = noise(1, (32, 32, 3))[0]
    nearest_corner = 255 * (image[31, 0] > 127)  # the last that a search would think of
    result = attack_one(two_classes(lambda x: 2.0 * has(x, 31, 0, nearest_corner) - 1), image, pixels=pixels)
    assert result.status == "fooled"
    assert result.queries <= most_queries


def test_three_needles_that_are_all_needed_are_found():
    needles = [(0, 30, (255, 0, 0)), (17, 3, (0, 0, 255)), (31, 31, (255, 255, 0))]
    model = two_classes(lambda x: sum(has(x, *needle) for needle in needles) - 2.5)
    result = attack_one(model, noise(1, (32, 32, 3))[0], pixels=3)
    assert result.edits.tolist() == [[row, column, *colour] for row, column, colour in needles]


@pytest.mark.parametrize("pixels", [3, 50])
def test_a_model_that_answers_only_to_enough_pixels_together(pixels):
    image = noise(1, (16, 16, 3))[0]
    model = two_classes(lambda x: 2.0 * ((x != image).any(axis=-1).sum(axis=(1, 2)) >= pixels) - 1)
    result = attack_one(model, image, pixels=pixels)
    assert (result.status, len(result.edits)) == ("fooled", pixels)
    assert result.queries < 300


def test_a_combination_with_no_slope_toward_it_is_found_under_a_small_mask():
    lock = [(0, 0, (255, 0, 0)), (1, 2, (0, 0, 0)), (3, 3, (0, 255, 255))]
    mask = np.zeros((6, 7), bool)
    mask[[0, 1, 3], [0, 2, 3]] = True
    model = two_classes(lambda x: 2.0 * np.all([has(x, *part) for part in lock], axis=0) - 1)
    assert attack_one(model, noise(1)[0], pixels=3, mask=mask).status == "fooled"


def test_a_weak_patch_of_a_large_image_is_found_sooner_than_by_chance():
    model = two_classes(lambda x: 2.0 * (x[:, 400:416, 90:106].max(axis=(1, 2, 3)) > 200) - 1)
    result = attack_one(model, np.full((512, 512, 1), 20, np.uint8))
    assert result.status == "fooled"
    assert result.queries < 2 * 512**2 / 16**2


def test_it_closes_in_on_the_one_weak_pixel_of_a_large_image():
    rows, columns = np.indices((512, 384))
    weights = (1 / (1 + np.hypot(rows - 101, columns - 307) / 20)).astype(np.float32).ravel()
    model = two_classes(lambda x: x.reshape(len(x), -1) @ weights / 255 - 0.99)
    result = attack_one(model, np.zeros((512, 384, 1), np.uint8))
    assert result.edits.tolist() == [[101, 307, 255]]
    assert result.queries < 1000


@pytest.mark.parametrize("pixels", [1, 2])
@pytest.mark.parametrize("colour", [(120, 60, 200), (255, 130, 0), (90,)])
def test_a_success_far_from_every_corner_is_found(colour, pixels):
    def lead(images):
        return (20 - np.linalg.norm(images[:, 5, 9] - np.array(colour), axis=-1)) / 100

    result = attack_one(two_classes(lead), np.full((12, 12, len(colour)), 10, np.uint8), pixels=pixels)
    assert result.status == "fooled"


@pytest.mark.parametrize("pixels", [1, 3])
@pytest.mark.parametrize("shape", [(28, 28, 1), (32, 32, 3)])
def test_a_needle_that_answers_only_to_middle_colours_is_found(shape, pixels):
    model = two_classes(lambda x: 2.0 * (np.abs(x[:, 20, 3] - 120.0) < 20).all(axis=-1) - 1)
    assert attack_one(model, np.zeros(shape, np.uint8), pixels=pixels).status == "fooled"


def test_a_grey_image_has_every_level_tried_once_and_then_the_search_ends():
    image, seen = noise(1, (4, 5, 1))[0], Recording(lambda x: Linear((4, 5, 1))(x) + np.array([50, 0, 0, 0]))
    result = attack_one(seen, image)
    assert all(len(np.unique(seen.images[:, row, column])) == 256 for row, column in np.ndindex(4, 5))
    assert 20 * 255 <= result.queries <= 20 * 256


@pytest.mark.parametrize(("shape", "pixels"), [((1, 1, 3), 1), ((4, 4, 3), 1), ((1, 2, 3), 2), ((2, 2, 1), 3)])
def test_it_ends_early_when_nothing_is_left_to_try(shape, pixels):
    result = attack_one(
        opf.load_model(constant, image_shape=shape), noise(1, shape)[0], pixels=pixels, budget=1_000_000
    )
    assert result.status == "not_found"
    assert 8 < result.queries < 10_000


@pytest.mark.parametrize("classes", [3, 1000])
def test_it_watches_rivals_other_than_the_nearest(classes):
    def model(images):
        bright = images[..., 0] / 255
        scores = np.tile(np.linspace(-1, -2, classes), (len(images), 1))
        scores[:, 0] = 0
        scores[:, 1] = -0.5 + 0.1 * bright[:, :6].sum(axis=(1, 2))  # near, but three pixels are not enough
        scores[:, -1] += 0.7 * bright[:, 9:11, 2:4].sum(axis=(1, 2))
        return scores

    result = attack_one(model, np.zeros((12, 12, 1), np.uint8), pixels=3)
    assert (result.status, result.predicted) == ("fooled", classes - 1)


@pytest.mark.parametrize("pixels", [1, 3])
def test_it_needs_few_queries_on_plateaus_and_fools_no_fewer_than_the_others(pixels):
    linear, images = Linear((12, 12, 3), classes=5), noise(12, (12, 12, 3))
    model = opf.load_model(lambda x: np.round(linear(x) * 2), scores="logits")

    def fooled(strategy, budget):
        results = opf.attack(model, images, pixels=pixels, strategy=strategy, budget=budget)
        return {result.index for result in results if result.status == "fooled"}

    assert fooled("guided", 1200) >= fooled("de", 4000) | fooled("sparse-rs", 1200) != set()


def test_with_all_targets_no_move_is_asked_twice_and_the_image_is_swept_once():
    linear, image = Linear((16, 16, 3), classes=6), noise(1, (16, 16, 3))
    results = opf.attack(lambda x: linear(x) + np.array([90, 0, 0, 0, 0, 0]), image, target="all", budget=3000)
    assert results[0].queries == 3000
    assert all(0 < result.queries < 1000 for result in results[1:])
    assert all(result.queries - result.evaluations < 5 for result in results)


def test_a_later_target_of_several_pixels_starts_from_what_the_first_learnt():
    def model(images):  # the same three pixels serve both targets, but the second needs them darker
        weak = images[:, [2, 9, 15], [13, 4, 15], 0] / 255 - 0.5
        return np.column_stack([np.full(len(images), 1.4), 0.9 * weak.sum(axis=1), -weak.sum(axis=1)])

    image = np.full((16, 16, 1), 128, np.uint8)
    _, informed = opf.attack(model, image[None], pixels=3, target="all", budget=2000)
    alone = attack_one(model, image, pixels=3, target=2, budget=2000)
    assert informed.status == alone.status == "fooled"
    assert informed.queries < alone.queries / 3


@pytest.mark.parametrize("scale", [2.0**-20, 2.0**40])
def test_the_scale_of_the_scores_changes_nothing(scale):
    scaled = opf.load_model(lambda x: Linear()(x) * scale, scores="logits")
    options = {"pixels": 3, "budget": 1200}
    assert outcomes(opf.attack(scaled, noise(6), **options)) == outcomes(opf.attack(Linear(), noise(6), **options))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    shape=st.tuples(st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 3])),
    pixels=st.sampled_from([1, 2, 3, 9, 50]),
    share=st.sampled_from([0.0, 0.01, 0.9, 1.0]),
    target=st.sampled_from([None, "all"]),
    flat=st.booleans(),
)
def test_any_size_keeps_to_its_mask_and_its_pixels(shape, pixels, share, target, flat):
    rng = np.random.default_rng(0)
    image = rng.choice(np.array([0, 90, 255], np.uint8), shape)
    mask = rng.random(shape[:2]) < share
    mask[-1, 0] = True
    seen = Recording(constant if flat else Linear(shape, classes=3))
    model = opf.load_model(seen, image_shape=shape, scores="logits")
    results = opf.attack(model, image[None], pixels=pixels, mask=mask, target=target, budget=1100, stop="never")
    changed = (seen.images != image).any(axis=-1)
    assert not changed[:, ~mask].any()
    assert changed.sum(axis=(1, 2)).max() == min(pixels, mask.sum())
    assert results[0].queries == 1100 or mask.sum() < 10
