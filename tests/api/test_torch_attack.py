import numpy as np
import pytest

import onepixel_fast as opf
from tests.support.exact_models import noise, outcomes

torch = pytest.importorskip("torch")
nn = torch.nn

PIXELS = noise(8, (6, 6, 3))
X = torch.from_numpy(PIXELS).permute(0, 3, 1, 2) / 255
OPTIONS = {"pixels": 2, "budget": 150, "threads": 1}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.BatchNorm2d(3), nn.Dropout(), nn.Flatten(), nn.Linear(108, 4))
        self.sign = 1

    def forward(self, images):
        return self.sign * self.layers(images - 0.5)


def answers(net, images):
    with torch.no_grad():
        return net(images).argmax(dim=1)


def assert_true(attack, net, images, adversarial, labels):
    fooled = torch.tensor([result.status == "fooled" for result in attack.results])
    assert fooled.any()
    assert torch.equal(answers(net, adversarial) != labels, fooled)
    for result, before, after in zip(attack.results, images, adversarial, strict=True):
        changed = (before != after).any(dim=0).nonzero().tolist()
        assert changed == (sorted(result.edits[:, :2].tolist()) if result.status == "fooled" else [])


@pytest.fixture
def exports(monkeypatch):
    calls, export = [], torch.onnx.export
    monkeypatch.setattr(torch.onnx, "export", lambda *given, **named: calls.append(1) or export(*given, **named))
    return calls


def test_it_equals_attack_and_exports_once(exports):
    net = Net().eval()
    labels, given, attack = answers(net, X), X.clone().requires_grad_(), opf.TorchAttack(net, **OPTIONS)
    adversarial = attack(given, labels)
    assert_true(attack, net, X, adversarial, labels)
    assert torch.equal(given, X)
    assert not adversarial.requires_grad
    first = attack.results
    with torch.inference_mode():
        assert torch.equal(attack(X, labels), adversarial)
    assert len(exports) == 1
    assert outcomes(first) == outcomes(opf.attack(opf.load_model(net, threads=1), PIXELS, labels, pixels=2, budget=150))


def test_values_between_levels_are_kept_and_decide():
    """Rounded to 8 bits, these images fall to one pixel. As given, they need two."""
    net = nn.Sequential(nn.Flatten(), nn.Linear(400, 2)).double().eval()
    net[1].weight.data[0], net[1].weight.data[1] = 1, 0
    net[1].bias.data = torch.tensor([0, 400 * 100 / 255 - 0.1], dtype=torch.float64)
    images, labels = torch.full((2, 1, 20, 20), 100.3 / 255, dtype=torch.float64), torch.zeros(2, dtype=torch.long)
    one, two = (opf.TorchAttack(net, pixels=pixels, budget=60, threads=1) for pixels in (1, 2))
    assert torch.equal(one(images, labels), images)
    assert {result.status for result in one.results} == {"not_found"}
    adversarial = two(images, labels)
    assert adversarial.dtype == torch.float64
    assert_true(two, net, images, adversarial, labels)


def test_a_success_that_the_whole_batch_loses_is_taken_back():
    net = Net().eval()
    labels, attack = answers(net, X), opf.TorchAttack(net, **OPTIONS)
    attack(X, labels)
    first, *others = attack.results.successes()
    lift = torch.zeros(len(X), 4)
    lift[first.index, first.label] = 100
    net.register_forward_hook(lambda module, given, scores: scores + lift if len(scores) == len(X) else scores)
    assert_true(attack, net, X, attack(X, labels), labels)
    assert attack.results.successes() == others


def test_it_follows_a_net_in_training_and_leaves_it_as_it_was(exports):
    net = Net()
    net.layers[1].eval()
    attack = opf.TorchAttack(net, **OPTIONS)
    changes = [lambda: None, lambda: net.layers[3].weight.data.neg_(), lambda: net(X), lambda: setattr(net, "sign", -1)]
    for count, change in enumerate(changes, 1):
        change()
        state = {name: value.clone() for name, value in net.state_dict().items()}
        adversarial = attack(X)
        assert [part.training for part in net.layers] == [True, False, True, True]
        assert all(torch.equal(value, state[name]) for name, value in net.state_dict().items())
        assert len(exports) == count
        twin = Net().eval()
        twin.load_state_dict(state)
        twin.sign = net.sign
        assert_true(attack, twin, X, adversarial, answers(twin, X))


def test_mean_and_std_half_precision_and_targets():
    net, half = Net().eval(), X.half()
    mean = torch.tensor([0.1, 0.0, -0.1])[:, None, None]
    attack = opf.TorchAttack(net, mean=mean.ravel().tolist(), std=0.9, **OPTIONS)
    labels = answers(net, (half.float() - mean) / 0.9)
    adversarial = attack(half, labels, target=(labels + 1) % 4)
    assert adversarial.dtype == torch.float16
    reached = answers(net, (adversarial.float() - mean) / 0.9) == (labels + 1) % 4
    assert reached.any()
    assert reached.tolist() == [result.status == "fooled" for result in attack.results]


def test_under_autocast_it_still_exports_and_training_goes_on():
    net = Net().eval()
    attack = opf.TorchAttack(net, **OPTIONS)
    with torch.autocast("cpu", torch.bfloat16):
        adversarial = attack(X)
        net(adversarial).sum().backward()
        assert_true(attack, net, X, adversarial, answers(net, X))
    assert net.layers[3].weight.grad is not None
    assert "not an ONNX graph" not in str(attack.results.setup.fast_path)


def test_other_batches_draw_other_numbers():
    attack, tried = opf.TorchAttack(Net(), strategy="random", budget=1, pixels=3, threads=1), []
    for images in (X[:4], X[4:]):
        attack(images)
        tried.append([result.edits.tolist() for result in attack.results])
    assert all(first != second for first, second in zip(*tried, strict=True))
    assert attack(X[:0]).shape == X[:0].shape


@pytest.mark.parametrize(
    ("images", "labels", "options", "message"),
    [
        ((X - 0.5) / 0.25, None, {}, "normalised"),
        (X * np.nan, None, {}, "NaN"),
        (X[0], None, {}, r"\(n, C, H, W\)"),
        (X.permute(0, 2, 3, 1), None, {}, "channels"),
        (torch.from_numpy(PIXELS), None, {}, "uint8"),
        (X.numpy(), None, {}, "ndarray"),
        (X[:, :, :4], None, {}, "shape"),
        (X, torch.zeros(3, dtype=torch.long), {}, "labels"),
        (X, None, {"target": "all"}, "all"),
        (X, None, {"steps": 10}, "no option 'steps'"),
        (X, None, {"out": "run"}, "for out, use attack"),
        (X, None, {"pixels": 0}, "pixels"),
    ],
)
def test_bad_input(images, labels, options, message):
    with pytest.raises(opf.InputError, match=message):
        opf.TorchAttack(Net(), threads=1, **options)(images, labels)


def test_it_takes_only_a_module():
    with pytest.raises(opf.InputError, match=r"torch\.nn\.Module"):
        opf.TorchAttack("nin")
