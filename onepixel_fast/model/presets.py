"""The usual ways of feeding pixels to a model."""

from onepixel_fast.classifiers.encoding import Preprocessing

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_ANY_IMAGES = {
    "0 to 1": Preprocessing(),
    "0 to 255": Preprocessing(scale=1.0),
    "-1 to 1": Preprocessing(mean=(0.5,), std=(0.5,)),
}
_GREY = {"MNIST": Preprocessing(mean=(0.1307,), std=(0.3081,))}
_COLOUR = {
    "ImageNet": Preprocessing(mean=_IMAGENET["mean"], std=_IMAGENET["std"]),
    "CIFAR-10": Preprocessing(mean=(0.4914, 0.4822, 0.4465), std=(0.247, 0.2435, 0.2616)),
    "Caffe": Preprocessing(scale=1.0, mean=(103.939, 116.779, 123.68), bgr=True),
    "0 to 255, centred": Preprocessing(scale=1.0, mean=(123.68, 116.779, 103.939)),
    "0 to 255, BGR": Preprocessing(scale=1.0, bgr=True),
    "0 to 1, BGR": Preprocessing(bgr=True),
}


def presets(channels: int) -> dict[str, Preprocessing]:
    return _ANY_IMAGES | (_GREY if channels == 1 else _COLOUR)


def as_options(preprocessing: Preprocessing) -> str:
    """The command-line options that choose it, whatever a configuration file says."""
    scale = "1/255" if preprocessing.scale == 1 / 255 else f"{preprocessing.scale:g}"
    mean, std = (",".join(f"{value:g}" for value in values) for values in (preprocessing.mean, preprocessing.std))
    return f"--scale {scale} --mean {mean} --std {std}" + " --bgr" * preprocessing.bgr
