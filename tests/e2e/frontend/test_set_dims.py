import onnx
import pytest
from onnx_models import dlac, floats, ints, parse, save

OPEN = "(float[N,3] a, float[N,3] b) => (float[N,2] y) { s = Add(a, b) y = MatMul(s, w) }"


def open_model():
    model = parse(OPEN, w=floats(3, 2))
    model.doc_string = "kept"
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    return model


def set_dims(folder, model, *options):
    return dlac("set-dims", save(folder, model), "-o", folder / "new.onnx", *options)


def test_only_the_dimensions_change(tmp_path):
    wanted = open_model()
    for port in [*wanted.graph.input, *wanted.graph.output]:
        port.type.tensor_type.shape.dim[0].dim_value = 4
    result = set_dims(tmp_path, open_model(), "--dim", "N=4")
    assert (result.returncode, result.stderr) == (0, "")
    assert (tmp_path / "new.onnx").read_bytes() == wanted.SerializeToString()

    set_dims(tmp_path, wanted, "--input-shape", "a=N,3", "--input-shape", "b=Nx3", "--dim", "y:0=N")
    assert (tmp_path / "new.onnx").read_bytes() == open_model().SerializeToString()


@pytest.mark.parametrize("name", ["?", "None", "-1"])
def test_placeholder_names_do_not_tie_dimensions_together(tmp_path, name):
    model = parse("(float[A,B] x) => (float[A,B] y) { y = Neg(x) }")
    for dim in model.graph.input[0].type.tensor_type.shape.dim:
        dim.dim_param = name
    assert set_dims(tmp_path, model, "--input-shape", "x=2,5").returncode == 0
    dims = onnx.load(tmp_path / "new.onnx").graph.input[0].type.tensor_type.shape.dim
    assert [dim.dim_value for dim in dims] == [2, 5]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "nothing would change"),
        (["--dim", "M=4"], "the names are 'N'"),
        (["--input-shape", "y=1,2"], "no input 'y'"),
        (["--output-shape", "y=1"], "rank 2"),
        (["--input-shape", "a=1,3", "--input-shape", "b=2,3"], "contradict each other"),
        (["--input-shape", "a=1,3", "--dim", "N=2"], "contradict each other"),
        (["--dim", "N=1", "--dim", "a:1=5", "--dim", "b:1=5"], "contradict the graph"),
        (["--dim", "N=1", "--dim", "y:1=5"], "contradicts the graph"),
        (["--dim", "N=-1"], "not a size"),
    ],
)
def test_bad_changes_are_refused(tmp_path, options, words):
    result = set_dims(tmp_path, open_model(), *options)
    assert result.returncode == 2
    assert words in result.stderr
    assert not (tmp_path / "new.onnx").exists()


@pytest.mark.parametrize(("target", "warns"), [(ints(1, -1), True), (ints(1, 6), True), (ints(-1, 6), False)])
def test_a_reshape_that_pins_the_batch_gets_a_warning(tmp_path, target, warns):
    model = parse("(float[1,2,3] x) => (float[1,6] y) { y = Reshape(x, s) }", s=target)
    result = set_dims(tmp_path, model, "--dim", "x:0=N")
    assert result.returncode == 0
    assert ("Reshape 'y'" in result.stderr) == warns
    assert onnx.load(str(tmp_path / "new.onnx")).graph.input[0].type.tensor_type.shape.dim[0].dim_param == "N"
