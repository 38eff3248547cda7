"""The report in headless Chromium, opened from disk."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from reelsift.review.report import write_report
from reelsift.review.verdicts import import_verdicts
from reviewing import CAMERA, MARKUP, NOTE, read_csv, replace_rows

pytestmark = pytest.mark.usefixtures("report")  # so that Dask starts before Playwright


def listed(page):
    return page.locator("#cards .card").evaluate_all("all => all.map(card => card.dataset.event)")


def card(page, event):
    return page.locator(f"#cards [data-event={event['event_id']}]")


def pixels(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB"), int)


def test_the_first_screen_has_coverage_then_the_timeline_then_ranked_events(
    visit, report, case, events
):
    page = visit(report)
    expect(page.locator("#scanned")).to_contain_text("23.0 s")
    expect(page.locator("#unscanned")).to_contain_text("1 file")
    expect(page.locator("details")).to_contain_text("20270101_220040.mp4")
    expect(page.locator(".lane").first).to_be_in_viewport()
    assert listed(page) == case.find_events()["event_id"].to_pylist()
    # The recorder's time, though the browser is in Tokyo.
    expect(card(page, events["crate"])).to_contain_text("2027-01-01 22:00:3")
    expect(card(page, events["crate"])).to_contain_text(CAMERA)
    card(page, events["runner"]).click()
    expect(page.locator("#viewer dl")).to_contain_text(MARKUP)
    assert page.evaluate("[...document.images].every(i => !i.complete || i.naturalWidth > 0)")

    lane = pixels(page.locator(".lane canvas").first)
    quiet, missing, damaged = (lane[14, round(s / 55 * lane.shape[1]) :][:30] for s in (1, 20, 43))
    assert np.ptp(quiet, axis=0).max() == 0 < np.ptp(missing, axis=0).min()
    assert (damaged[:, 0] > damaged[:, 2] + 30).all()


def test_a_clip_plays_and_its_overlay_is_on_the_runner_until_switched_off(visit, report, events):
    page, event = visit(report), events["runner"]
    card(page, event).click()
    page.wait_for_function("() => document.querySelector('video').currentTime > 0.2")
    page.reload()  # which keeps the event, and stops at its peak
    expect(page.locator("#readout")).to_contain_text(f"frame {event['peak_frame']} ")
    page.wait_for_function("() => video.readyState > 1 && !video.seeking && sheet.complete")
    played = page.evaluate("clip.first + Math.floor(video.currentTime * 25)")
    assert played == event["peak_frame"]
    overlaid = pixels(page.locator("#stage"))
    page.keyboard.press("o")
    rows, columns = np.nonzero(np.abs(overlaid - pixels(page.locator("#stage"))).max(axis=2) > 40)
    runner_x = (-14 + 128 * (event["peak_s"] - 4) + 7) / 360
    assert columns.mean() / overlaid.shape[1] == pytest.approx(runner_x, abs=0.04)
    assert rows.mean() / overlaid.shape[0] == pytest.approx(168 / 240, abs=0.06)
    page.keyboard.press(".")
    page.wait_for_function("() => !video.seeking")
    expect(page.locator("#readout")).to_contain_text(f"frame {event['peak_frame'] + 1} ")


def test_filters_and_the_timeline_narrow_a_long_list(visit, own_case, events, tmp_path):
    other = events["runner"] | {"camera": CAMERA, "detector": "lshf", "reason": f"odd {MARKUP}"}
    weak = [other | {"event_id": f"e{n}", "peak_score": 1 + n / 1e4} for n in range(500)]
    replace_rows(own_case, "events", [*events.values(), *weak])
    write_report(own_case, tmp_path / "report", clips=0)
    page, ids = visit(tmp_path / "report"), {name: e["event_id"] for name, e in events.items()}
    assert len(listed(page)) < 100
    page.select_option("[name=camera]", CAMERA)
    expect(page.locator("#count")).to_have_text("503 events")
    page.select_option("[name=detector]", "lshf")
    page.fill("[name=score]", "1.05")
    expect(page.locator("#cards")).to_contain_text(f"odd {MARKUP}")
    assert listed(page)[0] == "e499"
    page.fill("[name=score]", "1.1")
    expect(page.locator("#count")).to_have_text("0 of 503 events")
    page.click("[type=reset]")
    expect(page.locator("#count")).to_have_text("503 events")
    page.fill("[name=from]", "2027-01-01T22:00:45")
    assert listed(page) == [ids["second runner"]]

    page.click("#zoom-out")
    lane = page.locator(".lane canvas").first.bounding_box()
    for seconds, button in ((25, page.mouse.down), (42, page.mouse.up)):
        page.mouse.move(lane["x"] + lane["width"] * seconds / 55, lane["y"] + 20)
        button()
    assert listed(page) == [ids["crate"]]


def test_each_event_links_to_its_neighbours_and_its_incident(visit, own_case, own_report, events):
    joined = [events["crate"] | {"incident_id": events["second runner"]["incident_id"]}]
    replace_rows(own_case, "events", [events["runner"], events["second runner"], *joined])
    page = visit(write_report(own_case, own_report).path.parent)
    card(page, events["runner"]).click()
    page.locator("#near .card").first.click()
    expect(card(page, events["second runner"])).to_have_attribute("aria-current", "true")
    page.click("#parts .card")
    expect(card(page, events["crate"])).to_have_attribute("aria-current", "true")


def test_verdicts_by_keyboard_survive_a_reload_a_refresh_and_the_way_back(
    visit, own_case, own_report, tmp_path
):
    page = visit(own_report)
    first, second, third = own_case.find_events().to_pylist()
    page.fill("#reviewer", "@night")
    for key in ("Escape", "c", "d", "ArrowLeft", "n"):
        page.keyboard.press(key)
    page.keyboard.type(NOTE)  # which holds keys that would otherwise judge
    write_report(own_case, own_report)
    page.reload()
    expect(page.locator("#tally")).to_have_text("1 to review, 1 confirmed, 1 dismissed")
    expect(page.locator("#note")).to_have_value(NOTE)
    page.select_option("[name=show]", "undecided")
    assert listed(page) == [third["event_id"]]

    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(path := tmp_path / "verdicts.csv")
    assert not any(cell.startswith(("=", "@")) for row in read_csv(path) for cell in row.values())
    import_verdicts(own_case, path)
    assert {(r["verdict"], r["note"], r["reviewer"]) for r in own_case.verdicts.to_pylist()} == {
        ("confirmed", None, "@night"),
        ("dismissed", NOTE, "@night"),
    }

    write_report(own_case, own_report)
    page.evaluate("localStorage.clear()")  # as in someone else's browser
    page.reload()
    expect(card(page, first)).to_have_attribute("data-verdict", "confirmed")
    expect(card(page, second)).to_contain_text(MARKUP)
    page.keyboard.press("u")
    expect(page.locator("#tally")).to_have_text("2 to review, 1 confirmed, 0 dismissed")


def test_a_quiet_night_does_not_look_like_one_with_no_footage(visit, case, tmp_path):
    page = visit(write_report(case, tmp_path, min_score=1000).path.parent)
    expect(page.locator("#count")).to_contain_text("No events")
    expect(page.locator("#scanned")).to_contain_text("3 recordings")
    page.keyboard.type("jc .")
    page = visit(write_report(case, tmp_path, from_time="2027-02-01").path.parent)
    expect(page.locator("#scanned.bad")).to_contain_text("Nothing")


def test_both_pages_fit_a_phone_and_paper_names_each_events_source(visit, report, case, events):
    page = visit(report)
    page.emulate_media(media="print")
    expect(card(page, events["crate"]).locator(".hash")).to_be_visible()
    expect(page.locator("#viewer")).to_be_hidden()
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 380, "height": 800})
    for name in ("index.html", "provenance.html"):
        page.goto((report / name).as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
