"""The painting and index kernels in NumPy, for tests and benches."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def paint_in_numpy(bases, shape, encoding, slots, edits):
    batch, (height, width, channels) = bases[slots], shape
    if encoding.channels_first:
        view = batch.reshape(-1, channels, height, width).transpose(0, 2, 3, 1)
    else:
        view = batch.reshape(-1, *shape)
    for edit in edits.transpose(1, 0, 2):
        colours = encoding.table[np.arange(channels), edit[:, 2:][:, encoding.order]]
        view[np.arange(len(batch)), edit[:, 0], edit[:, 1]] = colours
    return batch


def changed_rows_in_numpy(images, slots, edits):
    """Under a padded 3x3 window: the changed outputs, and each one's changed inputs or -1, as batch-wide positions."""
    painted = images[slots]
    for edit in edits.transpose(1, 0, 2):
        painted[np.arange(len(painted)), edit[:, 0], edit[:, 1]] = edit[:, 2:]
    changed = (painted != images[slots]).any(axis=3)
    positions = np.where(changed, np.arange(changed.size).reshape(changed.shape), -1)
    padded = np.pad(positions, ((0, 0), (1, 1), (1, 1)), constant_values=-1)
    taps = sliding_window_view(padded, (3, 3), axis=(1, 2)).reshape(-1, 9)
    outputs = np.flatnonzero(taps.max(axis=1) >= 0)
    return outputs, taps[outputs]
