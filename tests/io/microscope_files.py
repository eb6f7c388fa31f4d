"""Small CZI, ND2 and LIF files, written by hand since their libraries only read. Each image is (Z, C, Y, X) uint16."""

import struct

import imagecodecs
import numpy as np

CHANNELS = ("DAPI", "actin")


def write_czi(path, images, zstd=False):
    def segment(name, content):
        return struct.pack("<16sqq", name, len(content), len(content)) + content

    body, entries = bytearray(), []
    for scene, (_, image) in enumerate(images):
        height, width = image.shape[2:]
        for z, c in np.ndindex(image.shape[:2]):
            spans = {"X": (5000 * scene, width), "Y": (-7, height), "C": (c, 1), "Z": (z, 1), "S": (scene, 1)}
            entry = struct.pack("<2siqiiBB4si", b"DV", 1, 544 + len(body), 0, 6 * zstd, 0, 0, b"", len(spans))
            entry += b"".join(struct.pack("<4siifi", axis.encode(), at, n, 0, n) for axis, (at, n) in spans.items())
            pixels = image[z, c].tobytes()
            if zstd:
                pixels = b"\3\1\1" + imagecodecs.zstd_encode(pixels[::2] + pixels[1::2])
            body += segment(
                b"ZISRAWSUBBLOCK", struct.pack("<iiq", 0, 0, len(pixels)) + entry.ljust(240, b"\0") + pixels
            )
            entries.append(entry)
    channels = "".join(f'<Channel Name="{name}"/>' for name in CHANNELS)
    scenes = "".join(f'<Scene Index="{k}"><Shape Name="{name}"/></Scene>' for k, (name, _) in enumerate(images))
    steps = zip("XYZ", (5e-7, 5e-7, 2e-6), strict=True)
    scaling = "".join(f'<Distance Id="{axis}"><Value>{step}</Value></Distance>' for axis, step in steps)
    xml = (
        "<ImageDocument><Metadata><Information><Image><ComponentBitCount>12</ComponentBitCount><Dimensions>"
        f"<Channels>{channels}</Channels><S><Scenes>{scenes}</Scenes></S></Dimensions></Image></Information>"
        f"<Scaling><Items>{scaling}</Items></Scaling></Metadata></ImageDocument>"
    ).encode()
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(xml), 0) + xml)
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    header = struct.pack("<ii40xiqqiq", 1, 0, 0, 544 + len(body) + len(metadata), 544 + len(body), 0, 0)
    path.write_bytes(segment(b"ZISRAWFILE", header.ljust(512, b"\0")) + body + metadata + directory)


def _variant(name, value):
    """Nikon's tagged values."""
    code = {bool: 1, int: 3, float: 6, str: 8, dict: 11}[type(value)]
    head = bytes([code, len(name) + 1]) + f"{name}\0".encode("utf-16-le")
    if isinstance(value, dict):
        items = b"".join(_variant(*item) for item in value.items())
        return head + struct.pack("<IQ", len(value), len(head) + 12 + len(items)) + items + bytes(8 * len(value))
    if isinstance(value, str):
        return head + f"{value}\0".encode("utf-16-le")
    return head + struct.pack({1: "<?", 3: "<I", 6: "<d"}[code], value)


def write_nd2(path, images):
    def chunk(name, content):
        return struct.pack("<IIQ", 0x0ABECEDA, len(name), len(content)) + name + content

    depth, n_channels, height, width = images[0][1].shape
    frames = [plane.transpose(1, 2, 0).tobytes() for _, image in images for plane in image]
    attributes = {"uiWidth": width, "uiHeight": height, "uiWidthBytes": 2 * width * n_channels, "uiComp": n_channels}
    attributes |= {"uiBpcInMemory": 16, "uiBpcSignificant": 12, "uiSequenceCount": len(frames)}
    optics = {"pFluorescentProbe": {"m_sName": ""}, "pFilterPath": {"m_pFilter": {"i0": {"m_sName": ""}}}}
    planes = {f"a{k}": {"sDescription": name, "uiCompCount": 1, **optics} for k, name in enumerate(CHANNELS)}
    picture = {"bCalibrated": True, "dCalibration": 0.5, "sPicturePlanes": {"uiCount": 2, "sPlaneNew": planes}}
    slices = {"eType": 4, "uLoopPars": {"uiCount": depth, "dZStep": 2.0}}
    points = {f"i{k:010}": {"dPosName": name} for k, (name, _) in enumerate(images)}
    loops = {"eType": 2, "uLoopPars": {"Points": points}, "ppNextLevelEx": {"i0000000000": slices}}
    chunks = {
        b"ImageAttributesLV!": _variant("SLxImageAttributes", attributes | {"uiVirtualComponents": 2}),
        b"ImageMetadataSeqLV|0!": _variant("SLxPictureMetadata", picture),
        b"ImageMetadataLV!": _variant("SLxExperiment", loops),
    }
    chunks |= {b"ImageDataSeq|%d!" % k: bytes(8) + frame for k, frame in enumerate(frames)}
    content, index = bytearray(chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"))), b""
    for name, data in chunks.items():
        index += name + struct.pack("<QQ", len(content), len(data))
        content += chunk(name.ljust(4072, b"\0"), data)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(content))
    path.write_bytes(content + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index))


def write_lif(path, images):
    elements, blocks = "", b""
    for k, (name, image) in enumerate(images):
        depth, n_channels, height, width = image.shape
        plane = 2 * height * width
        channels = "".join(
            '<ChannelDescription DataType="0" ChannelTag="0" Resolution="12" NameOfMeasuredQuantity="" Min="0" '
            f'Max="4095" Unit="" LUTName="Gray" IsLUTInverted="0" BytesInc="{c * plane}" BitInc="0"/>'
            for c in range(n_channels)
        )
        axes = [(width, 5e-7, 2), (height, 5e-7, 2 * width), (depth, 2e-6, plane * n_channels)]
        dimensions = "".join(
            f'<DimensionDescription DimID="{axis}" NumberOfElements="{n}" Origin="0" Length="{(n - 1) * step}" '
            f'Unit="m" BytesInc="{stride}" BitInc="0"/>'
            for axis, (n, step, stride) in enumerate(axes, 1)
        )
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{channels}</Channels><Dimensions>'
            f'{dimensions}</Dimensions></ImageDescription></Image></Data><Memory Size="{image.nbytes}" '
            f'MemoryBlockID="M{k}"/></Element>'
        )
        label = f"M{k}".encode("utf-16-le")
        blocks += struct.pack("<IIBQBI", 112, 0, 42, image.nbytes, 42, len(label) // 2) + label + image.tobytes()
    xml = f'<LMSDataContainerHeader Version="2"><Element Name="session"><Children>{elements}</Children></Element>'
    xml += "</LMSDataContainerHeader>"
    path.write_bytes(struct.pack("<IIBI", 112, 2 * len(xml) + 5, 42, len(xml)) + xml.encode("utf-16-le") + blocks)


WRITERS = {"czi": write_czi, "nd2": write_nd2, "lif": write_lif}
