import pytest

from tests.support.lender import exported
from tests.support.lending_club import assert_expected_figures, monitor
from tests.support.needs import public_data


# tests/sources/test_public_data.py runs `lifetime` on SQLite, from every kind of source.
@pytest.mark.parametrize(
    ("name", "each_store"),
    [("lifetime", "postgresql"), ("first_year", "sqlite")],
    indirect=["each_store"],
)
def test_real_loans_give_the_independently_computed_figures(name, each_store):
    model = public_data(f"data/lending_club/{name}.yaml")
    monitor(model)
    assert_expected_figures(model)
    alerts = exported(model, "alerts").set_index(["kind", "subject"])
    assert "data" not in alerts.index
    if name == "lifetime":
        term = alerts.loc[[("stability", "term")]].iloc[0]
        assert (term.severity, term.opened_on[:7]) == ("red", "2010-05")
        assert "term over 36 went from 0%" in term.diagnosis
