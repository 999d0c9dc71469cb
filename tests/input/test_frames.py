"""pandas, Polars and Arrow frames."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import multipen as mp
from catalogue import (
    COX,
    EVERY,
    EVERY_GIVEN,
    EVERY_LINEAR,
    EVERY_TUNED,
    among,
    assert_close,
    build,
    each,
    eta,
    problem,
)
from multipen._input.table import read_table

libraries = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])


def mixed(kind):
    """Columns of numbers, labels and booleans, and a response."""
    X, y = problem(kind)
    town = np.array(["east", "north", "west"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    return {"town": town.tolist(), "age": X[:, 1], "owner": X[:, 2] > 0, "pay": X[:, 3]}, y


@each(EVERY)
@libraries
def test_names_stand_for_positions(kind, library):
    X, y = problem(kind)
    frame = library.DataFrame(dict(zip("abcd", X.T, strict=True)))
    groups = {"late": ["d", "b"], "early": ["a", "c"]}
    named = build(kind, feature_groups=groups, unpenalized="c", linear=["c"], n_knots={"a": 4})
    groups = {"late": [1, 3], "early": [0, 2]}
    placed = build(kind, feature_groups=groups, unpenalized=[2], linear=[2], n_knots={0: 4})
    outcome = library.DataFrame(y) if kind in COX else library.Series(y)
    assert_close(eta(named.fit(frame, outcome), frame), eta(placed.fit(X, y), X))
    assert named.feature_names_in_.tolist() == list("abcd")
    assert named.feature_groups_ == (["late", "early"] if kind in EVERY_LINEAR else list("abd"))
    assert not hasattr(
        named.fit(frame, y).set_params(**placed.get_params()).fit(X, y), "feature_names_in_"
    )


@each(EVERY)
@libraries
def test_reordered_renamed_and_missing_columns(kind, library):
    columns, y = mixed(kind)
    frame = library.DataFrame(columns)
    model = build(kind).fit(frame, y)
    renamed = library.DataFrame({name.upper(): values for name, values in columns.items()})
    for other in frame[list(columns)[::-1]], frame[list(columns)[1:]], renamed:
        with pytest.raises(ValueError, match="feature names should match"):
            model.predict(other)
    with pytest.raises(ValueError, match=r"unknown column, 'wage'"):
        build(kind, unpenalized=["wage"], linear=["wage"]).fit(frame, y)


@each(EVERY_LINEAR)
def test_integer_column_names_are_never_mistaken_for_positions(kind):
    X, y = problem(kind)
    frame = pd.DataFrame(X, columns=[3, 2, 1, 0])
    with pytest.raises(ValueError, match="both a column's name and another's position"):
        build(kind, unpenalized=[0]).fit(frame, y)
    bands = pd.DataFrame(X, columns=[900, 902, 904, 906])
    model = build(kind, feature_groups={0: [900, 904], 1: bands.columns[1::2]}).fit(bands, y)
    assert_close(model.coef_, build(kind).fit(X, y).coef_)


@each(among(EVERY_LINEAR, EVERY_GIVEN))
def test_a_series_of_groups_must_follow_the_columns(kind):
    X, y = problem(kind)
    frame, groups = pd.DataFrame(X, columns=list("abcd")), pd.Series(list("uvuv"), list("abcd"))
    assert build(kind, feature_groups=groups).fit(frame, y).feature_groups_ == ["u", "v"]
    with pytest.raises(ValueError, match="feature_groups is indexed"):
        build(kind, feature_groups=groups[::-1]).fit(frame, y)


@each(EVERY_LINEAR)
@libraries
def test_indicators_stay_in_their_columns_group(kind, library):
    columns, y = mixed(kind)
    town = np.array(columns["town"])[:, None] == ["east", "north", "west"]
    coded = np.c_[town, columns["age"], columns["owner"], columns["pay"]]
    model = build(kind, grid=3, standardize=False).fit(library.DataFrame(columns), y)
    by_hand = build(kind, grid=3, standardize=False, feature_groups=[0, 0, 0, 1, 0, 1])
    by_hand.fit(coded, y)
    assert model.coef_names_ == ["town=east", "town=north", "town=west", "age", "owner=True", "pay"]
    assert_close(model.coef_, by_hand.coef_)
    assert_close(eta(model, library.DataFrame(columns)), eta(by_hand, coded))


def test_an_additive_category_is_a_ridge_term():
    columns, y = mixed(mp.AdditiveSpline)
    frame = pd.DataFrame(columns)[["town", "age"]]
    additive = mp.AdditiveSpline(0.2, linear=["age"]).fit(frame, y)
    ridge = mp.MultiGroupRidge(0.2, unpenalized=["age"], standardize=False).fit(frame, y)
    assert_close(additive.predict(frame), ridge.predict(frame))


@each(EVERY)
def test_types_that_hold_the_same_values_give_the_same_model(kind):
    columns, y = mixed(kind)
    columns["pay"] = (10 * columns["pay"]).astype(int)
    plain, polars = pd.DataFrame(columns), pl.DataFrame(columns)
    levels = ["west", "unused", "east", "north"]
    frames = [
        plain.astype(object),
        plain.astype({"town": pd.CategoricalDtype(levels)}).set_axis(np.arange(80)[::-1]),
        plain.convert_dtypes(),
        plain.convert_dtypes(dtype_backend="pyarrow"),
        pa.table(plain),
        pa.table(plain.astype({"town": pd.CategoricalDtype(levels, ordered=True)})),
        polars.cast({"town": pl.Categorical, "pay": pl.Decimal(10, 2)}),
        polars.cast({"town": pl.Enum(levels), "pay": pl.Int8}),
    ]
    model = build(kind).fit(plain, y)
    for frame in frames:
        assert_close(eta(model, frame), eta(model, plain))
        assert_close(eta(build(kind).fit(frame, y), plain), eta(model, plain))


@each(EVERY)
@libraries
def test_rare_and_new_levels(kind, library):
    columns, y = mixed(kind)
    columns["town"][7] = "once"
    model = build(kind).fit(library.DataFrame(columns), y)
    fitted = eta(model, library.DataFrame(columns))
    row = {name: values[7:8] for name, values in columns.items()}
    assert_close(eta(model, library.DataFrame(row)), fitted[7])
    towns = [library.DataFrame(row | {"town": [town]}) for town in columns["town"]]
    typical = np.mean([eta(model, frame) for frame in towns])
    for town in "new", None:
        with pytest.warns(UserWarning, match=f"column 'town'.*{town}") as caught:
            assert_close(
                model.predict_terms(library.DataFrame(row | {"town": [town]})).sum()
                + model.intercept_,
                typical,
            )
            assert_close(eta(model, library.DataFrame(row | {"town": [town]})), typical)
        assert caught[0].filename == __file__


@each(EVERY)
def test_a_column_that_changed_its_type_is_refused(kind):
    columns, y = mixed(kind)
    frame = pd.DataFrame(columns)
    model = build(kind).fit(frame, y)
    for name, values in ("town", np.arange(80)), ("owner", "True"), ("age", "old"):
        with pytest.raises(ValueError, match=f"column '{name}'"):
            model.predict(frame.assign(**{name: values}))
    assert_close(eta(model, frame.astype({"owner": int})), eta(model, frame))


@each(EVERY)
def test_missing_numbers_name_their_column(kind):
    columns, y = mixed(kind)
    plain = pd.DataFrame(columns)
    numeric = plain[["age", "pay"]].convert_dtypes()
    for frame in plain, plain.convert_dtypes(), numeric:
        model = build(kind, frame.shape[1]).fit(frame, y)
        for name in "age", "pay":
            holed = frame.assign(**{name: frame[name].mask(frame.index == 3)})
            for bad in holed, pl.from_pandas(holed):
                for call in model.predict, lambda x, model=model: model.fit(x, y):
                    with pytest.raises(ValueError, match=f"NaN.*column '{name}'.*SimpleImputer"):
                        call(bad)


@each(among(EVERY_LINEAR, EVERY_GIVEN))
def test_categories_of_numbers_intervals_and_many_levels(kind):
    X, y = problem(kind)
    codes = np.arange(80) % 40
    frames = [
        pd.DataFrame({"site": site, "x": X[:, 0]})
        for site in (pd.Categorical(codes), pd.cut(codes, 40), [f"{code:02}" for code in codes])
    ]
    coded = np.c_[np.eye(40)[codes], X[:, 0]]
    model = build(kind, feature_groups=None, lambdas=0.01, standardize=False)
    expected = eta(model.fit(coded, y), coded)
    for frame in frames:
        assert_close(eta(model.fit(frame, y), frame), expected, 1e-5)


def test_penalties_in_a_series_or_frame_go_by_name():
    X, y = problem(mp.MultiGroupRidge)
    groups = {"a": slice(2), "b": slice(2, None)}
    model = mp.MultiGroupRidge(pd.Series({"b": 1, "a": 2}), feature_groups=groups)
    assert model.fit(X, y).lambdas_.tolist() == [2, 1]
    columns = {"b": [1, 3], "a": [2, 4]}
    for points in columns, pd.DataFrame(columns):
        assert model.path(X, y, points).lambdas.tolist() == [[2, 1], [4, 3]]


def test_columns_with_two_levels_of_names():
    X, y = problem(mp.MultiGroupRidgeCV)
    frame = pd.DataFrame(X, columns=pd.MultiIndex.from_product([["u", "v"], ["x", "y"]]))
    model = mp.MultiGroupRidgeCV(feature_groups=frame.columns.get_level_values(0))
    assert_close(model.fit(frame, y).predict(frame), model.fit(X, y).predict(X))


def test_frames_that_cannot_be_read():
    columns, y = mixed(mp.MultiGroupRidge)
    with pytest.raises(ValueError, match="column 'pay' has type"):
        mp.MultiGroupRidge().fit(pd.DataFrame(columns).assign(pay=1j), y)
    with pytest.raises(ValueError, match="collect"):
        mp.MultiGroupRidge().fit(pl.LazyFrame(columns), y)
    for names in ["age", "pay", "age"], ["age", "town", "age"]:
        with pytest.raises(ValueError, match="'age'"):
            mp.MultiGroupRidge().fit(pd.DataFrame(columns)[names], y)


@each(EVERY_TUNED)
def test_summaries_escape_names(kind):
    X, y = problem(kind)
    names = ["<script>alert(1)</script>", "a & b", "</td>", "größe"]
    model = build(kind, feature_groups=names).fit(pd.DataFrame(X, columns=names), y)
    summary = model.summary()
    assert all(name in repr(summary) for name in names)
    assert "&lt;script&gt;" in summary._repr_html_()
    assert "<script>alert" not in summary._repr_html_() + model._repr_html_()
    for backend in "pandas", "polars":
        assert summary.to_frame(backend)["penalty"].to_list() == model.lambdas_.tolist()


@each(EVERY)
@pytest.mark.parametrize(
    "names",
    [
        [400.0, 450.5, 500.0, 550.0],
        range(4),
        pd.date_range("2020", periods=4),
        [(1, 1), (1, 2), (2, 1), (2, 2)],
    ],
    ids=["floats", "positions", "dates", "pairs"],
)
def test_names_that_are_not_strings_must_match_too(kind, names):
    X, y = problem(kind)
    frame = pd.DataFrame(X, columns=names)
    model = build(kind).fit(frame, y)
    for same in X, pd.DataFrame(X):
        assert_close(eta(model, same), eta(model, frame))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame.iloc[:, [0, 2, 1, 3]])


@each(EVERY)
def test_an_index_in_another_order_is_refused(kind):
    X, y = problem(kind)
    for index in np.arange(80), [f"id{i // 2}" for i in range(80)]:
        frame = pd.DataFrame(X, index)
        good = {"y": y, "sample_weight": 1 + np.arange(80) % 3, "offset": X[:, 0] / 9}
        good |= {"groups": np.arange(80) // 4} if kind in EVERY_TUNED else {}
        good = {name: pd.DataFrame(values, index).squeeze() for name, values in good.items()}
        model = build(kind).fit(frame, **good)
        for name, values in good.items():
            with pytest.raises(ValueError, match=f"index of {name} .* another order"):
                model.fit(frame, **good | {name: values[::-1]})
        with pytest.raises(ValueError, match="index of offset"):
            model.predict(frame, good["offset"][::-1])
        with pytest.raises(ValueError, match="index of y"):
            model.score(frame, pd.DataFrame(good["y"][::-1]), offset=0)
        unrelated = {name: v.set_axis(np.arange(80, 0, -1)) for name, v in good.items()}
        assert_close(build(kind).fit(frame, **unrelated).coef_, model.coef_)


@each(EVERY)
def test_misspelt_group_names_are_refused(kind):
    X, y = problem(kind)
    frame, names = pd.DataFrame(X, columns=list("abcd")), list("abcd")
    wrong = pd.Series([3, 4, 5, 6], ["d", "c", "b", "aa"])
    for argument in "lambdas", "ties", "grid", "feature_groups", "n_knots":
        if argument in kind().get_params():
            with pytest.raises(ValueError, match=f"{argument}.*'aa'"):
                build(kind, **{"feature_groups": names, argument: wrong}).fit(frame, y)
    surface = mp.ValidationSurface(build(kind, feature_groups=names), frame, y)
    points = wrong.to_frame().T
    for candidates in points, pl.from_pandas(points):
        with pytest.raises(ValueError, match="'aa'"):
            surface.losses(candidates)
    by_name = pl.from_pandas(points.rename(columns={"aa": "a"}))
    for candidates in by_name, pd.DataFrame([[6, 5, 4, 3]]):
        assert_close(surface.losses(candidates), surface.losses([[6, 5, 4, 3]]))


@each(EVERY_TUNED)
def test_groups_of_columns_in_fit_point_to_feature_groups(kind):
    for groups in [0, 0, 1, 1], np.arange(4), {"a": [0, 1], "b": [2, 3]}:
        with pytest.raises(ValueError, match="set feature_groups"):
            build(kind).fit(*problem(kind), groups=groups)


def test_plain_numbers_are_read_in_place_and_sparse_ones_stay_sparse():
    X, _ = problem(mp.MultiGroupRidge)
    for dtype in np.float32, np.float64:
        frame = pd.DataFrame(X.astype(dtype))
        assert np.shares_memory(read_table(frame).values, frame.to_numpy())
    values = read_table(pd.DataFrame(X * (X > 1)).astype(pd.SparseDtype(float, 0))).values
    assert_close(values.toarray(), X * (X > 1))


@libraries
def test_durations_beside_other_targets_are_refused(library):
    X, _ = problem(mp.MultiGroupRidge)
    targets = library.DataFrame({"count": np.arange(80), "wait": np.arange(80).astype("m8[ms]")})
    with pytest.raises(ValueError, match="y must hold numbers"):
        mp.MultiGroupRidge().fit(X, targets)


def test_targets_may_share_a_name():
    X, y = problem(mp.MultiGroupRidge)
    targets = pd.DataFrame(np.c_[y, y], columns=["y", "y"])
    assert mp.MultiGroupRidge().fit(pd.DataFrame(X), targets).coef_.shape == (2, 4)
