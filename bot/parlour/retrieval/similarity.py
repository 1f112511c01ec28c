"""Stores and compares vectors, in plain Python.

A vector's signs take a thirty-second of its size, so many fit in memory. They pick a shortlist, and only those
vectors are then read and compared in full.
"""

import heapq
import math
import operator
import struct
from collections.abc import Iterable, Sequence

Vector = Sequence[float]


def unit(vector: Vector) -> list[float]:
    length = math.hypot(*vector) or 1
    return [value / length for value in vector]


def signs(vector: Vector) -> bytes:
    """One bit for each dimension."""
    bits = "".join([str(int(value > 0)) for value in vector])
    return int(bits, 2).to_bytes(len(vector) // 8 + 1)


def pack(vector: Vector) -> bytes:
    """At length one, in half precision."""
    return struct.pack(f"<{len(vector)}e", *unit(vector))


def shortlist(vector: Vector, candidates: Iterable[tuple[int, int]], count: int) -> list[int]:
    """The ids whose signs are most like this vector's. Each candidate is an id and its signs as a number."""
    wanted = int.from_bytes(signs(vector))
    distances = (((wanted ^ bits).bit_count(), key) for key, bits in candidates)
    return [key for _distance, key in heapq.nsmallest(count, distances)]


def cosine(unit_vector: Vector, packed: bytes) -> float:
    return float(sum(map(operator.mul, unit_vector, struct.unpack(f"<{len(packed) // 2}e", packed))))
