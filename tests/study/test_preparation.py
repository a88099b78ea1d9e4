"""The checks that come before any model, on kinds of table that real data turned up."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from clearlearn.study.checks.task import define_task
from clearlearn.study.fitting.preparation import Wishes, prepare
from clearlearn.tables.reader import open_table

N = 300
ROWS = np.arange(N)
DAYS = [date(2020, 1, 1) + timedelta(i) for i in range(N)]


def noise(seed):
    return np.random.default_rng(seed).normal(size=N).round(3)


def whole(seed, low, high):
    return np.random.default_rng(seed).integers(low, high, N)


def prepared(columns, drop=(), time=None):
    table = open_table(pl.DataFrame({"a": noise(0), **columns}), skip=drop)
    return prepare(table, Wishes("y", [], None, None, None, None, [*drop], [], None, time, 0))


def left_out(found):
    return {role.name: role.kind for role in found.roles if not role.used}


def leaked(found):
    return {name for leak in found.leaks for name in leak.columns}


def test_a_dropped_key_still_groups_the_rows():
    found = prepared({"customer_id": ROWS % 50, "y": noise(1)}, drop=["customer_id"])
    assert found.features.columns == ["a"]
    for train, test in found.contest.plan.splits:
        assert not set(train % 50) & set(test % 50)


@pytest.mark.parametrize("time", [None, "sold"])
def test_a_dropped_date_still_orders_the_rows(time):
    found = prepared({"sold": list(map(str, DAYS)), "y": noise(1)}, drop=["sold"], time=time)
    assert found.features.columns == ["a"]
    assert all(train.max() < test.min() for train, test in found.contest.plan.splits)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("when", [f"{1990 + i // 12}-{i % 12 + 1:02}" for i in ROWS]),
        ("when", [f"{1940 + i // 4} Q{i % 4 + 1}" for i in ROWS]),
        ("created_at", 1_600_000_000 + 3607 * ROWS),
        ("date_id", [int(f"{day:%Y%m%d}") for day in DAYS]),
        ("year", 2015 + ROWS // 60),
    ],
)
def test_time_is_found_however_it_is_written(name, values):
    assert prepared({name: values, "y": noise(1)}).contest.plan.time == name


def test_a_wandering_target_with_no_time_column_is_said():
    def said(y, **options):
        return [finding.kind for finding in prepared({"y": y}, **options).contest.plan.findings]

    assert said(noise(1).cumsum()) == ["row_order"]
    assert said(noise(1)) == said(np.sort(noise(1))) == said(noise(1).cumsum(), time="none") == []


@pytest.mark.parametrize(
    ("name", "values", "y"),
    [
        ("subject_id", ROWS % 15, noise(1)),
        ("Subject", [f"S{i % 15}" for i in ROWS], noise(1)),
        ("schoolid", ROWS // 10 * 7, noise(1)),
        ("firm", ROWS // 10, noise(1)),
        ("mrn", ROWS % 50, noise(1)[ROWS % 50] + noise(2) / 20),
        ("chick", ROWS // 6 + 1, np.array(["p", "q"])[ROWS // 150]),
        ("cow", [f"B{i // 6:02}" for i in ROWS], np.array(["p", "q"])[ROWS // 150]),
    ],
)
def test_entities_of_many_kinds_become_groups(name, values, y):
    found = prepared({name: values, "y": y})
    assert (found.contest.plan.group, left_out(found)) == (name, {name: "id"})


LATE = whole(3, 1, 400) * (whole(4, 0, 4) == 0)


@pytest.mark.parametrize(
    ("name", "values", "y"),
    [
        ("device", [f"kind {'abcdefghij'[i % 10]}" for i in ROWS], noise(1)),
        ("subject", [f"about the price of order {i} again" for i in ROWS], noise(1)),
        ("product_name", [f"Grilled Chicken Wrap {i}" for i in ROWS], noise(1)),
        ("paid", ROWS // 10 * 7, noise(1)),
        ("price_inr", ROWS**2 + 900, noise(1)),
        ("Unnamed: 3", whole(3, 0, 900), noise(1)),
        ("days_late", LATE, (LATE > 0) & (noise(1) > 0)),
        ("dose", whole(3, 1, 6), 10 * whole(3, 1, 6) + noise(1)),
        ("year", 1700 + ROWS, 1.01**ROWS),
        ("lap", [f"{i // 60 + 1}:{i % 60:02}" for i in whole(3, 0, 3000)], noise(1)),
        ("rarely", [None, *noise(2)[1:]], np.sort(noise(1) + ROWS / 1e6)),
        ("feathers", ROWS % 4 == 0, np.array(list("pqrs"))[ROWS % 4]),
    ],
)
def test_look_alikes_stay_in_use(name, values, y):
    found = prepared({name: values, "y": y})
    assert (left_out(found), leaked(found), found.contest.plan.group) == ({}, set(), None)


@pytest.mark.parametrize("name", ["rownames", "Unnamed: 0", "S.No.", "docno", "pid"])
def test_row_labels_are_left_out_in_any_order(name):
    labels = np.random.default_rng(0).permutation(90_000)[:N]
    assert left_out(prepared({name: labels, "y": noise(1)})) == {name: "id"}


def test_a_row_number_is_known_among_unlabelled_rows():
    y = [None if i % 17 == 0 else "pq"[i // 150] for i in range(N)]
    assert left_out(prepared({"k": ROWS, "y": y})) == {"k": "id"}


POINTS = {f"q{k}": whole(k, 0, 3) for k in (1, 2, 3)}


@pytest.mark.parametrize(
    ("leaks", "others"),
    [
        (POINTS, {"y": sum(POINTS.values())}),
        ({f"is_{k}": 1 * (k == ROWS % 3) for k in (1, 2)}, {"y": np.array(list("pqr"))[ROWS % 3]}),
        ({"team": [f"T{i % 30}" for i in ROWS]}, {"y": [f"t-{i % 30}" for i in ROWS]}),
        ({"copy": whole(3, 0, 25) ** 3}, {"y": whole(3, 0, 25) ** 3}),
        (
            {"net": noise(1), "tax": noise(2)},
            {"a": 2 * noise(2), "b": noise(3), "y": noise(1) + noise(2)},
        ),
    ],
    ids=["points", "indicators", "many classes", "skewed copy", "part with a multiple"],
)
def test_more_ways_to_restate_the_target(leaks, others):
    found = prepared(others | leaks)
    assert (leaked(found), found.contest.plan.group) == (set(leaks), None)


@pytest.mark.parametrize(
    ("name", "classify"), [("age", False), ("n_visits", False), ("age_group", True), ("kind", True)]
)
def test_a_few_whole_numbers_named_as_an_amount_are_a_quantity(name, classify):
    table = open_table(pl.DataFrame({"a": noise(0), name: ROWS % 9}))
    found = prepare(table, Wishes(name, [], None, None, None, None, [], [], None, None, 0))
    assert found.contest.task.classify == classify


def said(found):
    return {f.kind: f.columns for f in (*found.findings, *found.contest.plan.findings)}


WHO = whole(5, 0, 60)
MOSTLY_ALIKE = (noise(1)[WHO] > 0) ^ (noise(2) > 1.2)
LONG_KEYS = np.random.default_rng(0).integers(10**5, 10**7, 60)


@pytest.mark.parametrize("y", [MOSTLY_ALIKE, noise(1)[WHO] + noise(2) / 2], ids=["class", "amount"])
@pytest.mark.parametrize(
    "keys", [[f"K-{i:03}" for i in WHO], WHO + 1, LONG_KEYS[WHO]], ids=["codes", "run", "long"]
)
def test_a_key_of_any_name_groups_rows_whose_targets_only_tend_to_agree(keys, y):
    age = whole(6, 20, 60)[WHO]  # it too is the same in all of a person's rows
    found = prepared({"years": age, "zz": keys, "y": y})
    assert (found.contest.plan.group, left_out(found)) == ("zz", {"zz": "id"})
    assert not left_out(prepared({"zz": keys, "y": noise(3)}))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("zip", [f"z{9500 + i}" for i in WHO]),
        ("town", [chr(65 + i // 8) * (1 + i % 8) for i in WHO]),
    ],
)
def test_a_place_stays_in_use_and_the_limit_of_the_score_is_said(name, values):
    found = prepared({name: values, "y": noise(1)[WHO] + noise(2) / 2})
    assert (left_out(found), said(found)["known_levels"]) == ({}, (name,))


UNITS, PRICE, HEIGHT = whole(1, 0, 9), np.exp(noise(2)).round(2), 170 + 9 * noise(3)


@pytest.mark.parametrize(
    ("leaks", "y"),
    [
        ({"units": UNITS, "price": PRICE}, (UNITS * PRICE * 1.2).round(2)),
        ({"clicks": PRICE, "views": UNITS + 1}, 100 * PRICE / (UNITS + 1)),
        ({"kg": 70 + 12 * noise(1), "cm": HEIGHT}, ((7e5 + 12e4 * noise(1)) / HEIGHT**2).round(1)),
        ({"copy": noise(1) + noise(2) / 10}, noise(1)),
        ({"y_in_cents": 100 * noise(1) + 12 * noise(2)}, noise(1)),
        ({"y_flag": (noise(1) > 0) ^ (ROWS % 40 == 0)}, noise(1) > 0),
    ],
    ids=["product", "percentage", "squared", "noisy copy", "named copy", "named class"],
)
def test_products_and_noisy_copies_are_leaks(leaks, y):
    assert leaked(prepared(leaks | {"b": np.exp(noise(4)), "y": y})) == set(leaks)


@pytest.mark.parametrize(
    ("name", "values", "y"),
    [
        ("last_y", noise(1) + noise(2) / 10, noise(1)),
        ("weight", 5 * noise(1) + noise(2) / 2, noise(1)),
        ("quote", ROWS + noise(1).cumsum() + 5 * noise(2), ROWS + noise(1).cumsum()),
        ("odor", (noise(1) > 0) ^ (ROWS % 40 == 0), noise(1) > 0),
    ],
    ids=["earlier", "other units", "slow series", "class"],
)
def test_a_very_good_predictor_stays_and_is_said(name, values, y):
    found = prepared({name: values, "y": y})
    assert (left_out(found), said(found)["strong_column"]) == ({}, (name,))


def test_a_product_with_noise_is_something_to_learn():
    y = (UNITS + 1) * PRICE * np.exp(noise(4) / 20)
    assert not leaked(prepared({"units": UNITS + 1, "price": PRICE, "y": y}))


def test_several_very_good_predictors_make_an_easy_problem():
    columns = {f"size{k}": 5 * noise(1) + noise(k) / 2 for k in (2, 3)}
    assert not said(prepared(columns | {"y": noise(1)}))


@pytest.mark.parametrize("copied", [True, False])
def test_a_few_repeats_are_copies_only_if_their_targets_repeat_too(copied):
    rows = ROWS % 280
    found = prepared(
        {"a": noise(0)[rows], "b": noise(2)[rows], "y": noise(1)[rows if copied else ROWS]}
    )
    assert ("duplicates" in said(found)) == copied


@pytest.mark.parametrize(("name", "classify"), [("visits", False), ("fault_type", True)])
def test_whole_numbers_that_thin_out_are_a_count_unless_named_as_classes(name, classify):
    column = pl.Series(name, np.random.default_rng(0).poisson(1.5, N))
    task = define_task(column, "visits.csv", None, None, None)
    assert (task.classify, task.findings[0].kind) == (classify, "task")


def test_two_growing_series_do_not_restate_each_other():
    y, people = (np.exp(noise(seed)).cumsum() for seed in (1, 2))
    assert leaked(prepared({"day": DAYS, "people": people, "ln": np.log(y), "y": y})) == {"ln"}


@pytest.mark.parametrize(
    ("name", "period"),
    [("year", np.arange(1990, 2020)), ("date", [int(f"{day:%Y%m%d}") for day in DAYS[:30]])],
)
def test_a_panel_sorted_by_place_first_is_validated_forward(name, period):
    plan = prepared({name: np.tile(period, 10), "y": noise(1) > 0}).contest.plan
    assert plan.time == name
    assert all((train % 30).max() < (test % 30).min() for train, test in plan.splits)


def test_a_shuffled_series_is_validated_forward():
    order = np.random.default_rng(0).permutation(N)
    dates = [DAYS[i] for i in order]
    plan = prepared({"sold": dates, "y": noise(1).cumsum()[order]}).contest.plan
    assert plan.time == "sold"
    assert all(order[train].max() < order[test].min() for train, test in plan.splits)
    assert prepared({"sold": dates, "y": noise(1)}).contest.plan.time is None
    repeated = [DAYS[i % 31] for i in order]
    assert prepared({"sold": repeated, "y": np.sort(noise(1))}).contest.plan.time is None


def test_one_value_that_decides_the_score_is_named():
    def said(y):
        return [f.message for f in define_task(pl.Series("y", y), "", None, None, None).findings]

    assert "99999, makes most" in said(np.where(ROWS == 7, 99999, noise(1)))[0]
    assert said(noise(1)) == []
