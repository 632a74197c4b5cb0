"""Learns from earlier searches on the same image, which costs no queries."""

import numpy as np

from onepixel_fast.strategies.guided.answers import Answers
from onepixel_fast.strategies.guided.explorer import Explorer

MOST_RECALLED = 200_000  # edits; bounds the cost per target when a model has a thousand classes


def recall(explorer: Explorer) -> None:
    """Wherever one known candidate is another with an edit more, read that edit as a move on a base."""
    edits, scores = explorer.task.known()
    if not len(edits):
        return
    count = MOST_RECALLED // edits.shape[1]
    edits, leads = edits[:count], np.concatenate([explorer.read(scores[:count]), explorer.clean])
    # A set of edits is named by the wrapping sum of its edits' hashes, so the empty set is 0.
    hashes = edits.astype(np.uint64) @ explorer.task.rng.integers(2**64, size=edits.shape[2], dtype=np.uint64)
    hashes = (hashes ^ (hashes >> 29)) * (hashes | 1) + 1
    real = np.ones(hashes.shape, bool)
    real[:, 1:] = hashes[:, 1:] != hashes[:, :-1]  # short candidates repeat their last edit
    names = np.append((hashes * real).sum(axis=1, dtype=np.uint64), np.uint64(0))
    order = np.argsort(names, kind="stable")
    rows, places = np.nonzero(real)
    base_names = names[rows] - hashes[rows, places]
    bases = order[np.searchsorted(names[order], base_names).clip(max=len(names) - 1)]
    usable, alone = names[bases] == base_names, base_names == 0
    explorer.history.add(Answers(edits[rows[usable], places[usable]], leads[rows[usable]], leads[bases[usable]]))
    explorer.unedited.tried.add(Answers(edits[rows[alone], 0], leads[rows[alone]], explorer.clean))
