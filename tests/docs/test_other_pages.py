"""Every other page that has an example works as written."""

import pytest
from manual import JOBS, PAGES, blocks

OTHERS = [page for page in PAGES if page not in JOBS and any(b.is_run for b in blocks(page))]


@pytest.mark.parametrize("page", OTHERS)
def test_the_page_works_as_written(page, follow):
    follow(page)
