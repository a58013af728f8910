"""Slow and plain versions of what the engine computes, to test it against."""

from collections import Counter, defaultdict


def stack_distances(keys):
    """Each key's depth in an LRU stack, or -1."""
    stack, seen, distances = [], set(), []
    for key in keys:
        depth = stack.index(key) if key in seen else -1
        if depth >= 0:
            del stack[depth]
        stack.insert(0, key)
        seen.add(key)
        distances.append(depth)
    return distances


def counted(distances):
    """Cold accesses, and the sorted pairs of distance and count."""
    counts = Counter(distances)
    return counts.pop(-1, 0), sorted(counts.items())


def listed(histogram):
    """A Histogram in the form of `counted`."""
    return histogram.cold, list(zip(histogram.distances.tolist(), histogram.counts.tolist(), strict=True))


def lines_touched(addresses, sizes, line_size):
    if line_size == 1:
        return list(addresses)
    return [
        line
        for address, size in zip(addresses, sizes, strict=True)
        for line in range(address // line_size, min(address + max(size, 1) - 1, 2**64 - 1) // line_size + 1)
    ]


def cache_outcomes(lines, sets, ways):
    """For each line, whether it misses."""
    held, missed = defaultdict(list), []
    for line in lines:
        recent = held[line % sets]
        missed.append(line not in recent)
        if line in recent:
            recent.remove(line)
        recent.insert(0, line)
        del recent[ways:]
    return missed


def cache_misses(lines, sets, ways):
    return sum(cache_outcomes(lines, sets, ways))
