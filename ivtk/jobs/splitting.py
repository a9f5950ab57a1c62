"""Sharing records out among jobs."""

import heapq
from collections.abc import Mapping


def balance(sizes: Mapping[str, float], jobs: int) -> list[list[str]]:
    """At most `jobs` non-empty shares of near-equal size: longest first, to the lightest."""
    shares: list[list[str]] = [[] for _ in range(min(jobs, len(sizes)))]
    loads = [(0.0, 0, number) for number in range(len(shares))]
    for key in sorted(sizes, key=lambda key: (-sizes[key], key)):
        load, count, number = loads[0]
        shares[number].append(key)
        heapq.heapreplace(loads, (load + sizes[key], count + 1, number))
    return [sorted(share) for share in shares]
