import json
import os
import pickle
import struct
from pathlib import PurePosixPath

import h5py
import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image as Pillow
from PIL.PngImagePlugin import PngInfo

import invasion_core as ic
from invasion_core.errors import NoOutlinesError
from invasion_core.io.images.formats import images_in
from invasion_core.pipeline.screen.plates import find_images
from invasion_core.pipeline.screen.stacks import read_stacks
from tests.io.microscope_files import CHANNELS, WRITERS, write_czi

LABELS = np.zeros((24, 40), np.uint16)
LABELS[2:8, 3:10], LABELS[12:22, 20:31] = 4, 300
SIZES = [42, 110]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 4096, shape, np.uint16)


def rows(path):
    return ic.read_mask(path).attributes.to_pydict()


@pytest.mark.parametrize("array", [LABELS, LABELS.astype(">i4"), np.asfortranarray(LABELS), LABELS[..., None]])
def test_npy(tmp_path, array):
    np.save(tmp_path / "m.npy", array)
    assert rows(tmp_path / "m.npy")["n_pixels"] == SIZES


@pytest.mark.parametrize("masks", [LABELS, np.asfortranarray(LABELS.astype(">u4")), LABELS[None]])
def test_cellpose(tmp_path, masks):
    others = {"flows": [np.zeros((2, 5), "f4"), []], "diameter": np.float64(30), "model_path": PurePosixPath("cyto3")}
    np.save(tmp_path / "a_seg.npy", {"outlines": masks * 0, "masks": masks, **others})
    found = rows(tmp_path / "a_seg.npy")
    assert (found["label"], found["n_pixels"]) == ([4, 300], SIZES)


@pytest.mark.parametrize("function", [os.mkdir, np.savetxt])
def test_a_pickle_runs_nothing(tmp_path, function):
    class Call:
        def __reduce__(self):
            return function, (str(tmp_path / "made"), 0o700 if function is os.mkdir else [1])

    np.save(tmp_path / "a_seg.npy", {"masks": Call()})
    with pytest.raises(ic.InputError):
        rows(tmp_path / "a_seg.npy")
    assert not (tmp_path / "made").exists()
    pickle.loads(pickle.dumps(Call()))
    assert (tmp_path / "made").exists()


@pytest.mark.parametrize("content", [np.ones((50, 2)), np.arange(9), {"features": 1}, np.array([["a"] * 9] * 9)])
def test_other_arrays_are_no_masks(tmp_path, content):
    np.save(tmp_path / "a.npy", content)
    with pytest.raises(NoOutlinesError):
        rows(tmp_path / "a.npy")


def test_ilastik_axes_are_followed(tmp_path):
    movie = np.stack([LABELS > 0, LABELS > 9, LABELS > 999]).astype("u1") + 1
    with h5py.File(tmp_path / "m.h5", "w") as file:
        data = file.create_dataset("exported_data", data=movie.transpose(0, 2, 1)[..., None], chunks=(2, 8, 8, 1))
        data.attrs["axistags"] = json.dumps({"axes": [{"key": key} for key in "txyc"]})
    found = rows(tmp_path / "m.h5")
    assert (found["t"], found["n_pixels"], found["image_width"][0]) == ([0, 0, 1], [42, 110, 110], 40)


def test_hdf5_refusals(tmp_path):
    with h5py.File(tmp_path / "two.h5", "w") as file:
        file["a"] = file["b"] = LABELS
        file["c"] = LABELS
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("mask", (300_000, 300_000), "u1", chunks=True)
    with h5py.File(tmp_path / "outside.h5", "w") as file:
        file.create_dataset("mask", (9, 9), "u1", external=[(str(tmp_path / "two.h5"), 0, 81)])
    for name, cause in {"two": "several arrays", "huge": "the limit is", "outside": "in other files"}.items():
        with pytest.raises(ic.InputError, match=cause):
            rows(tmp_path / f"{name}.h5")


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
def test_bmp(tmp_path, mode):
    Pillow.fromarray(LABELS > 0).convert("RGB").convert(mode).save(tmp_path / "m.bmp")
    assert rows(tmp_path / "m.bmp")["n_pixels"] == SIZES


@pytest.mark.parametrize(("bits", "lossless"), [(12, False), (16, True)])
def test_deep_jpeg(tmp_path, bits, lossless):
    content = imagecodecs.jpeg8_encode(LABELS, level=100, bitspersample=bits, lossless=lossless)
    (tmp_path / "a.jpg").write_bytes(content)
    np.testing.assert_allclose(ic.read_image(tmp_path / "a.jpg").data[0, 0, 0], LABELS, atol=2)
    (tmp_path / "a.jpg").write_bytes(content[:-20])
    with pytest.raises(ic.InputError, match="cut short"):
        ic.read_image(tmp_path / "a.jpg")


def test_text_in_a_png_does_not_matter(tmp_path):
    text = PngInfo()
    text.add_text("long", "x" * 2**21, zip=True)
    text.add_text("short", "intact")
    Pillow.fromarray(LABELS).save(tmp_path / "m.png", pnginfo=text)
    (tmp_path / "m.png").write_bytes((tmp_path / "m.png").read_bytes().replace(b"intact", b"broken"))
    assert rows(tmp_path / "m.png")["n_pixels"] == SIZES


def group(path, version, **metadata):
    return zarr.create_group(path, zarr_format=version, attributes={"ome": metadata} if version == 3 else metadata)


def pyramid(path, version, data, axes, unit=None, **metadata):
    described = [{"name": axis} | ({"unit": unit} if unit and axis != "c" else {}) for axis in axes]
    levels = [
        {"path": f"s{k}", "coordinateTransformations": [{"type": "scale", "scale": [500 * 2**k] * len(axes)}]}
        for k in range(2)
    ]
    made = group(path, version, multiscales=[{"axes": described, "datasets": levels}], **metadata)
    made.create_array("s0", data=data, chunks=(2,) * (data.ndim - 2) + (16, 32))


def plate(path, version):
    """The image of well number k is k + 1 in DAPI and 9 in actin. The last well has no labels."""
    wells = ["B/3", "B/10", "C/3"]
    group(path, version, plate={"wells": [{"path": well} for well in wells]})
    for k, well in enumerate(wells):
        group(path / well, version, well={"images": [{"path": "0"}]})
        image = np.array([k + 1, 9], "f4").reshape(2, 1, 1) * np.ones(LABELS.shape, "f4")
        omero = {"channels": [{"label": name} for name in CHANNELS]}
        pyramid(path / well / "0", version, image, "cyx", "nanometer", omero=omero)
        if k < 2:
            group(path / well / "0/labels", version, labels=["organoids"])
            pyramid(path / well / "0/labels/organoids", version, LABELS * (4 * k < LABELS), "yx")
    return path


@pytest.mark.parametrize("version", [2, 3])
def test_a_plate(tmp_path, version, caplog):
    path = plate(tmp_path / "P1.ome.zarr", version)
    contours = ic.read_mask(path)
    found = contours.attributes.to_pydict()
    assert (found["well"], found["n_pixels"]) == (["B03", "B03", "B10"], [42, 110, 110])
    assert (found["label_name"], found["calibration_x"]) == (["organoids"] * 3, [0.5] * 3)
    assert "1 image without labels" in caplog.text
    assert ic.measure_image(contours.take([2, 0, 1]), path)["DAPI_mean"].to_pylist() == [2, 1, 1]
    assert rows(path / "B/3/0/labels/organoids")["n_pixels"] == SIZES
    assert [file[1:4] for file in find_images(path, None, [])] == [("P1", well, "0") for well in ("B03", "B10", "C03")]
    with pytest.raises(ic.InputError, match="holds 3 images"):
        ic.read_image(path)


def test_a_zarr_stack_in_chunks_of_several_planes(tmp_path):
    data = noise(3, 2, 5, 24, 40)
    pyramid(tmp_path / "a.zarr", 2, data, "tczyx")
    np.testing.assert_array_equal(ic.read_image(tmp_path / "a.zarr").data, data.swapaxes(1, 2))


def test_zarr_chunks_are_never_unpickled(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=LABELS, zarr_format=2)
    header = tmp_path / "a.zarr/.zarray"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"compressor": {"id": "pickle"}}))
    with pytest.raises(ic.InputError, match=r"unsupported.*pickle"):
        rows(tmp_path / "a.zarr")


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_microscope_file(tmp_path, suffix):
    data, path = noise(3, 2, 24, 40), tmp_path / f"a.{suffix}"
    WRITERS[suffix](path, [("only", data)])
    image = ic.read_image(path)
    np.testing.assert_array_equal(image.data, [data])
    assert (image.voxel_size, image.significant_bits) == (pytest.approx((0.5, 0.5, 2)), 12)
    assert image.channel_names == (("c1", "c2") if suffix == "lif" else CHANNELS)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ic.InputError, match="damaged"):
        ic.read_image(path)


def test_czi_in_zstandard(tmp_path):
    write_czi(tmp_path / "a.czi", [("", noise(3, 2, 24, 40))], zstd=True)
    np.testing.assert_array_equal(ic.read_image(tmp_path / "a.czi").data[0], noise(3, 2, 24, 40))


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_microscope_file_of_several_wells(tmp_path, suffix):
    images = [(name, noise(2, 2, 24, 40, seed=seed)) for seed, name in enumerate(["A1", "A1", "B2"])]
    path = tmp_path / f"plate.{suffix}"
    WRITERS[suffix](path, images)
    for part, (_, data) in zip(images_in(path), images, strict=True):
        np.testing.assert_array_equal(ic.read_image(part.path).data[0], data)
    assert [file[2:4] for file in find_images(path, None, [])] == [("A01", "1"), ("A01", "2"), ("B02", "")]
    with pytest.raises(ic.InputError, match=r"holds the images .*B2"):
        ic.read_image(path)


def test_plain_pages_are_channels_unless_the_outlines_name_planes(tmp_path):
    pages = np.arange(1, 6, dtype="f4").reshape(5, 1, 1) * np.ones(LABELS.shape, "f4")
    tifffile.imwrite(tmp_path / "plain.tif", pages)
    tifffile.imwrite(tmp_path / "depth.tif", pages, imagej=True, metadata={"axes": "ZYX"})
    square = [[(0, 0), (9, 0), (9, 9), (0, 9)]]
    table = ic.measure_image(ic.Contours.from_arrays(square), tmp_path / "plain.tif")
    assert [table[f"c{k}_mean"][0].as_py() for k in range(1, 6)] == [1, 2, 3, 4, 5]
    assert (
        ic.measure_image(ic.Contours.from_arrays(square, {"z": [3]}), tmp_path / "plain.tif")["c1_mean"][0].as_py() == 4
    )
    with pytest.raises(ic.InputError, match="5 slices"):
        ic.measure_image(ic.Contours.from_arrays(square), tmp_path / "depth.tif")


def test_a_screen_takes_plain_pages_for_the_channels_that_it_needs(tmp_path):
    data = noise(5, 24, 40)
    tifffile.imwrite(tmp_path / "B02.tif", data)
    files = find_images(tmp_path, None, [])
    np.testing.assert_array_equal(read_stacks(files, [""], ("5", "2"))[:2], [data[4:], data[1:2]])
    np.testing.assert_array_equal(read_stacks(files, [""], (None, "none"))[0], data)


def test_each_linked_ome_file_gives_its_own_planes(tmp_path):
    data = noise(2, 3, 24, 40)
    links = "".join(
        f'<TiffData FirstC="{c}" PlaneCount="3"><UUID FileName="c{c}.ome.tif">id{c}</UUID></TiffData>' for c in (0, 1)
    )
    for c in (0, 1):
        xml = (
            f'<OME UUID="id{c}"><Image><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="40" SizeY="24" SizeZ="3" '
            f'SizeC="2" SizeT="1" PhysicalSizeX="2"><Channel Name="a"/><Channel Name="b"/>{links}'
            "</Pixels></Image></OME>"
        )
        tifffile.imwrite(tmp_path / f"c{c}.ome.tif", data[c], description=xml, metadata=None, photometric="minisblack")
    image = ic.read_image((tmp_path / "c1.ome.tif").rename(tmp_path / "renamed.tif"))
    np.testing.assert_array_equal(image.data[0, :, 0], data[1])
    assert (image.channel_names, image.voxel_size[0]) == (("b",), 2)


def write_micro_manager(path, planes):
    """`planes` maps channel, slice, time and position to pixels."""
    summary = {"MicroManagerVersion": "2.0", "Frames": 1, "Channels": 2, "Positions": 2, "ChNames": CHANNELS}
    text, note = json.dumps(summary).encode().ljust(200), b'{"PixelSizeUm":0.65}\0\0'
    content, index = bytearray(40) + text, []
    for count, (place, plane) in enumerate(planes.items(), 1):
        start = len(content) + 2 + 8 * 12 + 4
        end = start + plane.nbytes
        tags = {256: plane.shape[1], 257: len(plane), 258: 16, 262: 1, 273: start, 278: len(plane), 279: plane.nbytes}
        index += [*place, len(content)]
        content += struct.pack("<H", 8) + b"".join(
            struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items()
        )
        content += struct.pack("<HHIII", 51123, 2, len(note), end, (end + len(note)) * (count < len(planes)))
        content += plane.tobytes() + note
    content[:40] = b"II*\0" + struct.pack("<9I", 240, 54773648, len(content), 483765892, 0, 99384722, 0, 2355492, 200)
    path.write_bytes(content + struct.pack(f"<{2 + len(index)}I", 3453623, len(planes), *index))


def test_each_micro_manager_file_gives_its_own_position(tmp_path):
    data = noise(2, 2, 24, 40)
    for position in (0, 1):
        planes = {(c, 0, 0, position): data[position, c] for c in (1, 0)}
        write_micro_manager(tmp_path / f"a_MMStack_Pos{position}.ome.tif", planes)
    image = ic.read_image(tmp_path / "a_MMStack_Pos1.ome.tif")
    np.testing.assert_array_equal(image.data, [[data[1]]])
    assert (image.channel_names, image.voxel_size) == (CHANNELS, (0.65, 0.65, None))
    write_micro_manager(tmp_path / "both.tif", {(0, 0, 0, position): data[position, 0] for position in (0, 1)})
    with pytest.raises(ic.InputError, match="2 separate images"):
        ic.read_image(tmp_path / "both.tif")


@pytest.mark.parametrize(("shape", "options"), [((90, 20), {"metadata": None}), ((20, 20), {})])
def test_a_smaller_second_image_is_no_thumbnail(tmp_path, shape, options):
    for each in ((60, 60), shape):
        tifffile.imwrite(tmp_path / "a.tif", noise(*each), append=True, **options)
    with pytest.raises(ic.InputError, match="2 separate images"):
        ic.read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"bigtiff": True}])
def test_a_zeroed_tail_is_refused(tmp_path, options):
    path = tmp_path / "a.tif"
    with tifffile.TiffWriter(path, bigtiff=options.pop("bigtiff", False)) as writer:
        for page in noise(4, 8, 8):
            writer.write(page, metadata=None, **options)
    content = path.read_bytes()
    with tifffile.TiffFile(path) as file:
        last = file.pages[-1].offset
    for length in range(8, last, 5):
        path.write_bytes(content[:length].ljust(len(content), b"\0"))
        with pytest.raises(ic.InputError):
            ic.read_image(path)


@pytest.mark.parametrize("unit", ["\\u03BCm", "\\u00b5m", "micrometres", "Microns"])
def test_imagej_units(tmp_path, unit):
    tifffile.imwrite(tmp_path / "a.tif", LABELS, imagej=True, resolution=(4, 4), metadata={"unit": unit})
    assert ic.read_image(tmp_path / "a.tif").voxel_size == (0.25, 0.25, None)


@pytest.mark.parametrize(("state", "size"), [("on", 0.68), ("off", None)])
def test_imagexpress_calibration(tmp_path, state, size):
    stated = {"state": ("bool", state), "x": ("float", 0.68), "y": ("float", 0.68), "units": ("string", "um")}
    props = "".join(f'<prop id="spatial-calibration-{k}" type="{t}" value="{v}"/>' for k, (t, v) in stated.items())
    xml = f"<MetaData><PlaneInfo>{props}</PlaneInfo></MetaData>"
    tifffile.imwrite(tmp_path / "a.tif", LABELS, description=xml, software="MetaSeries", metadata=None)
    assert ic.read_image(tmp_path / "a.tif").voxel_size == (size, size, None)


def test_ycbcr_is_read_as_colours(tmp_path):
    colours = noise(24, 40, 3).astype("u1")
    stored = np.array(Pillow.fromarray(colours).convert("YCbCr"))
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="ycbcr", subsampling=(1, 1), metadata=None)
    np.testing.assert_allclose(ic.read_image(tmp_path / "a.tif").data[0, 0], colours.transpose(2, 0, 1) * 1.0, atol=3)


def test_damaged_files_give_an_image_or_one_message(tmp_path):
    np.save(tmp_path / "a_seg.npy", {"masks": LABELS[:9, :9], "diameter": np.float32(3)})
    write_czi(tmp_path / "a.czi", [("", noise(1, 2, 4, 4))], zstd=True)
    write_micro_manager(tmp_path / "a.tif", {(c, 0, 0, 0): noise(4, 4) for c in (0, 1)})
    rng = np.random.default_rng(0)
    for path in sorted(tmp_path.iterdir()):
        content, refused = np.fromfile(path, np.uint8), 0
        for _ in range(150):
            damaged = content.copy()
            damaged[rng.integers(0, len(content), 2)] = rng.integers(0, 256, 2)
            damaged.tofile(path)
            try:
                assert ic.read_image(path).data.ndim == 5
            except ic.InputError as error:
                refused += str(error).startswith(f"{path}: ")
        assert refused > 10


def test_masks_pair_with_the_images_inside_a_file(tmp_path):
    images = [(name, np.full((1, 2, 24, 40), value, np.uint16)) for name, value in (("left", 0), ("right", 4095))]
    WRITERS["lif"](tmp_path / "day2.lif", images)
    (tmp_path / "masks").mkdir()
    for name in ("day2.lif - right_mask", "left_seg"):
        np.save(tmp_path / f"masks/{name}.npy", LABELS)
    contours = ic.read_contours(tmp_path / "masks", image=tmp_path / "day2.lif")
    assert contours.attributes["c2_saturated"].to_pylist() == [1, 1, 0, 0]
    assert not ic.batch(tmp_path / "masks", tmp_path / "scores", image=tmp_path / "day2.lif").skipped
