import errno
import gzip
import os
import pickle
import signal
import socket
import tempfile

import numpy as np
import polars as pl
import pytest

import clearlearn
from clearlearn import InputError
from clearlearn.cli.app import run
from clearlearn.core import workers
from clearlearn.core.parts import Machine
from clearlearn.study.large import scale, spool
from clearlearn.tables.options import ReadOptions
from clearlearn.tables.streamed import cut, typed_pieces

N = 9000
SMALL = {"memory": "1MB"}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch, tmp_path):
    monkeypatch.setattr(scale, "_SMALLEST_PIECE", 60_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    (tmp_path / "scratch").mkdir()
    yield
    assert not list((tmp_path / "scratch").glob("clearlearn-*"))


def table():
    """The last rows bring a new level, a respelling, a missing marker and a gap in the target."""
    random = np.random.default_rng(0)
    x, shop = random.normal(size=(2, N)).round(3), random.choice(["north", "south"], N)
    y = np.where(x[0] + (shop == "north") + random.logistic(size=N) > 0, "yes", "no").tolist()
    return pl.DataFrame({
        "a": x[0], "b": x[1], "shop": [*shop[:-3], "east", "NORTH", "n/a"], "y": [None, *y[1:]],
    })  # fmt: skip


@pytest.fixture
def csv(tmp_path):
    table().write_csv(tmp_path / "big.csv")
    return tmp_path / "big.csv"


def assert_same_model(streamed, held):
    assert streamed.model.terms_ == held.model.terms_
    np.testing.assert_allclose(streamed.model.coef_, held.model.coef_, rtol=0, atol=1e-6)
    assert (streamed.rows, streamed.classes) == (held.rows, held.classes)
    assert streamed.model.model_.schema.features == held.model.model_.schema.features


@pytest.mark.parametrize("form", ["csv", "gzip", "folder"])
def test_a_streamed_fit_gives_the_model_of_a_fit_in_memory(form, csv, tmp_path):
    frame, path = table().drop_nulls("y"), csv
    frame.write_csv(csv)
    if form == "gzip":
        path = tmp_path / "big.csv.gz"
        path.write_bytes(gzip.compress(csv.read_bytes()))
    if form == "folder":
        path = tmp_path / "parts"
        path.mkdir()
        for k, part in enumerate(frame.iter_slices(800)):
            part.write_parquet(path / f"part-{k}.parquet")
    streamed = clearlearn.fit(path, "y", model="linear", **SMALL)
    assert_same_model(streamed, clearlearn.fit(path, "y", model="linear"))
    assert "shop=east" in streamed.model.terms_
    assert "streamed" in {finding.kind for finding in streamed.findings}


def test_all_models_and_folds_share_each_pass(csv, monkeypatch):
    sizes, one_pass = [], spool.Spool.one_pass

    def counting(self, schema, target, requests):
        sizes.append(len(requests))
        return one_pass(self, schema, target, requests)

    monkeypatch.setattr(spool.Spool, "one_pass", counting)
    study = clearlearn.fit(csv, "y", model=["linear", "bayes"], **SMALL)
    assert sizes[0] == 3 * 6
    assert sizes == sorted(sizes, reverse=True)  # no fit ever waits for another to finish
    assert study.rows == N - 1
    assert "<html" in study.to_html()


MESSY = {
    "quotes": 'Report\n\nx,note\n' + "".join(f'{i},"line\n""{i}"", more"\n' for i in range(900)),
    "semicolons": "\ufeffx;y\r\n" + "".join(f"{i},5;a\r\n\r\n" for i in range(900)),
    "stray quote": "x,pipe\n" + "".join(f"{i},5{chr(34) * (i == 300)} bore\n" for i in range(900)),
    "no header": "".join(f"{i}\t{i % 7}\n" for i in range(900)).rstrip(),
    "total": "who,x\n" + "".join(f"a{i % 5},{i % 9}\n" for i in range(900)) + "Total,3600\n",
    "unnamed last": "x,y,\n" + "".join(f"{i},b{',c' * (i < 9)}\n" for i in range(900)),
    "old line ends": "x,y\r" + "".join(f"{i},b\r" for i in range(900)),
}  # fmt: skip


@pytest.mark.parametrize("size", [701, 2048])
@pytest.mark.parametrize("name", MESSY)
def test_pieces_hold_the_rows_of_the_whole_file(name, size, tmp_path):
    path = tmp_path / "messy.csv"
    path.write_bytes(MESSY[name].encode())
    whole = clearlearn.tables.reader.open_table(path)
    pieces = cut(str(path), ReadOptions(), [], Machine(tmp_path, 2), size)
    parts = [p.table.frame for p in typed_pieces(pieces, ReadOptions(), whole.formats) if p]
    assert len(parts) > 1
    assert pl.concat(parts).equals(whole.frame)


def test_a_line_without_end_is_refused_before_it_is_read(csv, monkeypatch):
    monkeypatch.setattr("clearlearn.tables.text_pieces._LONGEST_LINE", 1000)
    with csv.open("a") as file:
        file.write("1," * 100_000)
    with pytest.raises(InputError, match="a line longer than the limit"):
        clearlearn.fit(csv, "y", **SMALL)


def test_a_text_cell_in_the_last_piece_is_named(csv):
    with csv.open("a") as file:
        file.write("0.5,12 g,north,yes\n")
    with pytest.raises(InputError, match=rf"big.csv, row {N + 2}, column 'b': '12 g' is not a num"):
        clearlearn.fit(csv, "y", model="linear", **SMALL)


def test_a_class_that_the_sample_lacks_is_a_class(csv):
    with csv.open("a") as file:
        file.write("0.5,0.1,north,maybe\n")
    assert clearlearn.fit(csv, "y", model="bayes", **SMALL).classes["maybe"] == 1


def test_groups_row_numbers_and_time_are_still_honoured(tmp_path):
    random = np.random.default_rng(0)
    customer = random.integers(0, 300, N)
    traits, label = random.normal(size=(300, 2)), random.integers(0, 2, 300)
    pl.DataFrame({
        "customer_id": customer, "code": [f"c{k}" for k in customer // 2], "a": traits[customer, 0],
        "y": label[customer],
    }).sort("y").with_row_index("n").write_csv(tmp_path / "groups.csv")  # fmt: skip
    study = clearlearn.fit(tmp_path / "groups.csv", "y", model="bayes", drop="code", **SMALL)
    assert [column.name for column in study.columns if column.used] == ["a"]
    assert max(entry.score for entry in study.leaderboard) < 0.62

    day = np.datetime64("2020-01-01") + np.arange(N) // 10
    walk = random.normal(size=(2, N)).cumsum(axis=1)
    pl.DataFrame({"day": day, "a": walk[0], "y": walk[1]}).write_csv(tmp_path / "time.csv")
    study = clearlearn.fit(tmp_path / "time.csv", "y", model="linear", **SMALL)
    assert "forward" in study.validation
    assert all(train.max() < test.min() for train, test in study.trial.contest.plan.splits)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "tsv.gz"])
def test_streamed_predictions_and_scores_equal_those_in_memory(suffix, csv, tmp_path):
    frame = table().drop_nulls()
    model = clearlearn.NaiveBayes().fit(frame.drop("y"), frame["y"])
    outs = [tmp_path / f"{name}.{suffix}" for name in ("streamed", "held")]
    for out, options in zip(outs, (SMALL, {}), strict=True):
        assert clearlearn.predict_file(model, csv, out, keep="b", **options).rows == N
    assert clearlearn.read_table(outs[0]).equals(clearlearn.read_table(outs[1]))
    streamed, held = (clearlearn.evaluate_table(model, csv, **options) for options in (SMALL, {}))
    assert streamed.scores == held.scores


def test_failures_end_with_a_message_and_no_output(csv, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fit = ["fit", "--target", "y", "--memory", "1MB"]
    (tmp_path / "parts").mkdir()
    table().write_parquet("parts/a.parquet")
    (tmp_path / "parts/b.parquet").write_bytes((tmp_path / "parts/a.parquet").read_bytes()[:999])
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setattr("clearlearn.core.workers._PATIENCE", 0.3)
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert run([*fit, "big.csv", "--scheduler", address]) == 2
    assert "No Dask scheduler answers" in capsys.readouterr().err
    assert run([*fit, "parts"]) == 2
    assert "b.parquet is not a whole, readable Parquet file" in capsys.readouterr().err
    assert run([*fit, "big.csv", "--model", "svm"]) == 2
    assert "--model svm needs the whole table in memory" in capsys.readouterr().err

    for error, status in ((OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)):

        def fail(*_, error=error):
            raise error

        monkeypatch.setattr(pickle, "dump", fail)
        assert run([*fit, "big.csv"]) == status
    assert "No space left. Free some space" in capsys.readouterr().err
    assert not list(tmp_path.glob("big.[ch][lt]m*"))


def test_a_worker_killed_during_a_fit_changes_nothing(csv, cluster, client, monkeypatch):
    options = {"model": ["linear", "tree", "additive", "bayes"], "folds": 2, **SMALL}
    calm, one_pass, passes = clearlearn.fit(csv, "y", **options), spool.Spool.one_pass, []
    victim = min(client.run(os.getpid).values())

    def killing(*arguments):
        passes.append(1)
        if len(passes) == 2:
            os.kill(victim, signal.SIGKILL)
        return one_pass(*arguments)

    monkeypatch.setattr(spool.Spool, "one_pass", killing)
    troubled = clearlearn.fit(csv, "y", scheduler=cluster.scheduler_address, **options)
    assert len(passes) > 2
    rows = table().drop("y")[:500]
    for name in options["model"]:
        found, expected = (s.trial.fitted[name].predict_proba(rows) for s in (troubled, calm))
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def as_folder(path, *frames):
    path.mkdir()
    for k, frame in enumerate(frames):
        frame.write_parquet(path / f"{k}.parquet")
    return path


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_files_with_their_columns_in_another_order_are_written_in_one(out, tmp_path):
    frame = table().select("a", "b")
    folder = as_folder(tmp_path / "parts", frame[:4000], frame[4000:].select("b", "a"))
    clearlearn.cluster_table(folder, 2, **SMALL).write(tmp_path / out)
    assert clearlearn.read_table(tmp_path / out).drop("cluster").equals(frame)


def test_a_column_may_be_flags_in_one_file_and_text_in_another(tmp_path):
    frame = table().select("a", "y", flag=pl.col("b") > 0)
    worded = frame[4000:].cast({"flag": pl.String})
    folder = as_folder(tmp_path / "parts", frame[:4000], worded)
    streamed = clearlearn.fit(folder, "y", model="linear", **SMALL)
    assert_same_model(streamed, clearlearn.fit(folder, "y", model="linear"))


def test_a_late_text_cell_in_a_dropped_column_is_carried_along(tmp_path):
    codes = [*map(str, range(N - 1)), "oops"]
    table().with_columns(code=pl.Series(codes)).write_csv(tmp_path / "big.csv")
    clustering = clearlearn.cluster_table(tmp_path / "big.csv", 2, drop="code", **SMALL)
    clustering.write(tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["code"].to_list() == codes


def test_a_scheduler_that_goes_between_passes_is_named():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    running = distributed.LocalCluster(n_workers=1, processes=False, silence_logs=50, **options)

    def two_passes():
        with workers.connected(running.scheduler_address) as place:
            parts = place.parts([-1, -2]).map(abs).kept()
            assert parts.gathered(str) == ["1", "2"]
            running.close()
            parts.gathered(str)

    with running, pytest.raises(InputError, match="went away"):
        two_passes()


def test_a_class_that_cannot_be_written_is_refused():
    rows = pl.DataFrame({"x": [0.0, 1.0, 2.0, 3.0]})
    model = clearlearn.NaiveBayes().fit(rows, ["a", "a", "\udce9", "\udce9"])
    with pytest.raises(InputError, match="cannot be written"):
        clearlearn.predict_table(model, rows)
