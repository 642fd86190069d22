import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from tillwatch.studies.figures import economic_efficiency
from tillwatch.studies.recipes.frame import Frame
from tillwatch.studies.recipes.measures import Ranking, classification, table_two

# Ten payments in order of score, at a margin r of 10%. Valid: 1,000. Chargebacks: 400.
AMOUNTS = [200, 100, 150, 300, 200, 250, 50, 50, 60, 40]
FRAUD = [1, 0, 1, 0, 0, 0, 1, 0, 0, 0]
SCORES = np.arange(10, 0, -1) / 10


def test_economic_efficiency_is_that_of_equations_5_to_7(frame_of):
    real = 1000 * 0.1 - 400 * 0.9  # -260: all approved
    most = 1000 * 0.1  # 100: no fraud
    # Stopping the top three lets 900 of valid payments and a chargeback of 50 through.
    technique = 900 * 0.1 - 50 * 0.9  # 45
    ranking = Ranking.of(frame_of(FRAUD, AMOUNTS), SCORES, 0.1)
    assert ranking.best == 3
    assert ranking.figures(3) == pytest.approx(
        (2 / 3, 2 / 3, 0.3, (technique - real) / (most - real))
    )
    assert ranking.efficiency * 360 == pytest.approx(
        [0, 180, 170, 305, 275, 255, 230, 275, 270, 264, 260]
    )


def test_table_two_has_the_best_cut_off_and_the_one_that_training_chose(frame_of):
    # Training is best with its top two stopped, so the cut-off is halfway from 0.6 to 0.5.
    training = frame_of([1, 1, 0, 0], [100, 100, 100, 100])
    ranking, honest = table_two(
        training, np.array([0.9, 0.6, 0.5, 0.1]), frame_of(FRAUD, AMOUNTS), SCORES, 0.1
    )
    assert ranking.figures(ranking.best) == pytest.approx((2 / 3, 2 / 3, 0.3, 305 / 360))
    assert ranking.figures(honest) == pytest.approx((2 / 5, 2 / 3, 0.5, 255 / 360))


def test_a_useless_ranking_stops_nothing(frame_of):
    rows = frame_of([0, 0, 1], [100, 100, 1])
    ranking, honest = table_two(rows, SCORES[:3], rows, SCORES[:3], 0.1)
    assert (ranking.best, honest) == (0, 0)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 500), st.integers(1, 3)), min_size=4))
def test_every_cut_off_agrees_with_the_efficiency_that_training_reports(payments):
    scores, amounts, weights = np.array(payments, float).T
    fraud = np.arange(len(scores)) % 3 == 0
    ranking = Ranking.of(Frame((), scores, fraud, weights, amounts), scores, 0.25)
    for cut_off, found in zip(ranking.cut_offs, ranking.efficiency, strict=True):
        expected = economic_efficiency(scores > cut_off, fraud, amounts * weights, 0.25)
        assert found == pytest.approx(expected)


def test_measures_count_each_example_as_the_events_that_it_stands_for(frame_of):
    weights, flagged = np.where(FRAUD, 1, 7), SCORES > 0.55
    found = classification(frame_of(FRAUD, weights=weights), SCORES - 0.55)
    fraud, flagged, scores = (np.repeat(one, weights) for one in (FRAUD, flagged, SCORES))
    plain = (
        metrics.accuracy_score,
        metrics.precision_score,
        metrics.recall_score,
        metrics.f1_score,
    )
    expected = [*(one(fraud, flagged) for one in plain), metrics.roc_auc_score(fraud, scores)]
    assert [*found.values()] == pytest.approx(expected)
