"""`--offered`: how the column is read, and what a fit does with it."""

import numpy as np
import pandas as pd
import pytest

import pixeldrift as pxd

KEYS = {"side": ("left", "right"), "height": ("down", "up")}


def played(keys=KEYS, count=240):
    random = np.random.default_rng(0)
    task = np.resize(list(keys), count)
    side, right = random.integers(2, size=count), random.random(count) < 0.8
    target, response = (
        [keys[name][own] for name, own in zip(task, sides, strict=True)] for sides in (side, side ^ ~right)
    )
    rt = 0.3 + random.gamma(3, 0.08, count)
    people = np.repeat(["ann", "bob"], count // 2)
    return pd.DataFrame({"participant": people, "task": task, "target": target, "response": response, "rt": rt})


def listed(write, keys=KEYS):
    table = played(keys)
    return table.assign(keys=[write(keys[task]) for task in table["task"]])


def offers(table, **options):
    return pxd.read_trials(table, offered="keys", **options).frame["offered"].tolist()[:2]


WAYS = [
    "|".join, ",".join, "; ".join, " ".join, "/".join, list, tuple, np.array, lambda keys: str(list(keys)),
    lambda keys: str(np.array(keys)), lambda keys: 'c("{}", "{}")'.format(*keys),
    lambda keys: "[{1}, {0}]".format(*keys), lambda keys: "|".join(keys).upper(),
]  # fmt: skip


@pytest.mark.parametrize("write", WAYS)
@pytest.mark.parametrize(
    "keys",
    [KEYS, {"a": ("1", "2"), "b": ("2", "3")}, {"a": ("no, never", "yes, a|b"), "b": ("(none)", "x/y (z)")}],
    ids=["words", "numbers", "punctuation"],
)
def test_ways_to_list_responses(write, keys):
    assert offers(listed(write, keys)) == list(keys.values())


def test_a_label_that_could_be_two_needs_quotes():
    keys = {"one": ("a", "b"), "two": ("a", "a,b")}
    with pytest.raises(pxd.InputError, match="'a,b' could be one response or several"):
        offers(listed(",".join, keys))
    assert offers(listed(list, keys)) == offers(listed("|".join, keys)) == list(keys.values())


def test_conditions_offer_what_was_given_or_correct():
    table = played()
    trials = pxd.read_trials(table, offered="task")
    assert trials.frame["offered"].tolist()[:2] == list(KEYS.values())
    assert "inferred from the responses given or correct in each 'task': down or up for 'height'" in trials.describe()
    with pytest.raises(pxd.InputError, match="only one response was ever given or correct"):
        pxd.read_trials(table.assign(trial=table.index), offered="trial")
    rare = table.drop(columns="target").assign(pair=table.index // 6)
    with pytest.raises(pxd.InputError, match="too few trials to show what they offered"):
        pxd.read_trials(rare, offered="pair")


def test_slips_are_excluded_and_a_wrong_column_is_refused():
    table = listed("|".join)
    table.loc[0, "response"], table.loc[2, "keys"] = "up", "left|right|unsure"
    trials = pxd.read_trials(table, offered="keys")
    assert trials.exclusions() == {"response not on offer": 1}
    assert trials.labels == ("down", "left", "right", "unsure", "up")
    for changed, problem in [
        (table.assign(keys="left|right"), "does not offer the target in 120 rows"),
        (table.assign(keys="left|right", target=""), "does not offer the response that was given in 121 rows"),
        (table.assign(keys=table["keys"].mask(table.index == 4)), "is empty in 1 row"),
        (table.assign(keys=table["keys"].mask(table.index == 4, "all")), "lists no known response in 1 row"),
    ]:
        with pytest.raises(pxd.InputError, match=problem):
            offers(changed)


@pytest.mark.usefixtures("token_effort")
def test_a_fit_to_lists_of_keys_which_go_through_each_persons_map():
    table = listed("|".join)
    codes = {
        "ann": {"left": "f", "right": "j", "down": "v", "up": "t"},
        "bob": {"left": "v", "right": "t", "down": "f", "up": "j"},
    }
    for name in ("response", "keys"):
        table[name] = [
            "|".join(map(codes[who].get, own.split("|"))) for who, own in table[["participant", name]].to_numpy()
        ]
    maps = {person: {key: label for label, key in own.items()} for person, own in codes.items()}
    run = pxd.fit(table, offered="keys", response_map=maps, encoder="none", decision="choice", quiet=True)
    assert "chance is 50%" in str(run.verdict)
    assert "drift" in set(pxd.recover(run, repeats=1, quiet=True).tables["estimates"]["parameter"])
    for new in (table.drop(columns=["rt", "response"]), run.simulate(table, seed=0, quiet=True)):
        assert ((run.predict(new, quiet=True)["p_up"] > 0) == (table["task"] == "height")).all()


@pytest.mark.usefixtures("token_effort")
@pytest.mark.parametrize("options", [{"deadline": 0.8}, {"decision": "ddm-simple", "pooling": "none"}])
def test_a_saved_fit_never_gives_a_response_that_is_not_on_offer(options, tmp_path):
    table = played()[:120]
    pxd.fit(table, offered="task", encoder="none", out=tmp_path / "run", quiet=True, **options)
    run, design = pxd.load(tmp_path / "run"), table.drop(columns=["rt", "response"])
    for predicted in (run.trials, run.predict(design, quiet=True)):
        side = predicted["task"] == "side"
        assert (predicted.loc[side, ["p_up", "p_down"]] == 0).all(axis=None)
        assert (predicted["drift_up"].isna() == side).all()
        np.testing.assert_allclose(predicted.filter(regex="^p_").sum(axis=1), 1)
        assert predicted["mean_rt"].mean() == pytest.approx(
            table["rt"][table["rt"] < options.get("deadline", 9)].mean(), abs=0.03
        )
    drawn = run.simulate(design, repeats=5, seed=0, quiet=True).query("response != ''")
    assert drawn.groupby("task")["response"].agg(lambda own: tuple(sorted(set(own)))).to_dict() == KEYS
    assert (
        run.predict(design[:1].assign(keys="left|right|up" if "deadline" in options else "left|right"), offered="keys")[
            "p_down"
        ]
        == 0
    ).all()
    with pytest.raises(pxd.InputError, match="'task' is a new condition"):
        run.predict(design.assign(task="depth"))
    with pytest.raises(pxd.InputError, match="needs the responses on offer"):
        run.predict(design.drop(columns="task"))


def test_a_diffusion_needs_two_on_every_trial():
    table = listed("|".join)
    table.loc[0, "keys"] = "left|right|up"
    with pytest.raises(pxd.InputError, match="does not offer the 2 responses that --decision ddm takes in 1 row"):
        pxd.fit(table, offered="keys", encoder="none", decision="ddm")
