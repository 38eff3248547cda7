import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driving import run
from reelsift import UsageError, sheets
from reelsift.review.verdicts import Imported, import_verdicts, verdicts_on
from reviewing import MANUAL, NOTE, read_csv, write_verdicts

NOON, EVENING = "2027-01-02T12:00:00Z", "2027-01-02T18:00:00Z"


@pytest.fixture
def take(own_case, tmp_path):
    return lambda *rows: import_verdicts(own_case, write_verdicts(tmp_path / "v.csv", rows))


def test_the_manuals_sql_gives_each_event_the_verdict_that_the_report_shows(own_case, events, take):
    runner, crate = events["runner"], events["crate"]
    take(
        runner | {"verdict": "confirmed", "reviewer": "b", "decided": EVENING, "note": NOTE},
        runner | {"verdict": "dismissed", "reviewer": "a", "decided": NOON},
        crate | {"verdict": "dismissed", "first_frame": 0, "last_frame": 1},
    )
    (sql,) = re.findall(r"```sql\n(.*?)```", MANUAL, re.S)
    joined = {
        row["event_id"]: (row["verdict"], row["note"]) for row in own_case.query(sql).to_pylist()
    }
    expected = dict.fromkeys((event["event_id"] for event in events.values()), (None, None))
    assert joined == expected | {runner["event_id"]: ("confirmed", NOTE)}
    shown = verdicts_on(own_case, events.values())
    assert {key: row["note"] for key, row in shown.items()} == {runner["event_id"]: NOTE}


def test_verdicts_outlive_regrouping_and_a_rescan(own_case, case, events, take, scan, baseline):
    take(events["runner"] | {"verdict": "confirmed"})
    assert not own_case.verify().problems
    path = events["runner"]["path"]
    scan(path, own_case.path, baseline=baseline, rescan=True, time_zone="Europe/Berlin")
    regrouped = own_case.find_events(threshold=2).to_pylist()
    (event,) = (event for event in regrouped if event["path"] == path)
    assert event["first_frame"] > events["runner"]["first_frame"]
    assert verdicts_on(own_case, regrouped).keys() == {event["event_id"]}


def test_importing_again_merges_and_an_old_file_undoes_nothing(own_case, events, take):
    first = events["runner"] | {"verdict": "confirmed", "decided": NOON}
    assert take(first) == Imported(1, 0, 0, 0)
    assert take(first, events["crate"] | {"verdict": "Dismissed"}) == Imported(1, 0, 1, 0)
    assert take(first | {"note": "typed in a spreadsheet"}) == Imported(0, 1, 0, 0)
    assert take(first | {"verdict": "dismissed", "decided": EVENING}) == Imported(0, 1, 0, 0)
    assert take(first) == Imported(0, 0, 0, 1)
    assert own_case.verdicts["verdict"].to_pylist() == ["dismissed"] * 2


def test_a_file_with_no_note_column_erases_no_note(own_case, events, take, tmp_path):
    take(row := events["runner"] | {"verdict": "confirmed", "note": "kept"})
    names = ["recording_id", "detector", "first_frame", "last_frame", "verdict"]
    sheets.write_csv(path := tmp_path / "bare.csv", names, [row | {"verdict": "dismissed"}])
    assert import_verdicts(own_case, path).changed == 1
    assert own_case.verdicts["note"].to_pylist() == ["kept"]


def test_a_file_saved_by_a_spreadsheet_is_read(own_case, events, tmp_path):
    key = events["runner"]["recording_id"]
    (path := tmp_path / "v.csv").write_bytes(
        (
            "\ufeffCase 17;;\r\nNote;Verdict;Recording ID;Detector;First frame;Last frame;Mine\r\n"
            f';;;;;;\r\n"\'=two\r\nlines; é"; CONFIRMED ;{key};anomaly;100,00;180;x\r\n'
        ).encode()
    )
    done = run("verdicts", own_case.path, path)
    assert "1 added" in done.stdout, done.stderr
    (row,) = own_case.verdicts.to_pylist()
    assert (row["verdict"], row["note"], row["first_frame"]) == ("confirmed", "=two\nlines; é", 100)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"verdict": "yes"}, "unknown verdict 'yes'"),
        ({"recording_id": "r404"}, "no recording 'r404'"),
        ({"detector": "lshf"}, "'lshf' was not run"),
        ({"first_frame": "x"}, "not a frame number"),
        ({"last_frame": 10**6}, "has no frames"),
        ({"decided": "01/02/2027 10:00"}, "decided is '01/02/2027 10:00'"),
    ],
)
def test_one_wrong_row_is_named_and_nothing_is_imported(own_case, events, take, fault, cause):
    good = events["runner"] | {"verdict": "confirmed"}
    with pytest.raises(UsageError, match=f"line 3: .*{cause}"):
        take(good, good | fault)
    assert not len(own_case.verdicts)


@given(st.text("'=+-@\t\r\n\", aé", min_size=1))
def test_any_text_is_inert_in_a_spreadsheet_and_comes_back_exactly(tmp_path_factory, text):
    sheets.write_csv(path := tmp_path_factory.getbasetemp() / "sheet.csv", ["a"], [{"a": text}])
    (row,) = read_csv(path)
    assert not row["a"].startswith(tuple("=+-@\t\r"))
    assert sheets.as_typed(row["a"]) == text
