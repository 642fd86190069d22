"""The default learner on features whose detail is easily lost in bins."""

import numpy as np
import pytest

from tillwatch.learn import boosting
from tillwatch.learn.lessons import Lesson

ROWS = 20_000


@pytest.mark.parametrize("usual", [0.0, 1000.0, np.nan])
def test_a_feature_that_nearly_always_has_one_value_keeps_the_detail_of_the_rest(usual):
    values = np.full(ROWS, usual, np.float32)
    values[:600] = np.arange(1, 601)
    fraud = (values >= 1) & (values <= 100) | (values > 300) & (values <= 400)
    lesson = Lesson(values[None], fraud, np.ones(ROWS), np.zeros(1, bool))
    scores = boosting.fit(lesson, 1, 1, lambda _: None).opinions(lesson.matrix)[-1]
    # Away from the borders, which may fall inside a bin.
    assert scores[np.r_[0:85, 315:385]].min() > scores[np.r_[115:285, 415:ROWS]].max()
