import os
import shutil

import pytest

from footage import write_clip
from reelsift import demo
from reelsift.review.report import write_report
from reviewing import CAMERA, MARKUP, copy_of

_QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking")


@pytest.fixture(scope="session")
def case(scan, eventful, baseline, tmp_path_factory):
    """One camera's night: two runners, a crate, breaks and a broken file. Not to be changed."""
    root = tmp_path_factory.mktemp("case")
    (archive := root / "footage").mkdir()
    shutil.copy(eventful / "runner.mp4", archive / f"{MARKUP} 20270101_220000.mp4")
    shutil.copy(eventful / "crate.mp4", archive / "20270101_220030.mp4")
    (archive / "20270101_220040.mp4").write_bytes(b"")
    write_clip(archive / "20270101_220050.mp4", seed=6, seconds=5, extra=[demo.runner(1)])
    results = scan(archive, root / "results", baseline=baseline, time_zone="Europe/Berlin")
    results.rename_camera(results.events["camera"][0].as_py(), CAMERA)
    return results


@pytest.fixture(scope="session")
def events(case):
    """By what they show."""
    rows = case.events.sort_by("start_time").to_pylist()
    return dict(zip(("runner", "crate", "second runner"), rows, strict=True))


@pytest.fixture
def own_case(case, tmp_path):
    """A copy of the results, free to be changed."""
    return copy_of(case, tmp_path / "results")


@pytest.fixture(scope="session")
def report(case, tmp_path_factory):
    return write_report(case, tmp_path_factory.mktemp("report")).path.parent


@pytest.fixture
def own_report(report, tmp_path):
    return shutil.copytree(report, tmp_path / "report")


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, its event loop keeps Dask's from starting."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        leave = pytest.fail if os.environ.get("REELSIFT_REQUIRE_BROWSER") else pytest.skip
        leave("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET)


@pytest.fixture
def visit(browser):
    """Opens a report from disk. Any error, or request for more than a file, fails the test."""
    context = browser.new_context(
        viewport={"width": 1400, "height": 1000}, timezone_id="Asia/Tokyo"
    )
    faults, page = [], context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("request", lambda r: r.url.startswith(("file:", "blob:")) or faults.append(r.url))

    def open_page(folder):
        page.goto((folder / "index.html").as_uri())
        return page

    yield open_page
    assert page.evaluate("window.hacked") is None
    context.close()
    assert not faults
