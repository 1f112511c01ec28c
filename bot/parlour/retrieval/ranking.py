"""Merges the rankings by keywords and by meaning."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

DEPTH = 40


class Ranking(NamedTuple):
    """What one way of searching found."""

    scores: dict[int, float]
    """By id. Higher is better."""
    fits: bool
    """Whether the best of it has enough to do with the query."""


NOTHING = Ranking({}, fits=False)


def fuse(rankings: Sequence[Ranking]) -> dict[int, float]:
    """Adds up the rankings' scores, each scaled from 0 to 1. Gives nothing unless one of the rankings fits."""
    fused: defaultdict[int, float] = defaultdict(float)
    if any(ranking.fits for ranking in rankings):
        for scores, _fits in rankings:
            best = heapq.nlargest(DEPTH, scores, key=scores.__getitem__)
            lowest = scores[best[-1]] if len(best) == DEPTH else 0
            for key in best:
                fused[key] += (scores[key] - lowest) / (scores[best[0]] - lowest or 1)
    return fused
