import numpy as np
import PIL.Image
import pytest

from onepixel_fast.core.errors import InputError
from tests.support.inputs import COLOURS, labels_of, noise, read_cases

torch = pytest.importorskip("torch")
data = torch.utils.data

IMAGES, LABELS = noise(6), [2, 0, 1, 1, 0, 2]
TENSORS = data.TensorDataset(torch.from_numpy(IMAGES).permute(0, 3, 1, 2), torch.tensor(LABELS))


class Items(data.Dataset):
    def __init__(self, item, count=6, **attributes):
        self.item, self.count, self.reads = item, count, 0
        vars(self).update(attributes)

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.reads += 1
        return self.item(index)


class Stream(data.IterableDataset):
    def __iter__(self):
        return zip(IMAGES, LABELS, strict=True)


def pair(index):
    return PIL.Image.fromarray(IMAGES[index]), LABELS[index]


@pytest.mark.parametrize(
    "dataset",
    [
        TENSORS,
        Items(pair),
        Items(pair, targets=[0] * 6),  # not what it yields
        Items(lambda index: {"image": IMAGES[index], "label": np.int64(LABELS[index])}),
        Stream(),
        data.ConcatDataset([data.Subset(TENSORS, range(2)), data.Subset(TENSORS, range(2, 6))]),
        data.DataLoader(TENSORS, batch_size=4, shuffle=True),
        data.DataLoader(Items(pair), batch_size=None),
    ],
)
def test_a_dataset_gives_its_images_and_labels(dataset):
    cases = read_cases(dataset)
    assert np.array_equal([case.image for case in cases], IMAGES)
    assert [case.label for case in cases] == LABELS
    assert cases.describe() == read_cases(TENSORS).describe()


def test_a_loader_stands_for_the_items_that_it_draws():
    for options in ({"sampler": data.SubsetRandomSampler([5, 1])}, {"sampler": [5, 1]}, {"batch_sampler": [[5], [1]]}):
        assert [(case.id, case.label) for case in read_cases(data.DataLoader(TENSORS, **options))] == [
            ("1", 0),
            ("5", 2),
        ]
    assert labels_of(data.Subset(TENSORS, [5, 1])) == [2, 0]
    assert read_cases(data.Subset(TENSORS, [5, 1])).describe() != read_cases(data.Subset(TENSORS, [0, 1])).describe()


def test_images_are_read_when_their_turn_comes():
    dataset = Items(lambda index: pair(index % 6), 6000, targets=LABELS * 1000)
    assert read_cases(dataset)[5999].label == 2
    assert dataset.reads < 10


def test_a_dataset_s_own_class_names_are_matched_to_the_model_s():
    dataset = Items(pair, targets=LABELS, classes=sorted(COLOURS))
    assert labels_of(dataset, classes=COLOURS) == [2 - label for label in LABELS]
    assert labels_of(dataset) == LABELS
    with pytest.raises(InputError, match="10 unnamed classes"):
        read_cases(dataset, count=10)


def test_a_dataset_may_hold_tags_or_no_labels():
    assert (
        labels_of(Items(lambda index: (IMAGES[index], torch.tensor([1.0, 0, 1])), 2), multilabel=None) == [(0, 2)] * 2
    )
    assert labels_of(Items(IMAGES.__getitem__, 2)) == [None] * 2


def test_an_item_that_fails_gives_a_reason():
    cases = read_cases(Items(pair, 7, targets=[*LABELS, 0]))
    assert [bool(case.problem) for case in cases] == [False] * 6 + [True]
    assert "IndexError" in cases[6].problem


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (lambda index: (TENSORS[index][0] / 255 - 0.5, 0), "floats.*PILToTensor.*mean="),
        (lambda index: (torch.randint(0, 256, (3, 5, 9), dtype=torch.uint8), 0), "random transforms"),
        (lambda index: {"photo": IMAGES[index]}, "none is 'image'"),
        (lambda index: ("a.png", 0), "cannot be read"),
    ],
)
def test_an_unusable_dataset_is_refused_with_its_cure(item, cause):
    with pytest.raises(InputError, match=cause):
        read_cases(Items(item))
