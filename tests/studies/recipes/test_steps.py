import numpy as np
import pytest

from tillwatch.studies.recipes.cleaners import CLEANERS
from tillwatch.studies.recipes.encoders import ENCODERS
from tillwatch.studies.recipes.forward import forward_by_squares
from tillwatch.studies.recipes.frame import sampled
from tillwatch.studies.recipes.selectors import (
    SELECTORS,
    distances,
    information_gain,
    predictive_power,
)
from tillwatch.studies.recipes.steps import Prepared

NEEDS = {"information gain top 21": ["binning"], "weights of evidence": ["binning"]}


def after(frame, *steps):
    return Prepared(frame).then(steps).training


@pytest.mark.parametrize("step", [*CLEANERS, *SELECTORS, *ENCODERS])
def test_a_judged_row_is_kept_and_owes_nothing_to_its_label_or_its_neighbours(noisy, step):
    training, judged = noisy[np.arange(180)], noisy[np.arange(180, 240)]
    prepared = Prepared(training).then([*NEEDS.get(step, ["filling"]), step])
    assert prepared.steps[-1].skipped is None
    whole = prepared.rewrite(judged)
    assert len(whole) == len(judged)
    assert whole.columns == prepared.training.columns
    lone = judged[np.array([7])]
    lone.fraud[:] = ~lone.fraud
    assert prepared.rewrite(lone).values.tolist() == whole.values[[7]].tolist()


def test_a_column_goes_from_a_fifth_missing_and_below_that_its_rows_do(frame_of):
    def missing(count):
        return np.where(np.arange(100) < count, np.nan, 1)

    frame = frame_of(np.arange(100) % 2, a=missing(19), b=missing(20))
    left = after(frame, "columns 20% missing", "rows with a missing value")
    assert (left.names, len(left)) == (["a"], 81)


def test_three_sigma_cuts_prices_and_no_other_numbers(frame_of):
    usual = np.arange(50) % 7.0
    frame = frame_of(usual > 2, price=[99, *usual[1:]], age=[*usual[1:], 99])
    assert after(frame, "3-sigma cut").values.max(axis=0).tolist() == [6, 99]


def test_only_the_first_of_a_listings_postings_and_clicks_after_a_minute_stay(frame_of):
    rows = np.arange(40)
    frame = frame_of(rows % 4 < 2, postings=rows // 2, seconds=rows * 10.0, n=rows)
    assert after(frame, "reposts").values.ravel().tolist() == rows[::2].tolist()
    assert after(frame, "warm-up minute").values.min() == 6


@pytest.mark.parametrize("rare", [True, False])
def test_down_sampling_keeps_the_rarer_class_whichever_it_is(frame_of, rare):
    left = after(frame_of((np.arange(1000) < 20) == rare, n=np.arange(1000)), "down-sampling")
    assert ((left.fraud == rare).sum(), len(left)) == (20, 100)


def test_a_cleaner_that_would_take_a_class_away_is_skipped(frame_of):
    fraud = np.arange(100) < 8
    prepared = Prepared(frame_of(fraud, n=np.where(fraud, np.nan, 1)))
    [step] = prepared.then(["rows with a missing value"]).steps
    assert len(step.after) == 100
    assert "fewer than 5 rows of one class" in step.skipped


@pytest.mark.parametrize(("frauds", "kept"), [(3000, 300), (500, 100), (30, 30)])
def test_a_sample_keeps_proportions_unless_that_starves_the_rare_class(frauds, kept):
    fraud = np.arange(10_000) < frauds
    chosen = sampled(fraud, 1000)
    assert (chosen.sum(), fraud[chosen].sum()) == (1000, kept)


def test_the_screen_drops_copies_of_the_label_and_keeps_a_strong_signal(noisy, frame_of):
    fraud, (_, strong, noise, *_) = noisy.fraud, noisy.values.T
    emptied = np.where(fraud, np.nan, noise)
    frame = frame_of(fraud, copy=fraud * 3, emptied=emptied, strong=strong + fraud, noise=noise)
    assert predictive_power(frame)[[0, 1, 3]] == pytest.approx([1, 1, 0])
    assert after(frame, "leak screen").names == ["strong", "noise"]


def test_distance_and_gain_match_worked_examples(frame_of):
    frame = frame_of([1, 1, 0, 0], apart=[0, 0, 1, 1], alike=[0, 1, 0, 1], half=[0, 1, 1, 1])
    assert distances(frame).tolist() == [1, 0, 0.5]
    assert information_gain(frame) == pytest.approx([1, 0, 1 - 0.75 * 0.9183], abs=1e-4)


def test_a_category_seen_once_does_not_hand_a_training_row_its_label(frame_of):
    fraud = np.arange(200) % 4 == 0
    rates = after(frame_of(fraud, kind=np.arange(200)), "category tables").values
    assert np.ptp(rates) == 0


def test_bins_part_the_rare_class_and_give_missing_values_their_own(frame_of):
    values = np.r_[np.nan, np.arange(999)]
    bins = after(frame_of(values >= 979, n=values), "binning").values.ravel()
    assert (bins == 0).sum() == 1
    assert len(set(bins[980:])) >= 3


def test_forward_selection_matches_fitting_every_regression(noisy):
    frame = after(noisy, "filling", "constant columns")
    rows, width = frame.values.shape

    def error(columns):
        design = np.column_stack([np.ones(rows), frame.values[:, columns]])
        return np.linalg.lstsq(design, frame.fraud.astype(float))[1][0]

    order = []
    while len(order) < width:
        order.append(min(set(range(width)) - set(order), key=lambda n: error([*order, n])))
    sizes, total = np.arange(1, width + 1), error([])
    errors = np.array([error(order[:size]) for size in sizes])
    path = forward_by_squares(frame)
    assert path.order.tolist() == order
    expected = {
        "AIC": rows * np.log(errors / total) + 2 * sizes,
        "BIC": rows * np.log(errors / total) + np.log(rows) * sizes,
        "Adjusted R²": 1 - errors / (rows - sizes - 1) / (total / (rows - 1)),
        "Cp": errors / (errors[-1] / (rows - width - 1)) - rows + 2 * (sizes + 1),
    }
    for name, values in expected.items():
        assert path.criteria[name] == pytest.approx(values)
    assert path.size("BIC") <= path.size("AIC") < width


@pytest.mark.parametrize("selector", ["forward stepwise regression", "forward selection by BIC"])
def test_forward_selection_takes_each_signal_once_and_no_noise(frame_of, selector):
    first, second, noise, luck = np.random.default_rng(1).normal(size=(4, 1000))
    frame = frame_of(
        2 * first + second + luck > 2, noise=noise, second=second, first=first, twin=first
    )
    assert after(frame, selector).names in (["first", "second"], ["twin", "second"])
