"""A pytest plugin: one Chromium for each file of tests."""

import pytest

from browser import Page, chromium, narrow


@pytest.fixture(scope="module")
def driver():
    with chromium() as started:
        yield started


@pytest.fixture
def page(driver, tmp_path):
    """In Chromium. It must cause no error and load nothing."""
    yield Page(driver, tmp_path)
    narrow(driver, 0)
    assert driver.get_log("browser") == []
    assert driver.execute_script("return performance.getEntriesByType('resource')") == []
