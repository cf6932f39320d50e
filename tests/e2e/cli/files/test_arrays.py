"""Arrays as NumPy's users save them."""

import json

import numpy as np
import pytest
from onnx import helper
from small_models import read_tensor, save_model

A, B = np.random.default_rng(0).standard_normal((2, 1, 4, 2, 3))


@pytest.fixture(autouse=True)
def models(tmp_path):
    save_model(tmp_path / "one.onnx", [helper.make_node("Relu", ["a"], ["y"])], {"a": A.shape}, {"y": A.shape})
    difference = [helper.make_node("Sub", ["a", "b"], ["y"])]
    save_model(tmp_path / "two.onnx", difference, {"a": A.shape, "b": B.shape}, {"y": A.shape})
    (tmp_path / "data").mkdir()


@pytest.fixture
def run(dlac, tmp_path):
    def run(model, *inputs, status=0):
        printed = dlac("run", model, "--target", "reference", "-o", "out", "--input", *inputs, status=status)
        return printed if status else read_tensor(tmp_path / "out/output_0.pb")

    return run


@pytest.mark.parametrize("array", [A, A[0], np.float32(A[0]), np.asfortranarray(A[0]).astype(">f8")])
@pytest.mark.parametrize(("save", "name"), [(np.save, "x.npy"), (np.savez, "x.npz"), (np.savez_compressed, "x.npz")])
def test_float64_and_a_missing_batch_axis_are_taken(run, tmp_path, array, save, name):
    save(tmp_path / name, array)
    assert np.array_equal(run("one.onnx", name), np.float32(A).clip(0))


@pytest.mark.parametrize("command", ["verify", "bench", "report"])
def test_every_command_takes_them(dlac, tmp_path, command):
    np.savez(tmp_path / "x.npz", b=B[0], a=A)
    dlac(command, "two.onnx", "--input", "x.npz")


def test_an_archive_gives_inputs_by_name_or_in_order(run, tmp_path):
    np.savez(tmp_path / "named.npz", label=[3], b=B, a=A)
    np.savez(tmp_path / "ordered.npz", A, B)
    np.save(tmp_path / "a.npy", A)
    for inputs in ["named.npz"], ["ordered.npz"], ["b=named.npz", "a.npy"]:
        assert np.array_equal(run("two.onnx", *inputs), np.float32(A) - np.float32(B))
    assert "it holds 'arr_0', 'arr_1', but needs" in run("two.onnx", "a.npy", "b=ordered.npz", status=2)


def test_an_array_that_would_change_is_refused(run, tmp_path):
    np.save(tmp_path / "large.npy", A * 1e300)
    assert "too large for input 'a'" in run("one.onnx", "large.npy", status=2)
    np.save(tmp_path / "turned.npy", A[0].T)
    assert "but the data is f32[3,2,4]" in run("one.onnx", "turned.npy", status=2)


def test_a_damaged_archive_is_refused(run, tmp_path):
    np.savez(tmp_path / "x.npz", A)
    whole = (tmp_path / "x.npz").read_bytes()
    for damaged in whole[:-30], whole.replace(A.tobytes()[:8], bytes(8)):
        (tmp_path / "x.npz").write_bytes(damaged)
        assert "x.npz: the .npz file is truncated or damaged" in run("one.onnx", "x.npz", status=2)


def calibrate(dlac, model, status=0):
    return dlac("calibrate", model, "--data", "data", "--method", "min-max", "-o", "table.json", status=status)


def test_calibrate_takes_many_samples_for_several_inputs(dlac, tmp_path):
    np.savez(tmp_path / "data/many.npz", b=np.concatenate([B, 3 * B]), a=np.concatenate([A, A]), labels=[1, 2])
    (tmp_path / "data/one").mkdir()
    np.save(tmp_path / "data/one/a.npy", 2 * A[0])
    np.save(tmp_path / "data/one/b.npy", B[0])
    np.save(tmp_path / "data/one/c.npy", B[0])
    printed = calibrate(dlac, "two.onnx")
    assert "from 3 sample" in printed and "skipped 'labels' of" in printed and "skipped data/one/c.npy" in printed
    tensors = json.loads((tmp_path / "table.json").read_text())["ranges"]
    assert (tensors["a"]["max"], tensors["b"]["max"]) == pytest.approx((2 * A.max(), 3 * B.max()))

    np.savez(tmp_path / "data/many.npz", a=np.concatenate([A, A]), b=B)
    assert "2 sample(s) for input 'a', but 1 for 'b'" in calibrate(dlac, "two.onnx", status=2)


@pytest.mark.parametrize("names", [("arr_0", "arr_1"), ("frame9", "frame10"), ("0", "1")])
def test_calibrate_takes_all_arrays_that_are_numbered_alike(dlac, tmp_path, names):
    np.savez(tmp_path / "data/d.npz", **dict.fromkeys(names, A))
    assert "from 2 sample" in calibrate(dlac, "one.onnx")


@pytest.mark.parametrize("names", [("images", "labels"), ("x0", "y0"), ("x", "x1")])
def test_calibrate_refuses_to_guess_among_other_arrays(dlac, tmp_path, names):
    np.savez(tmp_path / "data/d.npz", **dict.fromkeys(names, A))
    printed = calibrate(dlac, "one.onnx", status=2)
    assert f"d.npz: it is unclear which of '{names[0]}', '{names[1]}'" in printed and "name that array 'a'" in printed


@pytest.mark.parametrize("other", [np.array(["cat"]), np.array([{}]), np.zeros(1, "f4,i4")])
def test_an_array_of_no_numbers_matters_only_if_it_is_used(dlac, run, tmp_path, other):
    np.savez(tmp_path / "data/d.npz", names=other, a=A)
    assert np.array_equal(run("one.onnx", "data/d.npz"), np.float32(A).clip(0))
    assert "skipped 'names'" in calibrate(dlac, "one.onnx")
    np.savez(tmp_path / "data/d.npz", names=A, a=other)
    assert "d.npz: 'a': " in run("one.onnx", "data/d.npz", status=2)
    assert "d.npz: 'a': " in calibrate(dlac, "one.onnx", status=2)


def test_calibrate_names_what_it_skips(dlac, tmp_path):
    np.save(tmp_path / "data/a.npy", A)
    skipped = ["photo.heic", "labels.txt", "README", ".hidden.npy", "output_0.pb"]
    for name in skipped:
        (tmp_path / "data" / name).touch()
    (tmp_path / "data").joinpath(*"123456789").mkdir(parents=True)
    printed = calibrate(dlac, "one.onnx")
    assert "from 1 sample" in printed
    assert [name for name in [*skipped, "/".join("123456789")] if f"skipped data/{name}:" not in printed] == []


def test_calibrate_names_samples_that_fill_no_batch(dlac, tmp_path):
    save_model(tmp_path / "four.onnx", [helper.make_node("Relu", ["a"], ["y"])], {"a": [4, 3]}, {"y": [4, 3]})
    np.save(tmp_path / "data/a.npy", np.ones((10, 3)))
    assert "the last 2 of f32[10,3] are skipped" in calibrate(dlac, "four.onnx")
