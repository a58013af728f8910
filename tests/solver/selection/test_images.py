import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse

from perfatlas.solver.selection.descriptions import describe, images_of, pattern_of
from perfatlas.solver.selection.images import block_image, histogram_image, resized_image, weight_image


def random_matrix(rows, seed, density=0.05):
    return sparse.random_array((rows, rows), density=density, format="csr", rng=seed)


def level(share):
    return 32 + 223 * share


@given(st.integers(2, 150), st.integers(0, 99), st.sampled_from([8, 32]))
def test_image_1_is_a_bilinear_resize_of_the_dense_pattern(rows, seed, size):
    A = random_matrix(rows, seed, density=0.3)
    resized = ndimage.zoom(
        (A.toarray() != 0).astype(float), size / rows, order=1, mode="nearest", grid_mode=True
    )
    assert np.abs(resized_image(A, size)[..., 0] - resized * level(np.log10(rows) / 6)).max() <= 0.5 + 1e-9


@given(st.integers(1, 150), st.integers(0, 99))
def test_image_2_matches_a_walk_over_dense_blocks(rows, seed):
    A = random_matrix(rows, seed)
    dense, image = A.toarray(), block_image(A, 8)
    lines = [[line for line in range(rows) if line * 8 // rows == block] for block in range(8)]
    for i, j in np.ndindex(8, 8):
        block = dense[np.ix_(lines[i], lines[j])]
        expected = [0, 0, 0]
        if block.any():
            value = (block[block != 0].mean() - A.data.min()) / np.ptp(A.data) if A.nnz > 1 else 1
            expected = level(np.array([value, 1 + np.log10(np.mean(block != 0)) / 6, np.log10(rows) / 6]))
        assert image[i, j] == pytest.approx(expected, abs=0.501)


def test_a_wide_range_of_values_is_shown_by_its_logarithm():
    red = block_image(sparse.diags_array([1.0, -(2.0**500), 2.0**1000], format="csr"), 3)[..., 0]
    assert red.diagonal().tolist() == [32, 144, 255]


def test_a_stored_zero_sets_no_pixel():
    A = sparse.csr_array(([0.0, 1.0], [0, 1], [0, 1, 2]))
    for image in (resized_image(A, 2), block_image(A, 2)):
        assert image.any(axis=2).tolist() == [[False, False], [False, True]]


def test_resizing_loses_a_lone_entry_that_blocks_keep_and_neither_needs_a_dense_copy():
    A = sparse.csr_array(([1.0], ([5], [900_000])), shape=(10**6, 10**6))
    assert not resized_image(A, 32).any()
    assert np.argwhere(block_image(A, 32).any(axis=2)).tolist() == [[0, 28]]


def test_a_description_gives_its_images_and_pattern_back():
    A = random_matrix(50, 0) + sparse.eye_array(50)
    frame = pd.DataFrame([describe(A, 16)])
    assert np.array_equal(images_of(frame, 1)[0], resized_image(A, 16))
    assert np.array_equal(images_of(frame, 2)[0], block_image(A, 16))
    assert np.array_equal(pattern_of(frame.iloc[0]), A.toarray() != 0)


def test_our_images_ignore_the_scale_of_rows_and_the_histogram_their_order_too():
    random = np.random.default_rng(0)
    A = sparse.csr_array(random.normal(size=(40, 40)) * (random.random((40, 40)) < 0.2))
    order = random.permutation(40)
    scaled = sparse.csr_array(
        sparse.diags_array(2.0 ** random.integers(-40, 40, 40) * random.choice([-1, 1], 40)) @ A
    )
    for draw in (weight_image, histogram_image):
        assert np.array_equal(draw(scaled, 8), draw(A, 8))
    assert np.array_equal(histogram_image(A[order][:, order], 8), histogram_image(A, 8))


def test_our_images_of_a_small_matrix_as_worked_out_on_paper():
    A = sparse.csr_array([[3.0, -1], [1, 0]])
    quarter, three_quarters = round(32 + 223 * 0.25**0.5), round(32 + 223 * 0.75**0.5)
    assert weight_image(A, 2)[..., :3].tolist() == [
        [[0, 0, three_quarters], [quarter, 0, 0]],
        [[0, 255, 0], [0, 0, 0]],
    ]
    red, green = (np.argwhere(histogram_image(A, 8)[..., channel]).tolist() for channel in (0, 1))
    assert (red, green) == ([[4, 7]], [[0, 7], [4, 7]])
