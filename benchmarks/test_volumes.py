"""Stacks of masks in memory."""

import numpy as np

import invasion_core as ic
from benchmarks.peers import volumes as peers
from benchmarks.race import Peer, row


def balls(n):
    """A label stack with one ball, 10 to 14 um in radius, in each cell of a grid. Voxels are 0.5 x 0.5 x 2 um."""
    radii = np.random.default_rng(0).uniform(10, 14, n)
    z, y, x = np.indices((16, 64, 64))
    distance = np.sqrt((2 * z - 15.3) ** 2 + (y / 2 - 15.9) ** 2 + (x / 2 - 16.1) ** 2)
    cells = np.array([(distance < radius) * np.uint16(label) for label, radius in enumerate(radii, 1)])
    return cells.reshape(2, -1, 10, 16, 64, 64).transpose(0, 3, 1, 4, 2, 5).reshape(32, -1, 640), radii


@row("ic.imaging.trace_volumes, scored", "3D objects", 20, 100, 1000)
def test_volumes(race, n):
    stack, radii = balls(n)
    ours, theirs = race(
        lambda: ic.score(ic.imaging.trace_volumes(stack, (0.5, 0.5, 2))),
        Peer("scikit-image", lambda: peers.measure_objects(stack, (2, 0.5, 0.5))),
    )
    np.testing.assert_allclose(ours["volume"], [volume for volume, _, _ in theirs])
    np.testing.assert_allclose(ours["surface"], 4 * np.pi * radii**2, rtol=0.02)
