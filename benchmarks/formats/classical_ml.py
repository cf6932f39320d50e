#!/usr/bin/env python3
"""Trains pipelines of scikit-learn, LightGBM and XGBoost, exports them, and holds dlac to ONNX Runtime.

Needs onnxruntime, skl2onnx, onnxmltools, lightgbm and xgboost. Folders that exist already are used again.
"""

import argparse
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import xgboost
from onnx import numpy_helper
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import (
    calibration,
    compose,
    decomposition,
    ensemble,
    impute,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    svm,
    tree,
)
from sklearn import preprocessing as prepare
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline

TRAINING_ROWS = 300
Case = tuple[str, onnx.ModelProto, Any]


def data(classes: int, rows: int = 500, features: int = 8) -> tuple[Any, Any]:
    """The first feature is a category."""
    x, y = make_classification(rows, features, n_informative=5, n_classes=classes, flip_y=0.1, random_state=0)
    x[:, 0] = np.abs(np.round(x[:, 0]))
    return x.astype(np.float32), y


def with_holes(x: Any) -> Any:
    return np.where(np.random.default_rng(0).random(x.shape) < 0.1, np.float32(np.nan), x)


def classifiers() -> dict[str, Any]:
    logistic = linear_model.LogisticRegression
    encode = compose.make_column_transformer(
        (prepare.OneHotEncoder(handle_unknown="ignore"), [0]), (prepare.RobustScaler(), [1, 2, 3])
    )
    voters = [("a", logistic()), ("b", tree.DecisionTreeClassifier(max_depth=4))]
    return {
        "logistic": make_pipeline(prepare.StandardScaler(), decomposition.PCA(5), logistic()),
        "encoded": make_pipeline(encode, logistic()),
        "ridge": make_pipeline(prepare.Normalizer("max"), linear_model.RidgeClassifier()),
        "sgd": make_pipeline(prepare.Binarizer(), linear_model.SGDClassifier("log_loss")),
        "linear_svc": svm.LinearSVC(),
        **{f"svc_{kernel}": svm.SVC(kernel=kernel) for kernel in ("linear", "poly", "rbf", "sigmoid")},
        "svc_probabilities": svm.NuSVC(probability=True),
        "tree": tree.DecisionTreeClassifier(),
        "forest": ensemble.RandomForestClassifier(10),
        "boosting": ensemble.GradientBoostingClassifier(n_estimators=10),
        "adaboost": ensemble.AdaBoostClassifier(n_estimators=3),
        "voting": ensemble.VotingClassifier(voters, voting="soft", flatten_transform=False),
        "stacking": ensemble.StackingClassifier(voters),
        "one_vs_rest": multiclass.OneVsRestClassifier(logistic()),
        "calibrated": calibration.CalibratedClassifierCV(logistic(), cv=2),
        "bayes": naive_bayes.GaussianNB(),
        "neighbours": neighbors.KNeighborsClassifier(),
        "perceptron": neural_network.MLPClassifier(8, max_iter=20),
    }


def regressors() -> dict[str, Any]:
    return {
        "linear": make_pipeline(prepare.PolynomialFeatures(), linear_model.LinearRegression()),
        "svr": svm.SVR(),
        "one_class": svm.OneClassSVM(),
        "extra_trees": ensemble.ExtraTreesRegressor(10),
        "isolation": ensemble.IsolationForest(n_estimators=3),
        "ordinal": compose.make_column_transformer((prepare.OrdinalEncoder(categories=[list(range(9))]), [0])),
    }


def trained(estimator: Any, x: Any, y: Any) -> Any:
    return estimator.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])


def from_sklearn(name: str, estimator: Any, x: Any, y: Any) -> Case:
    return name, to_onnx(trained(estimator, x, y), x[:1], target_opset={"": 17, "ai.onnx.ml": 3}), x[TRAINING_ROWS:]


def boosted(classes: int, x: Any, y: Any) -> Iterator[Case]:
    kind, ports = "Classifier" if classes else "Regressor", [("X", FloatTensorType([None, x.shape[1]]))]
    light = getattr(lightgbm, f"LGBM{kind}")(n_estimators=10, verbose=-1, n_jobs=1, min_data_per_group=5)
    light.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS], categorical_feature=[0])
    yield f"lightgbm_{classes}", onnxmltools.convert_lightgbm(light, initial_types=ports), x[TRAINING_ROWS:]
    extreme = trained(getattr(xgboost, f"XGB{kind}")(n_estimators=10, n_jobs=1), x, y)
    yield f"xgboost_{classes}", onnxmltools.convert_xgboost(extreme, initial_types=ports), x[TRAINING_ROWS:]


def cases() -> Iterator[Case]:
    np.random.seed(0)
    for classes in (2, 4):
        x, y = data(classes)
        labels = y * 3 + 1 if classes == 2 else np.array(["north", "east", "south", "west"])[y]
        for name, estimator in classifiers().items():
            yield from_sklearn(f"{name}_{classes}", estimator, x, labels)
        imputed = make_pipeline(impute.SimpleImputer(), ensemble.ExtraTreesClassifier(5))
        yield from_sklearn(f"imputed_{classes}", imputed, with_holes(x), y)
        yield from boosted(classes, with_holes(x), y)
    amounts = x[:, 1] * x[:, 2] + y
    for name, estimator in regressors().items():
        yield from_sklearn(name, estimator, x, amounts)
    yield from_sklearn("linear_doubles", linear_model.Ridge(), np.float64(x), amounts)
    yield from boosted(0, with_holes(x), amounts)


def session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def write_case(folder: Path, model: onnx.ModelProto, x: Any) -> None:
    (stored := folder / "test_data_set_0").mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    (stored / "input_0.pb").write_bytes(numpy_helper.from_array(x).SerializeToString())
    for index, result in enumerate(session(model).run(None, {"X": x})):
        if isinstance(result, list):
            rows = [{key: np.float32(value) for key, value in row.items()} for row in result]
            message: Any = onnx.SequenceProto(
                elem_type=onnx.SequenceProto.MAP, map_values=map(numpy_helper.from_dict, rows)
            )
        else:
            message = numpy_helper.from_array(result)
        (stored / f"output_{index}.pb").write_bytes(message.SerializeToString())


def time_forest(dlac: str, path: Path) -> None:
    """300 trees of unlimited depth, on 1,000 rows that they have not seen."""
    x, y = data(4, 4000, 20)
    if not path.exists():
        forest = ensemble.RandomForestClassifier(300, random_state=0).fit(x[:3000], y[:3000])
        onnx.save(to_onnx(forest, x[:1], options={"zipmap": False}), path)
    np.save(rows := path.with_suffix(".npy"), x[3000:])
    runtime, seconds = session(onnx.load(path)), []
    for _ in range(10):
        start = time.thread_time()
        runtime.run(None, {"X": x[3000:]})
        seconds.append(time.thread_time() - start)
    print(f"{path.stat().st_size} bytes; ONNX Runtime: {min(seconds) * 1e3:.1f} ms", flush=True)
    subprocess.run([dlac, "inspect", path, "--dim", "X:0=1"], check=True)
    subprocess.run([dlac, "bench", path, "--target", "c", "--threads", "1", "--input", rows], check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets the models and their data")
    parser.add_argument("--dlac", default="build/bin/dlac")
    parser.add_argument("--target", default="c")
    parser.add_argument("--speed", action="store_true", help="time a large forest instead")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if arguments.speed:
        time_forest(arguments.dlac, arguments.folder / "forest.onnx")
        return 0
    if not (pipelines := arguments.folder / "pipelines").exists():
        for name, model, x in cases():
            write_case(pipelines / name, model, x)
    return subprocess.run(
        [arguments.dlac, "test", pipelines, "--target", arguments.target, "--dim", "X:0=1..200"]
    ).returncode


if __name__ == "__main__":
    sys.exit(main())
