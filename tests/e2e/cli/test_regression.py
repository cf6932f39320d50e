import shlex
import shutil
import sys

import numpy as np
import pytest
from onnx import helper, numpy_helper
from small_models import DIGITS, save_data_set, save_model, save_relu_case

X = np.array([[-1, 1000, 2]], np.float32)
Y = np.maximum(X, 0)
TEST = ("test", "--target", "reference")


def test_a_test_given_as_dot_has_its_folders_name(dlac, tmp_path):
    save_relu_case(tmp_path / "case", X, Y)
    assert "PASS    case " in dlac("test", "case/.", "--target", "reference")


def test_a_wrong_result_gives_status_1_and_a_refusal_2(dlac, tmp_path):
    save_relu_case(tmp_path / "suite/right", X, Y)
    (tmp_path / "suite/empty").mkdir()
    (tmp_path / "suite/empty/model.onnx").touch()
    assert "1 passed, 0 failed, 1 refused" in dlac(*TEST, "suite", status=2)
    save_relu_case(tmp_path / "suite/wrong", X, Y * 1.001)
    assert "1 passed, 1 failed, 1 refused" in dlac(*TEST, "suite", "--jobs", 2, status=1)
    dlac(*TEST, "suite/wrong", "--tolerance", "2e-3")


def test_a_folder_without_data_does_not_pass(dlac, tmp_path):
    assert "no test here" in dlac(*TEST, tmp_path, status=2)
    save_relu_case(tmp_path / "case", X, Y)
    (tmp_path / "case/test_data_set_0/output_0.pb").unlink()
    assert "output_0.pb" in dlac(*TEST, "case", status=2)


def test_onnx_suite_tests_are_held_to_each_element(dlac, tmp_path):
    for name, status in (("network", 0), ("test_relu", 1)):
        save_relu_case(tmp_path / name, X, Y + np.float32([0, 0, 0.01]))
        dlac(*TEST, name, status=status)


def test_shards_cover_each_test_once(dlac, tmp_path):
    for index in range(5):
        save_relu_case(tmp_path / f"suite/case{index}", X, Y)
    printed = "".join(dlac(*TEST, "suite", "--shard", f"{number}/3") for number in (1, 2, 3))
    assert [printed.count(f"case{index}") for index in range(5)] == [1] * 5
    assert "I/N" in dlac(*TEST, "suite", "--shard", "4/3", status=2)


def test_a_baseline_flags_lost_accuracy(dlac, tmp_path):
    save_relu_case(tmp_path / "old/net", X, Y)
    save_relu_case(tmp_path / "new/net", X, Y * 1.00005)
    dlac(*TEST, "old", "--save", "run.json")
    dlac(*TEST, "old", "--baseline", "run.json")
    assert "the error rose" in dlac(*TEST, "new", "--baseline", "run.json", status=1)


def test_a_test_that_the_baseline_lacks_says_so(dlac, tmp_path):
    save_relu_case(tmp_path / "suite/old", X, Y)
    assert "baseline" not in dlac(*TEST, "suite", "--save", "run.json")
    save_relu_case(tmp_path / "suite/new", X, Y)
    new, old, _ = dlac(*TEST, "suite", "--baseline", "run.json").splitlines()
    assert "the baseline has no test of this name" in new and "baseline" not in old


def test_a_baseline_reports_a_test_that_has_gone(dlac, tmp_path):
    for name in "abc":
        save_relu_case(tmp_path / "suite" / name, X, Y)
    dlac(*TEST, "suite", "--save", "run.json")
    # The tests of other shards have not gone.
    dlac(*TEST, "suite", "--baseline", "run.json", "--shard", "1/2")
    shutil.rmtree(tmp_path / "suite/b")
    for shard in ("1/2", "2/2"):
        assert "MISSING b " in dlac(*TEST, "suite", "--baseline", "run.json", "--shard", shard, status=1)
    dlac(*TEST, "suite", "--baseline", "run.json", "--junit", "results.xml", "--save", "new.json", status=1)
    assert 'type="MISSING"' in (tmp_path / "results.xml").read_text()
    dlac(*TEST, "suite", "--baseline", "new.json")


def test_a_case_gives_its_own_tolerance_and_parts(dlac, tmp_path):
    save_relu_case(tmp_path / "case", X, Y + np.float32([0, 0, 1]))
    settings = tmp_path / "case/case.json"
    dlac(*TEST, "case", status=1)
    settings.write_text('{"tolerance": 0.01}')
    dlac(*TEST, "case")
    settings.write_text('{"tolerance": 0.01, "parts": [1, [2]]}')
    assert "part 2..2 of axis 1" in dlac(*TEST, "case", status=1)
    for parts in ("[2, [1]]", "[1, [3]]", "[1, [2, 1]]", "[1, 2]"):
        settings.write_text(f'{{"parts": {parts}}}')
        assert "case.json: 'parts'" in dlac(*TEST, "case", status=2)


@pytest.mark.parametrize("target", ["reference", "nvdla"])
def test_large_boxes_do_not_hide_wrong_scores(dlac, tmp_path, target):
    nodes = [
        helper.make_node("Sigmoid", ["x"], ["scores"]),
        helper.make_node("Concat", ["boxes", "scores"], ["joined"], axis=1),
        helper.make_node("Transpose", ["joined"], ["y"], perm=[0, 2, 1]),
    ]
    save_model(tmp_path / "case/model.onnx", nodes, {"boxes": [1, 4, 8], "x": [1, 2, 8]}, {"y": [1, 8, 6]})
    boxes, x = np.full([1, 4, 8], 30000, np.float32), np.zeros([1, 2, 8], np.float32)
    save_data_set(tmp_path / "case", [boxes, x], [np.concatenate([boxes, x + 0.5], 1).transpose(0, 2, 1)])
    dlac("test", "case", "--target", target)
    save_data_set(tmp_path / "case", [boxes, x], [np.concatenate([boxes, x + 0.25], 1).transpose(0, 2, 1)])
    assert "part 'scores'" in dlac("test", "case", "--target", target, status=1)


def test_factors_of_unlike_sizes_set_parts_apart(dlac, tmp_path):
    factors, x = np.float32([[64000], [32000], [1]]), np.ones([2, 3, 4], np.float32)
    constant = helper.make_node("Constant", [], ["factors"], value=numpy_helper.from_array(factors))
    nodes = [constant, helper.make_node("Mul", ["x", "factors"], ["y"])]
    save_model(tmp_path / "case/model.onnx", nodes, {"x": x.shape}, {"y": x.shape})
    save_data_set(tmp_path / "case", [x], [x * factors])
    dlac(*TEST, "case")
    save_data_set(tmp_path / "case", [x], [x * np.float32([[64000], [32000], [2]])])
    assert "the part with factors like 1:" in dlac(*TEST, "case", status=1)


def test_a_number_that_is_small_by_chance_is_no_part_of_its_own(dlac, tmp_path):
    nodes = [helper.make_node("Concat", ["a", "b"], ["y"], axis=0)]
    save_model(tmp_path / "case/model.onnx", nodes, {"a": [1], "b": [1]}, {"y": [2]})
    for small, status in ((0.1, 0), (0.001, 1)):
        save_data_set(tmp_path / "case", np.float32([[1], [small]]), np.float32([[1, small + 5e-5]]))
        dlac(*TEST, "case", status=status)


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_runner_that_spoils_one_bit_fails(dlac, request, tmp_path, precision):
    simulator = request.config.getoption("programs") / "nvdla-sim"
    (tmp_path / "spoil.py").write_text(f"""
import pathlib, subprocess, sys
subprocess.run([{str(simulator)!r}, *sys.argv[1:]], check=True)
output = pathlib.Path(sys.argv[sys.argv.index("--output-prefix") + 1] + "0.bin")
data = output.read_bytes()
output.write_bytes(bytes([data[0] ^ 1]) + data[1:])
""")
    dlac("calibrate", DIGITS / "model.onnx", "--data", DIGITS, "-o", "table.json")
    command = ["test", DIGITS, *(["--precision", "int8", "--calibration", "table.json"] if precision == "int8" else [])]
    dlac(*command, "--runner", shlex.quote(str(simulator)))
    assert "differ from the simulator's" in dlac(*command, "--runner", f"{sys.executable} spoil.py", status=1)


def test_folders_of_one_name_are_each_held_to_their_own_baseline(dlac, tmp_path):
    save_relu_case(tmp_path / "exact/net", X, Y)
    save_relu_case(tmp_path / "close/net", X, Y * 1.00005)
    dlac(*TEST, "exact", "close", "--save", "run.json")
    command = [*TEST, "./exact", "./close", "--baseline", "run.json"]
    printed = dlac(*command)
    assert "PASS    net (2) " in printed and "not compared" not in printed
    # A saved run may hold a name twice.
    (tmp_path / "run.json").write_text((tmp_path / "run.json").read_text().replace("net (2)", "net"))
    assert "not compared" not in dlac(*command)
