import numpy as np
from skimage.draw import polygon2mask

import invasion_core as ic
from invasion_core.imaging.segmentation.simulation import simulate_images


def test_the_outlines_are_where_the_texture_is():
    for image, outlines, _ in zip(*simulate_images(3), strict=True):
        roughness = np.hypot(*np.gradient(image.astype(float)))
        masks = [polygon2mask(image.shape, outline[:, ::-1]) for outline in outlines]
        assert not (masks[0] & masks[1]).any()
        for mask in masks:
            assert roughness[mask].mean() > 2 * roughness[~(masks[0] | masks[1])].mean()


def test_the_files_hold_the_arrays_and_replace_a_larger_simulation(cli, tmp_path):
    for n_images in 5, 4:
        assert cli("segment", "simulate", "-o", tmp_path, "--images", n_images, "--tumors", 2).status == 0
    images, outlines, _ = simulate_images(4, n_tumors=2)
    files = sorted((tmp_path / "images").iterdir())
    np.testing.assert_array_equal([ic.read_image(file).data[0, 0, 0] for file in files], images)
    tracings = ic.read_contours(tmp_path / "tracings.parquet")
    assert tracings.attributes["tumor"].to_pylist() == ["T1"] * 4 + ["T2"] * 4
    assert tracings.attributes["image_name"][5].as_py() == files[2].name
    np.testing.assert_array_equal(tracings[5], outlines[2][1])
