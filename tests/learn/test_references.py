"""The methods that are written here, against independent references and worked examples."""

from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import least_squares
from scipy.stats import dirichlet_multinomial, multinomial
from sklearn.naive_bayes import CategoricalNB

from tillwatch.learn.bayesian_network import NO_PARENT, BayesianNetwork
from tillwatch.learn.levenberg_marquardt import LevenbergMarquardtNetwork, descend
from tillwatch.learn.preparation import FARTHEST, Preparation
from tillwatch.learn.walks import sampled_shapley


def test_a_bayesian_network_of_one_column_worked_by_hand():
    # Of 8 frauds 6 have the flag, and of 12 good events 1 has. Each cell starts at a half.
    flag, fraud = [[1]] * 6 + [[0]] * 2 + [[1]] + [[0]] * 11, [1] * 8 + [0] * 12
    network = BayesianNetwork().fit(flag, fraud)
    # Climbing turns the arc round, so the chances are read off the rows with and without the flag.
    assert network.parents_ == [NO_PARENT, 0]
    assert network.predict_proba([[1], [0]])[:, 1] == pytest.approx([6.5 / 8, 2.5 / 14])


@pytest.fixture(scope="module")
def categories():
    """Two columns that depend on the label, one that does not, and a noisy copy of that one."""
    random = np.random.default_rng(0)
    fraud = (random.random(2000) < 0.3).astype(int)
    alone = random.integers(0, 3, 2000)
    copy = np.where(random.random(2000) < 0.8, alone, random.integers(0, 3, 2000))
    telling = [random.binomial(2, 0.2 + 0.5 * fraud), random.binomial(3, 0.6 - 0.3 * fraud)]
    return np.column_stack([*telling, alone, copy]), fraud


def evidence(nodes, parents):
    """The Bayesian score, from SciPy's distributions."""
    total = 0
    for values, parent in zip(nodes, parents, strict=True):
        groups = np.zeros(len(values)) if parent == NO_PARENT else nodes[parent]
        for group in np.unique(groups):
            seen = np.bincount(values[groups == group], minlength=values.max() + 1)
            even, n = np.full(len(seen), 1 / len(seen)), seen.sum()
            orders = multinomial.logpmf(seen, n, even) - n * np.log(even[0])
            total += dirichlet_multinomial.logpmf(seen, np.full(len(seen), 0.5), n) - orders
    return total


def has_no_cycle(parents):
    nodes = list(range(len(parents)))
    for _ in parents:
        nodes = [parents[node] for node in nodes if parents[node] != NO_PARENT]
    return not nodes


def test_hill_climbing_finds_the_true_arcs_and_the_best_of_all_networks(categories):
    rows, fraud = categories[0][:, 1:], categories[1]
    parents, nodes = BayesianNetwork().fit(rows, fraud).parents_, [*rows.T, fraud]
    arcs = {frozenset(arc) for arc in enumerate(parents) if arc[1] != NO_PARENT}
    assert arcs == {frozenset({0, 3}), frozenset({1, 2})}
    every = [one for one in product(range(NO_PARENT, 4), repeat=4) if has_no_cycle(one)]
    assert len(every) == 125
    assert evidence(nodes, parents) == pytest.approx(max(evidence(nodes, one) for one in every))


def test_the_networks_chance_of_fraud_follows_from_its_joint_distribution(categories):
    rows, fraud = categories
    network, nodes = BayesianNetwork().fit(rows, fraud), [*rows.T, fraud]

    def joint(values):
        chance = 1
        for node, parent in enumerate(network.parents_):
            among = (
                nodes[node] if parent == NO_PARENT else nodes[node][nodes[parent] == values[parent]]
            )
            chance *= ((among == values[node]).sum() + 0.5) / (
                len(among) + 0.5 * len(set(nodes[node]))
            )
        return chance

    expected = [joint([*row, 1]) / (joint([*row, 0]) + joint([*row, 1])) for row in rows[:20]]
    assert network.predict_proba(rows[:20])[:, 1] == pytest.approx(expected)
    # The other two columns are cut off from the label, which leaves naive Bayes on the first two.
    naive = CategoricalNB(alpha=0.5).fit(rows[:, :2], fraud).predict_proba(rows[:20, :2])
    assert expected == pytest.approx(naive[:, 1], abs=0.002)


def test_rare_fraud_in_a_tail_gets_bins_of_its_own():
    amounts = np.random.default_rng(0).random((5000, 1))
    network = BayesianNetwork().fit(amounts, amounts[:, 0] > 0.99)
    assert network.predict([[0.95], [0.996]]).tolist() == [False, True]


def test_levenberg_marquardt_reaches_the_minimum_that_minpack_does():
    random, decay = np.random.default_rng(0), 0.01
    rows = random.normal(size=(200, 2))

    def output(w):
        first = np.tanh(w[0] * rows[:, 0] + w[1] * rows[:, 1] + w[2])
        second = np.tanh(w[3] * rows[:, 0] + w[4] * rows[:, 1] + w[5])
        return w[6] * first + w[7] * second + w[8]

    truth = np.array([1.5, -1, 0.5, 0.5, 2, -1, 1, -0.7, 0.2])
    target, start = output(truth) + random.normal(0, 0.1, 200), truth + random.normal(0, 0.3, 9)
    residuals = lambda w: np.r_[output(w) - target, np.sqrt(decay) * w]  # noqa: E731
    expected = least_squares(residuals, start, method="lm", xtol=1e-14, ftol=1e-14).x
    steps = list(descend(start, np.column_stack([rows, np.ones(200)]), target, decay))
    assert steps[-1] == pytest.approx(expected, abs=1e-5)
    assert len(steps) < 20  # where gradient descent takes thousands


def test_the_network_learns_exclusive_or_with_ten_units():
    rows, new = np.random.default_rng(0).normal(size=(2, 600, 2))
    network = LevenbergMarquardtNetwork().fit(rows, rows.prod(axis=1) > 0)
    assert network.inner_.shape == (10, 3)
    assert network.score(new, new.prod(axis=1) > 0) > 0.93


def by_every_order(function, typical, row):
    shares, orders = np.zeros(len(row)), list(permutations(range(len(row))))
    for order in orders:
        here = typical.copy()
        for column in order:
            before, here[column] = function(here[None])[0], row[column]
            shares[column] += function(here[None])[0] - before
    return shares / len(orders)


@pytest.mark.parametrize(
    ("function", "within"),
    [
        (lambda x: x[:, 0] * x[:, 1] + np.sin(x[:, 2] - x[:, 0]) + x[:, 3] ** 3, 1e-9),
        (lambda x: np.tanh(x[:, :4] @ [0.5, -0.3, 0.2, 0.4]), 0.03),
    ],
    ids=["pairs", "all at once"],
)
def test_walks_agree_with_shapleys_definition(function, within):
    typical, *rows = np.random.default_rng(0).normal(size=(4, 5))
    found = sampled_shapley(function, typical, np.array(rows))
    expected = [by_every_order(function, typical, row) for row in rows]
    assert found == pytest.approx(np.array(expected), abs=within)
    assert not found[:, 4].any()


@given(arrays(np.float32, (3, 12), elements=st.floats(width=32)))
def test_any_numbers_become_finite_columns_in_the_same_order(matrix):
    matrix[0, :2] = 0, 1
    preparation = Preparation.fit(matrix)
    rows = preparation.rows(matrix)
    assert preparation.is_sound(3)
    assert (np.abs(rows) <= FARTHEST).all()
    known = np.argsort(matrix[0])[: np.count_nonzero(~np.isnan(matrix[0]))]
    assert (np.diff(rows[known, 0]) >= 0).all()


def test_features_that_go_missing_together_share_one_mark():
    gap = np.nan
    matrix = np.array([[1, 2, 4, gap], [7, 7, 7, 7], [5, 3, 3, gap], [0, 1, 1, 0]], np.float32)
    preparation = Preparation.fit(matrix)
    assert preparation.source.tolist() == [0, 0, 2, 3]
    assert preparation.categories.tolist() == [False, True, True, True]
    assert preparation.rows(matrix)[:, 1].tolist() == [0, 0, 0, 1]
