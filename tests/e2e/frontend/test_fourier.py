"""DFT and STFT of any length agree with NumPy's."""

import numpy as np
import pytest
from onnx_models import check, dlac, floats, ints, parse, save


def parts(z):
    return np.stack([z.real, z.imag], -1)


def transforms(x):
    """Of x: [rows, length, 2], as TRANSFORMS gives them."""
    z, length = x[..., 0] + 1j * x[..., 1], x.shape[1]
    spectra = [np.fft.fft(z), np.fft.ifft(z), np.fft.rfft(z.real), np.fft.fft(z, 41)]
    return [*map(parts, spectra), np.fft.irfft(z, length)[..., None]]


TRANSFORMS = parse(
    """(double[2,N,2] x) => (double[2,N,2] a, double[2,N,2] b, double[2,M,2] c, double[2,41,2] d, double[2,N,1] e) {
        real = Slice(x, zero, one, two)
        shape = Shape(x)
        length = Gather(shape, first)
        a = DFT(x)
        b = DFT<inverse=1>(x)
        c = DFT<onesided=1>(real)
        d = DFT(x, fixed)
        e = DFT<inverse=1, onesided=1>(x, length) }""",
    zero=ints(0),
    one=ints(1),
    two=ints(2),
    first=np.int64(1),
    fixed=np.int64(41),
)


@pytest.mark.parametrize(("target", "sizes"), [("reference", []), ("c", ["--dim", "N=1..70000"])])
def test_any_length(tmp_path, target, sizes):
    lengths = [*range(1, 40), 74, 400, 29 * 31, 4099, 8192, 65537]
    signals = [floats(2, length, 2).astype(np.float64) for length in lengths]
    data_sets = [([x], transforms(x)) for x in signals]
    check(tmp_path, TRANSFORMS, *data_sets, options=["--tolerance", "1e-14", *sizes], targets=[target])


@pytest.mark.parametrize(("length", "hop"), [(5000, 1500), (7, 3), (4, 6)])
def test_frames_of_a_signal_of_any_size(tmp_path, length, hop):
    window = floats(length)
    model = parse("(float[2,N,1] x) => (float[2,F,B,2] y) { y = STFT(x, hop, w) }", hop=np.int64(hop), w=window)
    data_sets = []
    for x in (floats(2, length, 1), floats(2, length + 3 * hop + 1, 1)):
        frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], length, 1)[:, ::hop]
        data_sets.append(([x], [parts(np.fft.rfft(frames * window)).astype(np.float32)]))
    check(tmp_path, model, *data_sets, options=["--dim", f"N={length}..10000"], targets=["reference"])


@pytest.mark.parametrize("node", ["DFT(x)", "STFT(x, hop, w)"])
def test_short_transforms_run_on_nvdla(tmp_path, node):
    model = parse(f"(float[1,64,1] x) => (float y) {{ y = {node} }}", hop=np.int64(8), w=floats(16))
    result = dlac("verify", save(tmp_path, model))
    assert result.returncode == 0, result.stdout + result.stderr
