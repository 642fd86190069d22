import polars as pl
import pytest

RATES = '[currency]\nbase = "USD"\nrates = { eur = 1.5 }'
MIXED = [
    pl.DataFrame({"total": [10.0, 10.0, 20.0], "currency": ["usd", "EUR", "USD"]}),
    pl.DataFrame({"total": ["$10.00", "€10.00", "$20.00"]}),
]


@pytest.mark.parametrize("table", MIXED)
def test_several_currencies_stop_until_there_are_rates(read, refusal, table):
    assert 'in "USD" and also in "EUR"' in refusal(table)
    assert read(table, RATES).table["total"].to_list() == [10, 15, 20]


def test_another_currency_at_scoring_is_not_taken_for_the_first(read, refusal):
    spec = read(MIXED[0][0]).spec
    assert "train again" in refusal(MIXED[0][1], spec, "score")


def test_an_amount_that_is_already_converted_is_preferred(read):
    events = read(MIXED[0].with_columns(total_usd=pl.Series([10.0, 11.0, 20.0])))
    assert (events.spec.column("amount"), events.spec.currency.base) == ("total_usd", "USD")


def test_a_dollar_sign_means_the_shops_own_dollar(read):
    assert read(MIXED[1][0], '[currency]\nbase = "CAD"').table["total"][0] == 10
