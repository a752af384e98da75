import contextlib
import subprocess
import sys
from datetime import UTC, date, datetime

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from scorewatch.common.errors import UsageError
from scorewatch.config.load import load_model, validate_model_settings
from scorewatch.config.model import Model
from tests.support.lender import scorewatch

LEAST = """
name: loans
version: 2026.10
score: {column: pd}
development: {path: development.csv}
scores:
  path: scores/{date}.csv
"""
OUTCOMES = "id: id\noutcomes: {path: o.csv, label: y, window: 12 months, %s}"


def written(tmp_path, text):
    (tmp_path / "model.yaml").write_text(text)
    return tmp_path / "model.yaml"


def test_values_stay_as_written_and_paths_start_at_the_file(tmp_path):
    model = load_model(written(tmp_path, LEAST + OUTCOMES % "bad: [Yes, 010], good: [No]"))
    assert (model.version, model.outcomes.bad) == ("2026.10", ("Yes", "010"))
    assert model.scores.path == str(tmp_path / "scores/{date}.csv")
    assert Model.model_validate_json(model.model_dump_json()) == model


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("featurs: {}", "unknown key 'featurs'. Did you mean 'features'?"),
        ("  cadense: daily", "scores: unknown key 'cadense'. Did you mean 'cadence'?"),
        ("  cadence: montly", "scores.cadence: 'montly' is not valid. Did you mean 'monthly'?"),
        ("  booked: {colum: a, values: [b]}", "Did you mean 'column'?"),
        ("features: {age: numerical}", "features.age.type: 'numerical' is not valid"),
        ("features: {age: {type: numeric, edges: [2, 1]}}", "must rise"),
        ("features: {pd: numeric}", "'pd' is the score"),
        ("segments: channel", "segments: write a list"),
        ("name: again", "line 8: the key 'name' is given twice"),
        ("timezone: London", "timezone: 'London' is not a time zone"),
        ("alerts: {to: [nobody]}", "alerts.to.0: this is not an email address"),
        ("limits: {stability: {amber: 0.3}}", "must not be above 'red'"),
        ("revenue: {tn: 1, realised: cash}", "one or the other"),
        ("outcomes: {path: o.csv, label: y}", "outcomes.window: this key is required"),
        ("outcomes: {path: o.csv, label: y, window: 1 year}", "like '15 days' or '12 months'"),
        ("outcomes: {path: o.csv, label: y, window: 1 day}", "'id' is required"),
        (OUTCOMES % "layout: events, date: d", "declined applicants would pass as good"),
        (OUTCOMES % "bad: [0]", "'0' is in two of"),
        ("features: [a", "not valid YAML"),
    ],
)
def test_a_mistake_is_named_with_its_key(tmp_path, addition, message):
    result = scorewatch("check", written(tmp_path, LEAST + addition))
    assert result.status == 2
    assert result.err.startswith(str(tmp_path / "model.yaml"))
    assert message in result.err


def test_the_business_date_is_the_local_date_less_the_delay(tmp_path):
    model = load_model(written(tmp_path, LEAST + "timezone: America/Los_Angeles"))
    assert model.get_business_date(datetime(2026, 3, 3, 2, tzinfo=UTC)) == date(2026, 3, 1)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("#" * 2_000_000, "bytes at most", id="size"),
        pytest.param("a: " + "[" * 400_000, "nesting depth", id="nesting"),
        pytest.param("a:\n" + "- " * 400_000, "nesting depth", id="block nesting"),
        pytest.param("a: " + "[" * 30 + "]" * 30, "20 levels", id="depth"),
        pytest.param(LAUGHS, "expands past", id="aliases"),
        pytest.param("a: &a [*a]", "expands past", id="cycle"),
        pytest.param(
            LEAST + "features:\n" + "".join(f"  f{n}: numeric\n" for n in range(5001)),
            "at most 5000",
            id="features",
        ),
        pytest.param(LEAST + f"segments: {list('abcdefghijk')}", "at most 10", id="segments"),
    ],
)
def test_a_file_past_a_limit_is_refused_within_little_memory_and_time(tmp_path, text, message):
    capped = ["sh", "-c", 'ulimit -v 400000 && ulimit -t 10 && exec "$@"', "-", sys.executable]
    done = subprocess.run(
        [*capped, "-m", "scorewatch", "check", written(tmp_path, text)],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


values = st.recursive(
    st.none() | st.text(max_size=6) | st.sampled_from(["1", "all", "3 days", "nan", "{date}"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["column", "values", "type", "at_least", "x"]), inner, max_size=2
        )
    ),
    max_leaves=4,
)


@settings(max_examples=400)
@given(st.sampled_from([None, "score", "scores", "development", "outcomes"]), st.data(), values)
def test_any_value_under_any_key_gives_a_model_or_a_message(section, data, value):
    keys = yaml.load(LEAST + OUTCOMES % "lag: 0 days", yaml.BaseLoader)
    known = validate_model_settings(keys).model_dump()
    key = data.draw(st.sampled_from(list(known[section] if section else known)))
    (keys[section] if section else keys)[key] = value
    with contextlib.suppress(UsageError):
        model = validate_model_settings(keys)
        assert Model.model_validate_json(model.model_dump_json()) == model
