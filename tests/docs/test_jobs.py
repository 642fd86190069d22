"""The tutorial and the pages that simulate a business of their own work as written."""

import pytest
from manual import JOBS


@pytest.mark.parametrize("page", JOBS)
def test_the_page_works_as_written(page, follow):
    follow(page)
