"""The names of tensors, nodes, files and folders stay text in all that dlac writes or runs."""

import json
import os
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from small_models import save_relu_case

MARKUP = "*/ \"'`$(touch ran)` ]]></failure></script><script>&|%s\\"
BYTES = b"\x1b[2J\x01\r\xff\xef\xbf\xbf"
FOLDER = os.fsdecode(MARKUP.replace("/", "").encode() + BYTES)
X = np.float32([[1, 2, 3]])


@pytest.fixture
def model(tmp_path):
    """Its output and its node have the odd name, and its stored output is wrong."""
    placeholder = "#" * len(BYTES)
    save_relu_case(tmp_path / FOLDER, X, -X, output=MARKUP + placeholder)
    path = tmp_path / FOLDER / "model.onnx"
    path.write_bytes(path.read_bytes().replace(placeholder.encode(), BYTES))
    return path


def is_text(string):
    return not re.search("[\x00-\x09\x0b-\x1f]", string)


def test_in_the_results_of_a_test(dlac, tmp_path, model):
    printed = dlac("test", FOLDER, "--junit", "junit.xml", "--markdown", "table.md", "--save", "run.json", status=1)
    assert is_text(printed) and MARKUP in printed
    case = ElementTree.parse(tmp_path / "junit.xml").find("testsuite/testcase")
    assert case.get("name").startswith(MARKUP.replace("/", "")) and MARKUP in case.find("failure").get("message")
    assert "<script>" not in (tmp_path / "table.md").read_text()
    assert MARKUP in json.loads((tmp_path / "run.json").read_bytes())["results"][0]["message"]
    dlac("test", FOLDER, "--tolerance", 3, "--save", "run.json")
    assert "not compared" not in dlac("test", FOLDER, "--tolerance", 3, "--baseline", "run.json")


def test_in_the_report(dlac, tmp_path, model):
    dlac("report", model.rename(tmp_path / f"{FOLDER}.onnx"), "-o", "page.html", "--json", "data.json")
    data = json.loads((tmp_path / "data.json").read_bytes())
    assert data["outputs"][0].startswith(MARKUP) and "<script>" in data["model"]
    page = (tmp_path / "page.html").read_text()
    assert json.loads(re.search('id="data">(.*?)</script>', page, re.DOTALL)[1]) == data
    assert page.count("<script") == 2 and is_text(page)


def test_in_summaries_and_tables(dlac, model):
    assert json.loads(dlac("inspect", model, "--json"))["outputs"][0]["name"].startswith(MARKUP)
    dlac("calibrate", model, "--data", FOLDER, "-o", "table.json")
    for command in ["inspect", model], ["verify", model, "--config", "nv_small", "--calibration", "table.json"]:
        printed = dlac(*command)
        assert is_text(printed) and MARKUP + r"\x1b[2J\x01\x0d\xff" in printed


@pytest.mark.parametrize("options", [["--target", "c"], ["--fallback", "c"], ["--target", "nvdla"]])
def test_in_the_commands_that_dlac_runs(dlac, request, tmp_path, monkeypatch, model, options):
    temporary = tmp_path / MARKUP.replace("/", "")
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    runner = [] if options[1] == "c" else ["--runner", request.config.getoption("programs") / "nvdla-sim"]
    files = ["--input", model.parent / "test_data_set_0/input_0.pb", "--output-dir", "out", "--keep", model.parent]
    assert "top class 2 (3)" in dlac("run", model, *options, *runner, *files)
    assert not list(tmp_path.rglob("ran"))
