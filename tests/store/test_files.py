import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import clearlearn
from clearlearn import InputError, load, save
from clearlearn.store.files import pack, unpack

MODELS = {
    "tree": clearlearn.DecisionTreeClassifier(prune="cv", splits="multiway", class_weight={0: 2.0}),
    "regression tree": clearlearn.DecisionTreeRegressor(max_depth=4),
    "linear": clearlearn.LinearRegression(),
    "logistic": clearlearn.LogisticRegression("cv"),
}


def table():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=200), "k": random.choice(list("abcé"), 200)})
    y = (X["x"] > 0) * 1 + (X["k"] == "a")
    return X.mask(random.random(X.shape) < 0.1), y


@pytest.fixture(params=MODELS)
def saved(request, tmp_path):
    model = MODELS[request.param].fit(*table())
    save(model, tmp_path / "model.clm")
    return model, tmp_path / "model.clm"


def test_a_model_comes_back_whole(saved):
    model, path = saved
    loaded, first = load(path), path.read_bytes()
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert str(loaded.explain()) == str(model.explain())
    save(loaded, path)
    assert path.read_bytes() == first


def test_a_new_process_predicts_bit_for_bit(tmp_path):
    X, y = table()
    X[["k", "x"]].to_pickle(tmp_path / "rows.pickle")
    expected = []
    for index, model in enumerate(MODELS.values()):
        save(model.fit(X, y), tmp_path / f"{index}.clm")
        expected.append(getattr(model, "predict_proba", model.predict)(X).tobytes().hex())
    script = (
        "import clearlearn, pandas\n"
        "for model in (clearlearn.load(f'{index}.clm') for index in range(4)):\n"
        "    run = getattr(model, 'predict_proba', model.predict)\n"
        "    print(run(pandas.read_pickle('rows.pickle')).tobytes().hex())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == expected


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], np.uint8([3, 9]), [1.0, 2.0]])
def test_labels_keep_their_type(labels, tmp_path):
    model = clearlearn.DecisionTreeClassifier().fit([[0], [1]], labels)
    save(model, tmp_path / "model.clm")
    np.testing.assert_array_equal(
        load(tmp_path / "model.clm").predict([[0], [1]]), labels, strict=True
    )


def test_parameters_that_are_collections_come_back(tmp_path):
    learner = clearlearn.rl.QLearning().fit(clearlearn.rl.Maze("SG"), 9)
    for bins in ([[0.5, 1], 4], (2, 3), {("a", "b"): [1]}, [np.array([0.5, 2])], []):
        save(learner.set_params(bins=bins), tmp_path / "model.clm")
        assert repr(load(tmp_path / "model.clm").bins) == repr(bins)
    save(learner.set_params(bins=[object()]), tmp_path / "model.clm")
    assert load(tmp_path / "model.clm").bins == 10


def test_truncation_and_changed_bytes_are_refused(saved):
    _, path = saved
    whole = path.read_bytes()
    for at in range(0, len(whole), 41):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"model\.clm"):
                load(path)


def test_a_forged_index_is_refused_or_harmless(saved):
    """The checksum is no secret, so the indices themselves must be checked."""
    _, path = saved
    (header, arrays), refused = unpack(path), 0
    for name, array in arrays.items():
        forgeries = [array[:-1], array.astype(np.float32), array[None]]
        for value in (-3, 0, 1, 10**6) if array.dtype.kind == "i" else ():
            forgeries += [
                np.where(np.arange(len(array)) == at, value, array).astype(array.dtype)
                for at in range(4)
            ]
        for forged in forgeries:
            path.write_bytes(pack(header, arrays | {name: forged}))
            try:
                model = load(path)
            except InputError:
                refused += 1
            else:
                assert len(model.predict(table()[0])) == len(model.explain(table()[0][:5])) * 40
                assert str(model.explain())
    assert refused > 3 * len(arrays)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": "os.system"}, "unknown estimator"),
        ({"estimator": "fit"}, "unknown estimator"),
        ({"format": 2}, "Upgrade clearlearn"),
        ({"model": []}, "wrong fields"),
        ({"parameters": {"nonsense": 1}}, "malformed"),
    ],
)
def test_a_forged_header_is_refused(saved, change, message):
    header, arrays = unpack(saved[1])
    saved[1].write_bytes(pack(header | change, arrays))
    with pytest.raises(InputError, match=message):
        load(saved[1])


def test_a_foreign_file_is_refused_and_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "pickle.clm").write_bytes(pickle.dumps(Trap()))
    save_file({"weights": np.zeros(3)}, tmp_path / "other.clm")
    for name in ("pickle.clm", "other.clm"):
        with pytest.raises(InputError, match="not a clearlearn model"):
            load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(28, "No space left"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_save_leaves_the_earlier_file(saved, monkeypatch, fault, raised):
    def fail(descriptor):
        raise fault

    path, before = saved[1], saved[1].read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        save(clearlearn.LinearRegression().fit([[0], [1]], [0, 1]), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_only_fitted_estimators_of_ours_are_saved(tmp_path):
    for thing, message in ((clearlearn.LinearRegression(), "not fitted"), ({}, "own estimators")):
        with pytest.raises(InputError, match=message):
            save(thing, tmp_path / "model.clm")
