"""Matrices on regular meshes that need a multigrid's whole repertoire."""

from itertools import combinations, product

import numpy as np
import scipy.sparse as sp


def _edges(shape, offset):
    numbers = np.arange(np.prod(shape)).reshape(shape)
    first = tuple(slice(max(-step, 0), size - max(step, 0)) for step, size in zip(offset, shape, strict=True))
    second = tuple(slice(max(step, 0), size + min(step, 0)) for step, size in zip(offset, shape, strict=True))
    rows = np.arange(numbers[first].size)
    ends = np.concatenate([numbers[first].ravel(), numbers[second].ravel()])
    signs = np.repeat([-1.0, 1.0], len(rows))
    return sp.csr_array((signs, (np.tile(rows, 2), ends)), shape=(len(rows), numbers.size))


def rough_diffusion(side, decades=3, seed=0):
    """A plate whose conductivity jumps from patch to patch, cooled along one edge."""
    patches = 10 ** np.random.default_rng(seed).uniform(0, decades, (side // 5, side // 5))
    resistance = 1 / np.kron(patches, np.ones((5, 5))).ravel()
    A = sp.diags_array((np.arange(side**2) < side) / resistance)
    for offset in ((0, 1), (1, 0)):
        edges = _edges((side, side), offset)
        A = A + edges.T @ sp.diags_array(2 / (abs(edges) @ resistance)) @ edges
    return sp.csr_array(A)


def truss(shape, clamped=True):
    """A lattice of springs, and its rigid-body modes as columns."""
    axes = len(shape)
    offsets = [offset for offset in product((-1, 0, 1), repeat=axes) if offset > (0,) * axes]
    stretches = [sp.kron(_edges(shape, each), [np.array(each) / np.linalg.norm(each)]) for each in offsets]
    A = sp.csr_array(sum(each.T @ each for each in stretches))
    points, unit = np.indices(shape).reshape(axes, -1).T, np.eye(axes)
    modes = [np.tile(direction, len(points)) for direction in unit]
    for i, j in combinations(range(axes), 2):
        modes.append((np.outer(points[:, j], unit[i]) - np.outer(points[:, i], unit[j])).ravel())
    free = np.repeat(points[:, 0] >= clamped, axes)
    return A[free][:, free], np.array(modes).T[free]
