import cv2
import numpy as np
import shapely
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import invasion_core as ic
from invasion_core.imaging import pixel_edges, trace


def chains(mask):
    found, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return [chain[:, 0] for chain in found if len(chain) >= 3]


def test_a_block_gets_its_pixel_count():
    (chain,) = chains(np.pad(np.ones((5, 5)), 2))
    assert shapely.Polygon(chain).area == 16
    assert pixel_edges(ic.Contours.from_arrays([chain]))[0].tolist() == [[2, 2], [7, 2], [7, 7], [2, 7]]


@given(arrays(np.bool_, array_shapes(min_dims=2, max_dims=2, min_side=3, max_side=14), fill=st.nothing()))
def test_opencv_chains_become_the_traced_outlines(mask):
    traced = trace(mask)
    outlines = {tuple(traced[row][0]): traced[row].tolist() for row in range(len(traced))}
    for chain in chains(mask):
        forms = [chain, chain[::-1], np.roll(chain, 2, axis=0), np.vstack([chain, chain[:1]]), chain - 50]
        edges = pixel_edges(ic.Contours.from_arrays(forms))
        assert [(edges[row] + 50 * (row == 4)).tolist() for row in range(5)] == [outlines[tuple(chain[0])]] * 5


def test_other_rows_stay():
    chain = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    rows = [[(0, 0), (4, 0), (4, 4)], [], [(1, 1), (2, 2)], chain + 0.5, chain * np.nan, chain, chain]
    plain = ic.Contours.from_arrays(rows, {"id": list("abcdefg")})
    faults = np.array([0, 0, 0, 0, 0, 10, 0], np.uint8)
    edges = pixel_edges(ic.Contours(plain.x, plain.y, plain.offsets, plain.attributes, faults))
    for row in range(6):
        np.testing.assert_array_equal(edges[row], plain[row])
    np.testing.assert_array_equal(edges[6], 2 * chain)
    assert edges.attributes.equals(plain.attributes)
    assert edges.faults.tolist() == faults.tolist()
