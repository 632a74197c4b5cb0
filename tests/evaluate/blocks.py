"""Random building blocks of the networks that people use. The cone must pass through all of `BLOCKS`."""

from onnx import TensorProto

from onepixel_fast.evaluate.cone.rules.elementwise import BROADCASTING, UNARY
from tests.support.graphs import Map


def pick(net, *options):
    return options[net.rng.integers(len(options))]


def _window(net, x, *, pool=False):
    kernel = [pick(net, 1, 2, 3, 3, 5) if size >= 9 else pick(net, 1, min(size, 2)) for size in (x.height, x.width)]
    window = {"strides": [pick(net, 1, 1, 2, 3 if x.height > 9 else 1), pick(net, 1, 1, 2)]}
    style = pick(net, "pads", "pads", "SAME_UPPER", "SAME_LOWER", "VALID")
    if style != "pads":
        if pool:  # the runtime pools most maps only up to this stride; wider ones have their own test
            window["strides"] = list(map(min, window["strides"], kernel, strict=True))
        return kernel, window | {"auto_pad": style}
    pads = [int(net.rng.integers(size + (not pool))) for size in kernel * 2]
    extra = (
        {"ceil_mode": pick(net, 0, 1)}
        if pool
        else {"dilations": [pick(net, 1, 2) if size > 2 else 1 for size in kernel]}
    )
    return kernel, window | {"pads": pads} | extra


def conv(net, x):
    kernel, window = _window(net, x)
    return net.conv(x, pick(net, 4, 6, 16), kernel, **window)


def grouped_conv(net, x):
    kernel, window = _window(net, x)
    return net.conv(net.conv(x, 6, (1, 1)), 12, kernel, group=pick(net, 2, 3, 6), **window)


def depthwise_conv(net, x):
    kernel, window = _window(net, x)
    return net.conv(x, x.channels, kernel, group=x.channels, **window)


def max_pool(net, x):
    kernel, window = _window(net, x, pool=True)
    return net.pool("MaxPool", x, kernel, **window)


def average_pool(net, x):
    kernel, window = _window(net, x, pool=True)
    return net.pool("AveragePool", x, kernel, count_include_pad=pick(net, 0, 1), **window)


def activation(net, x):
    name = pick(net, "Relu", "LeakyRelu", "Elu", "Selu", "Tanh", "HardSwish", "HardSigmoid", "Softplus", "Mish", "Erf")
    return net.same(name, x)


def parametrised_activation(net, x):
    return pick(
        net,
        lambda: net.same("Clip", x, 0.0, 6.0),
        lambda: net.same("PRelu", x, net.normal(x.channels, 1, 1)),
        lambda: net.same("Mul", x, net.same("Sigmoid", x).name),
        lambda: x._replace(name=net.op("Sub", net.normal(1, x.channels, 1, 1), x.name)),
    )()


def unfused_batch_norm(net, x):
    return net.batch_norm(net.same("Relu", x))


def local_response_norm(net, x):
    return net.same("LRN", x, size=pick(net, 3, 5), alpha=0.3, beta=pick(net, 0.5, 0.75), bias=pick(net, 1.0, 2.0))


def residual(net, x):
    branch = net.conv(net.same("Relu", net.conv(x, 4)), x.channels)
    return net.same(pick(net, "Add", "Sum", "Max"), x, branch.name)


def branches(net, x):
    parts = [net.conv(x, 2, (1, 5)), net.conv(x, 3, (5, 1)), x]
    return x._replace(
        name=net.op("Concat", *(part.name for part in parts), axis=pick(net, 1, -3)), channels=x.channels + 5
    )


def shuffle(net, x):
    x = net.conv(x, 6, (1, 1))
    left, right = net.op("Split", x.name, [3, 3], axis=1, outputs=2)
    joined = net.op("Concat", left, net.conv(x._replace(name=right, channels=3), 3).name, axis=1)
    groups = net.op("Transpose", net.op("Reshape", joined, [-1, 2, 3, x.height, x.width]), perm=[0, 2, 1, 3, 4])
    return x._replace(name=net.op("Reshape", groups, [-1, 6, x.height, x.width]))


def slices(net, x):
    x = net.conv(x, 6, (1, 1))
    step = pick(net, 1, 2)
    name = net.op("Slice", x.name, [1, 0], [-1, 2**62], [1, 3], [step, 2])
    return Map(name, 4 // step, x.height, (x.width + 1) // 2)


def picked_channels(net, x):
    """As torchvision's Inception rescales its input."""
    one = net.op("Unsqueeze", net.op("Mul", net.op("Gather", x.name, 1, axis=1), 0.5), [1])
    return x._replace(name=net.op("Concat", one, net.op("Gather", x.name, [-1, 0], axis=1), axis=1), channels=3)


def pad(net, x):
    mode, wide = pick(net, "constant", "reflect", "edge", "wrap"), min(x.height, x.width) > 2
    extra = int(mode == "constant")
    name = net.op("Pad", x.name, [0, extra, 2 * wide, 0, 0, 0, wide, wide], *[0.5] * extra, mode=mode)
    return Map(name, x.channels + extra, x.height + 3 * wide, x.width + wide)


def channels_last(net, x):
    x = net.conv(x, 6, (1, 1))
    normed = net.op("LayerNormalization", net.op("Transpose", x.name, perm=[0, 2, 3, 1]), net.normal(6), net.normal(6))
    mixed = net.op("Add", net.op("MatMul", normed, net.normal(6, 4, spread=0.4)), net.normal(4))
    return x._replace(name=net.op("Transpose", mixed, perm=[0, 3, 1, 2]), channels=4)


def channel_mean(net, x):
    return net.same("Mul", x, net.op("Sigmoid", net.op("ReduceMean", x.name, [1])))


def squeeze_and_excite(net, x):
    """Only a screen passes through it."""
    gate = net.conv(x._replace(name=net.op("GlobalAveragePool", x.name), height=1, width=1), x.channels, (1, 1))
    return net.same("Mul", x, net.op("Sigmoid", gate.name))


def every_elementwise_operator(net, x):
    """Side by side, on positive values, which all of them accept."""
    positive = net.op("Add", net.op("Abs", x.name), 0.5)
    parts = [net.op(name, positive) for name in sorted(UNARY - {"Cast", "Exp"})]
    parts += [net.op(name, positive, 0.9) for name in sorted(BROADCASTING)]
    parts += [net.op("Exp", net.op("Neg", positive)), net.op("Cast", x.name, to=TensorProto.FLOAT)]
    total = net.op("Squeeze", net.op("Unsqueeze", net.op("Identity", net.op("Sum", *parts)), [4]), [4])
    return x._replace(name=net.op("Mul", total, 0.05))


def without_cuda_kernels(net, x):
    """At opset 24."""
    parts = net.op("Celu", x.name, alpha=0.7), net.op("Swish", x.name, alpha=1.3), net.op("Selu", x.name)
    x = x._replace(name=net.op("Mean", *parts, net.op("Mish", x.name)))
    return net.pool("MaxPool", x, [2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1)


BLOCKS = [
    *(conv, grouped_conv, depthwise_conv, max_pool, average_pool, activation, parametrised_activation),
    picked_channels,
    *(unfused_batch_norm, local_response_norm, residual, branches, shuffle, slices, pad, channels_last, channel_mean),
]
