"""What the tools keep between a sample's windows, held against the whole trace of the same program."""

import numpy as np
import pytest

from perfatlas.locality import _native
from perfatlas.locality.engine.collectors.chunk import Chunk
from perfatlas.locality.engine.trace_options import SET_CLASSES, Sampling

DATA_LINES = range(0x700000000 // 64, 0x700200000 // 64)


def changes(records, classes):
    """By chosen class, its lines of the program's data without repeats, which is all that its sets hear."""
    lines = Chunk(records).lines()
    lines = lines[(lines >= DATA_LINES.start) & (lines < DATA_LINES.stop)].astype(np.int64)
    each = [lines[lines % SET_CLASSES == chosen] for chosen in classes]
    return [own[np.diff(own, prepend=-1) != 0].tolist() for own in each]


@pytest.mark.parametrize("has_avx2", sorted({False, _native.HAS_AVX2}))
def test_the_chosen_sets_hear_all_that_changes_them(record, build, monkeypatch, has_avx2):
    monkeypatch.setattr(_native, "HAS_AVX2", has_avx2)
    program, sampling = build("scattered.c", "-static"), Sampling(0.05, window=5000, growth=0, seed=7)
    whole, sample = record(program, markers=True), record(program, markers=True, sampling=sampling)
    batches = [batch for _, batch in sample.batches] + [batch for batch, _ in sample.thinned]
    kept = np.concatenate([batch.records for batch in sorted(batches, key=lambda batch: batch.start)])
    expected = changes(whole.records, sampling.chosen_classes)
    assert changes(kept, sampling.chosen_classes) == expected and min(map(len, expected)) > 100
    assert len(kept) < len(whole.records) / 8
    touched = len(Chunk(sample.records).lines()) + sum(touched for _, touched in sample.thinned)
    assert touched == len(Chunk(whole.records).lines()) > 1.05 * len(whole.records)
    assert sum(batch.instructions for batch in batches) == whole.instructions


def test_every_line_is_chosen_equally_often():
    classes = np.array([Sampling(0.05, seed=seed).chosen_classes for seed in range(800)])
    assert (classes % 32 == np.arange(32)).all()
    assert np.bincount(classes.ravel(), minlength=SET_CLASSES) == pytest.approx(50, abs=28)
