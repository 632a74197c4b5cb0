"""A tiny vision transformer, written as each library exports it."""

import numpy as np

from tests.support.graphs import Net

PATCH, ROWS, COLUMNS, WIDTH, HEADS = 4, 9, 11, 16, 2
DEPTH, TOKENS = WIDTH // HEADS, ROWS * COLUMNS + 1


def _dense(net, x, inputs, outputs):
    return net.op(
        "Add", net.normal(outputs, spread=0.2), net.op("MatMul", x, net.normal(inputs, outputs, spread=inputs**-0.5))
    )


def _norm(net, x):
    return net.op("LayerNormalization", x, 1 + net.normal(WIDTH, spread=0.1), net.normal(WIDTH, spread=0.1))


def _heads(net, x, order=(0, 2, 1, 3)):
    return net.op("Transpose", net.op("Reshape", x, [1, TOKENS, -1, DEPTH]), perm=order)


def _merged(net, x):
    return _dense(net, net.op("Reshape", net.op("Transpose", x, perm=[0, 2, 1, 3]), [1, TOKENS, WIDTH]), WIDTH, WIDTH)


def optimum(net, x):
    queries, keys, values = (_dense(net, x, WIDTH, WIDTH) for _ in range(3))
    scores = net.op("Div", net.op("MatMul", _heads(net, queries), _heads(net, keys, (0, 2, 3, 1))), DEPTH**0.5)
    weights = net.op("Softmax", net.op("Add", scores, np.zeros((1, 1, TOKENS, TOKENS))), axis=-1)
    return _merged(net, net.op("MatMul", net.op("Where", net.op("IsNaN", weights), 0.0, weights), _heads(net, values)))


def timm(net, x):
    stacked = net.op("Reshape", _dense(net, x, WIDTH, 3 * WIDTH), [1, TOKENS, 3, HEADS, DEPTH])
    parts = net.op("Split", net.op("Transpose", stacked, perm=[2, 0, 3, 1, 4]), [1, 1, 1], axis=0, outputs=3)
    queries, keys, values = (net.op("Squeeze", part, [0]) for part in parts)
    keys = net.op("Mul", net.op("Transpose", keys, perm=[0, 1, 3, 2]), [DEPTH**-0.25])
    weights = net.op("Softmax", net.op("MatMul", net.op("Mul", queries, [DEPTH**-0.25]), keys), axis=-1)
    return _merged(net, net.op("MatMul", weights, values))


def torchvision(net, x):
    """The tokens come first, and the batch second."""
    stacked = net.op(
        "Reshape", _dense(net, net.op("Transpose", x, perm=[1, 0, 2]), WIDTH, 3 * WIDTH), [TOKENS, 1, 3, WIDTH]
    )
    stacked = net.op("Squeeze", net.op("Transpose", net.op("Unsqueeze", stacked, [0]), perm=[3, 1, 2, 0, 4]), [3])
    queries, keys, values = (
        net.op("Transpose", net.op("Reshape", net.op("Gather", stacked, part), [TOKENS, HEADS, DEPTH]), perm=order)
        for part, order in enumerate([(1, 0, 2), (1, 2, 0), (1, 0, 2)])
    )
    weights = net.op("Softmax", net.op("Mul", net.op("MatMul", queries, keys), DEPTH**-0.5), axis=-1)
    rows = net.op("Reshape", net.op("Transpose", net.op("MatMul", weights, values), perm=[1, 0, 2]), [TOKENS, WIDTH])
    mixed = net.op("Gemm", rows, net.normal(WIDTH, WIDTH, spread=0.3), net.normal(WIDTH), transB=1)
    return net.op("Transpose", net.op("Reshape", mixed, [TOKENS, 1, WIDTH]), perm=[1, 0, 2])


def fused(net, x):
    stacked = _dense(net, x, WIDTH, 3 * WIDTH)
    parts = [_heads(net, net.op("Slice", stacked, [WIDTH * part], [WIDTH * (part + 1)], [2])) for part in range(3)]
    return _merged(net, net.op("Attention", *parts))


STYLES = [optimum, timm, torchvision, fused]


def transformer(attention, path, *, averaged=False):
    net = Net(0, (ROWS * PATCH, COLUMNS * PATCH, 3), batch=1, opset=23 if attention is fused else 18)
    patches = net.conv(net.image, WIDTH, (PATCH, PATCH), strides=[PATCH] * 2, pads=[0] * 4)
    x = net.op("Transpose", net.op("Reshape", patches.name, [1, WIDTH, -1]), perm=[0, 2, 1])
    x = net.op("Add", net.op("Concat", net.normal(1, 1, WIDTH), x, axis=1), net.normal(1, TOKENS, WIDTH))
    for _ in range(2):
        x = net.op("Add", x, attention(net, _norm(net, x)))
        x = net.op("Add", x, _dense(net, net.op("Tanh", _dense(net, _norm(net, x), WIDTH, 32)), 32, WIDTH))
    if averaged:
        summary = net.op("ReduceMean", net.op("Slice", x, [1], [TOKENS], [1]), [1], keepdims=0)
    else:
        summary = net.op("Gather", _norm(net, x), 0, axis=1)
    return net.save(net.op("Mul", net.linear(summary, WIDTH, 5), 20.0), path)
