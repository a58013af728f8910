import numpy as np

from perfatlas.solver.selection.network.cnn import train_and_predict


def striped(count, seed):
    """Noisy images whose label says which quarter is bright."""
    random = np.random.default_rng(seed)
    images, labels = random.integers(0, 60, (count, 32, 32, 3), dtype=np.uint8), random.integers(0, 4, count)
    for image, label in zip(images, labels, strict=True):
        image[8 * label : 8 * label + 8] += 150
    return images, labels


def test_the_cnn_learns_and_repeats_from_its_seed_whatever_ran_before():
    (images, labels), (test, answers) = striped(60, 0), striped(20, 1)

    def train(seed):
        return train_and_predict(
            images, labels, test, classes=24, steps=50, batch=16, seed=seed, each_step=True
        )

    first, other, again = train(0), train(1), train(0)
    assert (first[-1] == answers).mean() >= 0.9 > (first[0] == answers).mean()
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
