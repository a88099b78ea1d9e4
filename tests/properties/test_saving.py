import warnings

import numpy as np

import clearlearn
from clearlearn import InputError
from clearlearn.store.files import pack, unpack


def test_a_saved_model_comes_back_bit_for_bit(subject, tmp_path):
    X, y = subject.table()
    model, path = subject.fit(X, y), tmp_path / "model.clm"
    clearlearn.save(model, path)
    loaded, first = clearlearn.load(path), path.read_bytes()
    np.testing.assert_array_equal(subject.outputs(loaded, X), subject.outputs(model, X))
    assert loaded.get_params() == model.get_params()
    assert str(loaded.explain()) == str(model.explain())
    assert str(loaded.explain(X[:2])) == str(model.explain(X[:2]))
    clearlearn.save(loaded, path)
    assert path.read_bytes() == first
    assert len(clearlearn.predict_table(path, X).frame) == len(X)


def test_a_forged_array_is_refused_or_harmless(default, tmp_path):
    X, y = default.table()
    path, random, refused = tmp_path / "model.clm", np.random.default_rng(0), 0
    clearlearn.save(default.fit(X, y), path)
    header, arrays = unpack(path)
    for name, array in arrays.items():
        wild = array.copy()
        wild.flat[random.integers(max(1, array.size)) :] = random.choice([-7, 10**9])
        for forged in (array[:-1], array[None], wild):
            path.write_bytes(pack(header, arrays | {name: forged}))
            try:
                loaded = clearlearn.load(path)
            except InputError:
                refused += 1
                continue
            with warnings.catch_warnings(action="ignore"):
                assert len(default.outputs(loaded, X)) == len(X), name
    assert refused
