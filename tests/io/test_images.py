import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image as Pillow
from scipy import ndimage

import invasion_core as ic
from invasion_core.io.images import measure_image, read_image
from invasion_core.io.outlines.masks import read_mask

SQUARE = [(0, 0), (10, 0), (10, 10), (0, 10)]
UNCALIBRATED = (None, None, None)


def noise(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)


@pytest.fixture
def tiff(tmp_path):
    def write(data, **options):
        tifffile.imwrite(tmp_path / "image.tif", data, **options)
        return tmp_path / "image.tif"

    return write


@pytest.mark.parametrize(
    "options",
    [{"compression": name} for name in ("lzw", "zlib", "zstd", "packbits", "jpeg2000")]
    + [{"byteorder": ">"}, {"bigtiff": True}, {"tile": (16, 16)}, {"metadata": None}],
)
def test_a_plain_stack_runs_through_z(tiff, options):
    data = noise(5, 20, 30)
    image = read_image(tiff(data, **options))
    np.testing.assert_array_equal(image.data, data.reshape(1, 5, 1, 20, 30))
    assert (image.channel_names, image.voxel_size) == (("c1",), UNCALIBRATED)


def test_pages_written_one_by_one(tiff):
    data = noise(3, 20, 30)
    paths = [tiff(plane, append=True) for plane in data]
    np.testing.assert_array_equal(read_image(paths[0]).data[0, :, 0], data)


@pytest.mark.parametrize("n_channels", [1, 2, 3, 4, 5])
def test_arrays_with_their_channels_last(tiff, n_channels):
    data = noise(20, 30, n_channels)
    image = read_image(tiff(data, photometric="rgb" if n_channels in (3, 4) else None))
    np.testing.assert_array_equal(image.data, [[data.transpose(2, 0, 1)]])


def test_imagej_hyperstack(tiff):
    data = noise(2, 3, 2, 20, 30)
    metadata = {"axes": "TZCYX", "unit": "\\u00B5m", "spacing": 2.5, "Labels": ["DAPI", "K14"] * 6}
    image = read_image(tiff(data, imagej=True, resolution=(2, 1), metadata=metadata))
    np.testing.assert_array_equal(image.data, data)
    assert (image.channel_names, image.voxel_size) == (("DAPI", "K14"), (0.5, 1, 2.5))


def test_ome_in_another_order(tiff):
    data = noise(2, 5, 3, 20, 30)
    metadata = {"axes": "CTZYX", "Channel": {"Name": ["a", "b"]}, "PhysicalSizeX": 650, "PhysicalSizeXUnit": "nm"}
    image = read_image(tiff(data, ome=True, photometric="minisblack", metadata=metadata | {"PhysicalSizeY": 0.65}))
    np.testing.assert_array_equal(image.data, data.transpose(1, 2, 0, 3, 4))
    assert (image.channel_names, image.voxel_size) == (("a", "b"), (0.65, 0.65, None))


@pytest.mark.parametrize(
    ("options", "size"),
    [({"resolution": (dpi, dpi), "resolutionunit": "inch"}, None) for dpi in (72, 96, 220, 300, 1200, 2400)]
    + [
        ({"resolution": (37.795, 37.795), "resolutionunit": "centimeter"}, None),
        ({"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}, 0.5),
        ({"resolution": (20_000, 20_000), "resolutionunit": "none"}, None),
        ({"imagej": True, "resolution": (72, 72), "metadata": {"unit": "inch"}}, None),
        ({"imagej": True, "resolution": (1, 1), "metadata": {"unit": "pixel"}}, None),
        ({"imagej": True, "resolution": (20, 20), "metadata": {"unit": "mm"}}, 50),
        ({"ome": True, "metadata": {"PhysicalSizeX": 2.646, "PhysicalSizeY": 2.646}}, 2.646),
        ({"ome": True, "metadata": {"PhysicalSizeX": 352.778, "PhysicalSizeY": 352.778}}, None),
    ],
)
def test_only_real_calibrations_count(tiff, options, size):
    assert read_image(tiff(noise(20, 30), **options)).voxel_size == (size, size, None)


@pytest.mark.parametrize("layout", ["thumbnail first", "thumbnail last", "pyramid", "ome pyramid"])
def test_smaller_copies_are_ignored(tmp_path, layout):
    data, path = noise(64, 96), tmp_path / "image.tif"
    with tifffile.TiffWriter(path, ome=layout == "ome pyramid") as writer:
        if layout == "thumbnail first":
            writer.write(noise(8, 12, 3, dtype=np.uint8), metadata=None)
        writer.write(data, **({"subifds": 1} if layout == "ome pyramid" else {"metadata": None}))
        if layout == "thumbnail last":
            writer.write(noise(8, 12, 3, dtype=np.uint8), metadata=None)
        elif "pyramid" in layout:
            writer.write(data[::2, ::2], subfiletype=1, metadata=None)
    np.testing.assert_array_equal(read_image(path).data, data[None, None, None])


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("samples", [2, 3, 4])
def test_colours_are_channels_and_alpha_is_not(tmp_path, suffix, samples):
    data, path = noise(20, 30, samples, dtype=np.uint8), tmp_path / f"image.{suffix}"
    Pillow.fromarray(data).save(path, dpi=(96, 96))
    image = read_image(path)
    assert image.channel_names == (("c1",) if samples == 2 else ("red", "green", "blue"))
    np.testing.assert_array_equal(image.data[0, 0], data.transpose(2, 0, 1)[: len(image.channel_names)])
    assert (image.alpha is None, image.voxel_size) == (samples == 3, UNCALIBRATED)


@pytest.mark.parametrize(("suffix", "bits"), [("png", 1), ("png", 2), ("png", 4), ("png", 8), ("tif", 8)])
def test_palettes_give_their_indices(tmp_path, suffix, bits):
    data = noise(20, 30, dtype=np.uint8) >> (8 - bits)
    picture = Pillow.fromarray(data)
    picture.putpalette(noise(3 * 2**bits, dtype=np.uint8).tobytes())
    picture.save(tmp_path / f"image.{suffix}", bits=bits, transparency=0)
    np.testing.assert_array_equal(read_image(tmp_path / f"image.{suffix}").data[0, 0], [data])


def test_a_png_palette_is_measured_as_shown(tmp_path):
    picture = Pillow.fromarray(np.ones((10, 10), np.uint8))
    picture.putpalette([255] * 3 + [51] * 3)
    picture.save(tmp_path / "image.png")
    assert measure_image(ic.Contours.from_arrays([SQUARE]), tmp_path / "image.png")["c1_mean"].to_pylist() == [0.2]


def png(pixels, depth, colour, **chunks):
    """Written by hand, since no encoder offers every depth with every chunk."""
    height, width = pixels.shape[:2]
    bits = (pixels.reshape(height, -1, 1) >> np.arange(depth)[::-1] & 1).astype(np.uint8).reshape(height, -1)
    rows = np.pad(np.packbits(bits, axis=1), ((0, 0), (1, 0)))
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    content = b"\x89PNG\r\n\x1a\n"
    for name, data in {"IHDR": header, **chunks, "IDAT": zlib.compress(rows.tobytes()), "IEND": b""}.items():
        named = name.encode() + data
        content += struct.pack(">I", len(data)) + named + struct.pack(">I", zlib.crc32(named))
    return content


@pytest.mark.parametrize(("depth", "samples"), [(2, 1), (4, 1), (8, 1), (16, 1), (8, 3), (16, 3)])
def test_a_png_gives_its_stored_values_whatever_its_colour_chunks(tmp_path, capfd, depth, samples):
    data = noise(20, 30, samples) >> (16 - depth)
    chunks = {"gAMA": struct.pack(">I", 30_000), "sBIT": bytes([1] * samples), "tRNS": b"\0\1" * samples}
    chunks |= {"iCCP": b"odd\0\0" + zlib.compress(bytes(200)), "pHYs": struct.pack(">IIB", 2_000_000, 500_000, 1)}
    (tmp_path / "image.png").write_bytes(png(data, depth, 0 if samples == 1 else 2, **chunks))
    image = read_image(tmp_path / "image.png")
    np.testing.assert_array_equal(image.data[0, 0], data.transpose(2, 0, 1))
    assert image.alpha is None and image.voxel_size == (0.5, 2, None)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("colour", [0, 3])
def test_a_png_whose_pixels_fail_their_checksum_is_refused(tmp_path, colour):
    content = bytearray(png(noise(20, 30) >> 8, 8, colour, **({"PLTE": bytes(768)} if colour else {})))
    content[-13] ^= 1
    (tmp_path / "image.png").write_bytes(content)
    with pytest.raises(ic.InputError, match="damaged"):
        read_image(tmp_path / "image.png")


def test_16_bit_png_under_another_name(tmp_path):
    (tmp_path / "image.tif").write_bytes(imagecodecs.png_encode(noise(20, 30)))
    np.testing.assert_array_equal(read_image(tmp_path / "image.tif").data[0, 0, 0], noise(20, 30))


@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg(tmp_path, progressive):
    Pillow.fromarray(noise(20, 30, dtype=np.uint8)).save(tmp_path / "image.jpg", progressive=progressive)
    expected = np.array(Pillow.open(tmp_path / "image.jpg")).astype(int)
    np.testing.assert_allclose(read_image(tmp_path / "image.jpg").data[0, 0, 0], expected, atol=1)


@pytest.fixture
def samples(tmp_path):
    """Small valid files of each kind."""
    data = noise(6, 20, 30, dtype=np.uint8)
    tifffile.imwrite(tmp_path / "imagej.tif", data, imagej=True)
    tifffile.imwrite(tmp_path / "ome.tif", data, ome=True, compression="zlib")
    tifffile.imwrite(tmp_path / "shaped.tif", data, compression="zlib")
    tifffile.imwrite(tmp_path / "plain.tif", data, compression="lzw", metadata=None)
    Pillow.fromarray(data[0]).convert("P").save(tmp_path / "palette.png", dpi=(72, 72))
    Pillow.fromarray(data[0]).save(tmp_path / "grey.jpg")
    return sorted(tmp_path.iterdir())


def test_a_file_cut_short_is_never_read_in_part(samples, capfd):
    for path in samples:
        content, whole = path.read_bytes(), read_image(path).data
        for length in range(0, len(content), 37):
            path.write_bytes(content[:length])
            try:
                np.testing.assert_array_equal(read_image(path).data, whole, f"{path.name}, {length} bytes")
            except ic.InputError as error:
                assert str(error).startswith(f"{path}: ")
    assert capfd.readouterr().err == ""


def test_damaged_headers_give_an_image_or_one_message(samples):
    rng, refused = np.random.default_rng(0), 0
    for path in [path for path in samples if path.suffix != ".tif"]:
        content = np.fromfile(path, np.uint8)
        for _ in range(300):
            damaged = content.copy()
            damaged[rng.integers(0, 200, 2)] = rng.integers(0, 256, 2)
            damaged.tofile(path)
            try:
                assert read_image(path).data.ndim == 5
            except ic.InputError as error:
                refused += str(error).startswith(f"{path}: ")
    assert refused > 50


def test_size_is_checked_before_decoding(samples):
    jpeg, _, _, png, plain, _ = samples
    content = png.read_bytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + content[24:29]
    png.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    jpeg.write_bytes(jpeg.read_bytes().replace(struct.pack(">BHH", 8, 20, 30), struct.pack(">BHH", 8, 60_000, 60_000)))
    tifffile.imwrite(plain, noise(20, 30), metadata=None)
    with tifffile.TiffFile(plain, mode="r+") as file:
        for name in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[name].overwrite(60_000)
    for path in (png, jpeg, plain):
        with pytest.raises(ic.InputError, match=r"60,000 x 60,000.*the limit is"):
            read_image(path)


def test_other_refusals(tmp_path, tiff):
    with pytest.raises(ic.InputError, match=r"absent\.tif: No such file"):
        read_image(tmp_path / "absent.tif")
    (tmp_path / "text.png").write_text("x,y\n")
    with pytest.raises(ic.InputError, match="not a TIFF, PNG, JPEG"):
        read_image(tmp_path / "text.png")
    with pytest.raises(ic.InputError, match="complex"):
        read_image(tiff(np.zeros((5, 5), np.complex64)))
    with tifffile.TiffWriter(tmp_path / "two.tif", ome=True) as writer:
        writer.write(noise(20, 30))
        writer.write(noise(20, 30))
    with pytest.raises(ic.InputError, match="2 separate images"):
        read_image(tmp_path / "two.tif")
    frames = [Pillow.new("L", (5, 5), grey) for grey in (0, 9)]
    frames[0].save(tmp_path / "moving.png", save_all=True, append_images=frames[1:])
    with pytest.raises(ic.InputError, match="animated"):
        read_image(tmp_path / "moving.png")


def squares(**columns):
    return ic.Contours.from_arrays([SQUARE] * len(next(iter(columns.values()))), columns)


def test_each_row_is_measured_in_its_plane(tiff):
    data = np.arange(6, dtype=np.float32).reshape(2, 3, 1, 1) * np.ones((10, 10), np.float32)
    path = tiff(data, imagej=True, metadata={"axes": "TZYX"})
    assert measure_image(squares(t=[1, 0, 1, 0], z=[2, 1, 0, 1]), path)["c1_mean"].to_pylist() == [5, 1, 3, 1]
    assert measure_image(squares(t=[0], z=[0]).take([]), path).num_rows == 0
    for columns, cause in [
        ({"z": [0]}, "2 time points, but outline 1 has no 't'"),
        ({"t": [0, 0], "z": [0, None]}, "3 slices, but outline 2 has no 'z'"),
        ({"t": [0], "z": [3]}, "z = 3, but the image has 3 slices"),
        ({"t": [0.5], "z": [0]}, "t = 0.5"),
    ]:
        with pytest.raises(ic.InputError, match=f"image.tif: .*{cause}"):
            measure_image(squares(**columns), path)
    movie = tiff(data[0], imagej=True, metadata={"axes": "TYX"})
    assert measure_image(squares(z=[2, 1]), movie)["c1_mean"].to_pylist() == [2, 1]


def test_an_image_must_be_as_large_as_its_mask(tiff):
    contours = read_mask(tiff(np.eye(20, 30, dtype=np.uint8)))
    with pytest.raises(ic.InputError, match="image is 60 x 40 pixels, but the mask was 30 x 20"):
        measure_image(contours, tiff(noise(40, 60)))


def test_a_stated_bit_depth_sets_saturation(tiff):
    path = tiff(np.full((10, 10), 2047, np.uint16), ome=True, metadata={"SignificantBits": 11})
    assert measure_image(squares(id=[1]), path)["c1_saturated"].to_pylist() == [1]


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("mask", "picture", "saturated"),
    [
        ("masks/stardist_mask2d.tif", "masks/stardist_img2d.tif", 0),
        ("spheroid/mungai_2_day2_mask.tif", "spheroid/mungai_2_day2_image.tif", 0.33),
    ],
)
def test_real_images(real_data, mask, picture, saturated):
    mask, picture = real_data / "formats" / mask, real_data / "formats" / picture
    labels, pixels = np.array(Pillow.open(mask)), np.array(Pillow.open(picture))
    labels = ndimage.label(labels, np.ones((3, 3)))[0] if labels.dtype == bool else labels
    image, contours = read_image(picture), read_mask(mask)
    assert (image.data.shape, image.voxel_size) == ((1, 1, 1, *pixels.shape), UNCALIBRATED)
    table, ids = measure_image(contours, picture), contours.attributes["label"].to_pylist()
    scaled = pixels / np.iinfo(pixels.dtype).max
    assert table["pixels_measured"].equals(contours.attributes["n_pixels"])
    np.testing.assert_allclose(table["c1_mean"], ndimage.mean(scaled, labels, ids), rtol=1e-10)
    np.testing.assert_allclose(table["c1_total"], ndimage.sum_labels(scaled, labels, ids) / pixels.size, rtol=1e-10)
    assert np.average(table["c1_saturated"], weights=table["pixels_measured"]) == pytest.approx(saturated, abs=0.005)
