"""Learns from earlier searches on the same image, which costs no queries."""

import numpy as np

from onepixel_fast.strategies.guided.answers import Answers
from onepixel_fast.strategies.guided.explorer import Explorer

MOST_RECALLED = 50_000  # keeps the cost per target bounded when a model has a thousand classes


def recall(explorer: Explorer) -> None:
    """Read each known candidate as a move on a base, where that base's own scores are known too."""
    edits, scores = explorer.task.known()
    if not len(edits):
        return
    edits, leads = edits[:MOST_RECALLED], explorer.read(scores[:MOST_RECALLED])
    # A set of edits is named by the wrapping sum of its edits' hashes, so the empty set is 0.
    hashes = edits.astype(np.uint64) @ explorer.task.rng.integers(2**64, size=edits.shape[2], dtype=np.uint64)
    hashes = (hashes ^ (hashes >> 29)) * (hashes | 1) + 1
    last = hashes[:, -1]
    base_names = np.where(hashes == last[:, None], 0, hashes).sum(axis=1, dtype=np.uint64)
    names, rows = np.unique(np.append(base_names + last, np.uint64(0)), return_index=True)
    places = np.searchsorted(names, base_names).clip(max=len(names) - 1)
    usable = names[places] == base_names
    before = np.concatenate([leads, explorer.clean])[rows[places[usable]]]
    explorer.learn(Answers(edits[usable, -1], leads[usable], before))
    alone = base_names == 0
    explorer.unedited.tried.add(Answers(edits[alone, -1], leads[alone], explorer.clean))
