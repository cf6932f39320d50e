"""Pictures as inputs. Pillow writes them, and says what they hold."""

import struct
import zlib

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image, ImageOps
from small_models import read_tensor

STEP = 1 / 255


def photograph(width=40, height=30):
    """Smooth, with some grain, and different in each channel and direction."""
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    smooth = np.stack([x, y, (1 + np.sin(9 * x * y)) / 2, 0.5 + y / 2], -1)
    return Image.fromarray(np.uint8(225 * smooth + np.random.default_rng(0).integers(0, 30, smooth.shape)))


@pytest.fixture
def read(dlac, tmp_path):
    """What an input of this shape gets for a file, or the refusal."""

    def read(name, shape=("h", "w", 3), *options, element=TensorProto.FLOAT, status=0):
        x, y = (helper.make_tensor_value_info(port, element, shape) for port in "xy")
        graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "test", [x], [y])
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(tmp_path / "net.onnx"))
        printed = dlac("run", "net.onnx", "-t", "reference", "-o", "out", "--input", name, *options, status=status)
        return printed if status else read_tensor(tmp_path / "out/output_0.pb")

    return read


def levels(picture, mode="RGB"):
    return np.asarray(picture.convert(mode)) / 255


KINDS = [
    *(("png", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]),
    *(("jpg", mode, {}) for mode in ["L", "RGB", "CMYK"]),
    ("jpg", "RGB", {"progressive": True}),
    *(("tif", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"]),
    ("tiff", "RGB", {"compression": "tiff_lzw"}),
    ("tiff", "RGB", {"compression": "jpeg"}),
    ("webp", "RGB", {}),
    ("webp", "RGBA", {"lossless": True}),
    *((suffix, "RGB", {}) for suffix in ["bmp", "ppm", "tga"]),
    ("bmp", "P", {}),
    ("gif", "P", {}),
    ("pgm", "L", {}),
    ("pbm", "1", {}),
    ("tga", "RGBA", {"compression": "tga_rle"}),
]


@pytest.mark.parametrize(("suffix", "mode", "options"), KINDS)
def test_a_whole_file_gives_pillows_pixels_and_a_cut_one_is_refused(read, tmp_path, suffix, mode, options):
    path = tmp_path / f"a.{suffix}"
    photograph().convert(mode).save(path, **options)
    for shape, wanted in [(["h", "w", 3], "RGB"), (["h", "w", 4], "RGBA"), (["h", "w"], "L")]:
        assert read(path, shape) == pytest.approx(levels(Image.open(path), wanted), abs=1.5 * STEP)
    whole = path.read_bytes()
    for length in len(whole) // 2, len(whole) * 9 // 10:
        path.write_bytes(whole[:length])
        assert f"{path.name}: the picture is truncated" in read(path, status=2)


@pytest.mark.parametrize("size", [(400, 300), (2000, 1500), (5, 3), (1, 1), (3000, 2), (225, 223)])
def test_any_size_is_resized_as_pillow_does_it(read, tmp_path, size):
    picture = photograph(*size).convert("RGB")
    picture.save(tmp_path / "a.bmp")
    expected = levels(picture.resize((224, 224), Image.BILINEAR)).transpose(2, 0, 1)
    assert np.abs(read("a.bmp", [1, 3, 224, 224])[0] - expected).max() < 1.5 * STEP


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_turns_a_picture_upright(read, tmp_path, suffix, orientation):
    exif, picture = Image.Exif(), photograph().convert("RGB")
    exif[0x0112] = orientation
    picture.save(tmp_path / f"a.{suffix}", exif=exif)
    picture.save(tmp_path / f"plain.{suffix}")
    expected = Image.open(tmp_path / f"plain.{suffix}").convert("RGB")
    expected.info["exif"] = exif.tobytes()
    assert read(f"a.{suffix}") == pytest.approx(levels(ImageOps.exif_transpose(expected)), abs=1.01 * STEP)


def save_deep_png(path, samples):
    """Pillow writes no colours of 16 bits."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", samples.shape[1], samples.shape[0], 16, 2, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND"))


@pytest.mark.parametrize("name", ["grey.png", "grey.tif", "colour.png"])
def test_sixteen_bits_are_kept(read, tmp_path, name):
    samples = np.random.default_rng(0).integers(0, 65536, (5, 7, 3) if "colour" in name else (5, 7), np.uint16)
    save_deep_png(tmp_path / name, samples) if "colour" in name else Image.fromarray(samples).save(tmp_path / name)
    assert read(name, samples.shape) == pytest.approx(samples / 65535, abs=1e-7)
    assert np.array_equal(read(name, samples.shape, element=TensorProto.UINT16), samples)
    assert np.array_equal(read(name, samples.shape, element=TensorProto.UINT8), np.rint(samples / 257))
    assert "cannot hold pixels of 16 bits" in read(name, samples.shape, element=TensorProto.INT16, status=2)


@pytest.mark.parametrize(("dtype", "tags"), [(np.float32, {}), (np.int32, {}), (np.uint16, {339: 2})])
def test_samples_without_a_white_are_refused(read, tmp_path, dtype, tags):
    Image.fromarray(np.full((4, 4), 300, dtype)).save(tmp_path / "depth.tif", tiffinfo=tags)
    assert "give them as an .npy file" in read("depth.tif", status=2)


def test_a_sound_file_that_cannot_be_read_is_not_called_damaged(read, tmp_path):
    photograph().save(tmp_path / "a.webp", save_all=True, append_images=[ImageOps.flip(photograph())])
    assert "an animated WebP cannot be read" in read("a.webp", status=2)
    for header in b"II" + struct.pack("<HHHQ", 43, 8, 0, 16), b"MM" + struct.pack(">HHHQ", 43, 8, 0, 16):
        (tmp_path / "a.tif").write_bytes(header + bytes(16))
        assert "a BigTIFF cannot be read" in read("a.tif", status=2)


@pytest.mark.parametrize("shape", [[1, 784], ["batch", 784], [784], [1, 784, 1], [1, 1, 784]])
@pytest.mark.parametrize("size", [(28, 28), (400, 300)])
def test_a_flat_input_takes_grey_rows(read, tmp_path, shape, size):
    picture = photograph(*size).convert("RGB")
    picture.save(tmp_path / "a.png")
    expected = levels(picture.resize((28, 28), Image.BILINEAR), "L")
    assert read("a.png", shape).ravel() == pytest.approx(expected.ravel(), abs=1.5 * STEP)


@pytest.mark.parametrize(("shape", "words"), [([1, 3072], "nor a square"), ([32, 784], "a batch of flat rows")])
def test_a_flat_input_says_why_it_takes_no_picture(read, tmp_path, shape, words):
    photograph(32, 32).save(tmp_path / "a.png")
    assert words in read("a.png", shape, status=2)


def test_a_name_is_only_a_name_and_the_contents_tell_the_format(read, tmp_path):
    name = "|gif:@a%d[1].jpg"
    photograph().save(tmp_path / name, "PNG")
    assert read(name) == pytest.approx(levels(photograph()), abs=1e-7)
    (tmp_path / "drawing.png").write_text('<?xml version="1.0"?><svg width="4" height="4"></svg>')
    assert "not a PNG, JPEG" in read("drawing.png", status=2)


@pytest.mark.parametrize(
    ("options", "element", "words"),
    [
        (["--std", 255], TensorProto.FLOAT, "divide them by 255"),
        (["--mean", 0.5], TensorProto.UINT8, "apply to float inputs"),
    ],
)
def test_a_normalisation_that_would_go_wrong_is_refused(read, tmp_path, options, element, words):
    photograph().save(tmp_path / "a.png")
    assert words in read("a.png", [8, 8, 3], *options, element=element, status=2)


@pytest.mark.parametrize("marker", [b"\xff\xdb", b"\xff\xd9"])
def test_a_webcams_stray_bytes_do_no_harm_and_hide_no_cut(read, tmp_path, marker):
    photograph().convert("RGB").save(path := tmp_path / "a.jpg")
    expected, stray = read(path), path.read_bytes().replace(marker, bytes(20) + marker, 1)
    path.write_bytes(stray)
    assert np.array_equal(read(path), expected)
    path.write_bytes(stray[:-60])
    assert "truncated" in read(path, status=2)
