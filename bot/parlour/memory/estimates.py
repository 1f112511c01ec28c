"""Estimates the score of every message in a member's blocks, without reading any of them."""

import math
from collections.abc import Mapping, Sequence

from parlour.storage.search.message_blocks import Packed

MAX_SUM = 255


class Estimates:
    """Scores by position. One can be too high, since a Bloom filter may seem to hold a term that it lacks."""

    def __init__(self, packed: Packed, weights: Mapping[str, float], bulks: Sequence[float]) -> None:
        """A message's score is divided by the entry of `bulks` for its length."""
        self._lengths = packed.lengths
        self._bulks = bulks
        self._scale = (MAX_SUM - len(weights)) / (sum(weights.values()) or 1)  # leaves room for rounding up
        self._sums = _sums(packed, {term: math.ceil(weight * self._scale) for term, weight in weights.items()})

    def at(self, position: int) -> float:
        return self._sums[position] / self._scale / self._bulks[self._lengths[position]]

    def best(self, count: int) -> list[int]:
        """The positions that hold the most weight, by falling score. Of equal ones, the newest comes first."""
        positions: list[int] = []
        for value in range(MAX_SUM, 0, -1):
            position = len(self._sums)
            while len(positions) < count and (position := self._sums.rfind(value, 0, position)) >= 0:
                positions.append(position)
        return sorted(positions, key=self.at, reverse=True)


def _sums(packed: Packed, weights: Mapping[str, int]) -> bytearray:
    """For each position, the weight of the terms that it seems to hold.

    A loop over 100,000 messages would be too slow. So each byte of one long number adds up the weights of one message,
    and eight such numbers cover them all.
    """
    sums = bytearray(len(packed.lengths))
    width = len(sums) // 8
    lowest_bits = int.from_bytes(b"\1" * width)
    for shift in range(8):
        total = sum(((packed.holders[term] >> shift) & lowest_bits) * weight for term, weight in weights.items())
        sums[shift::8] = total.to_bytes(width, "little")
    return sums
