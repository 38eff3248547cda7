import pytest

from reelsift.errors import UsageError
from reelsift.evaluation.labels import read_labels

HEADER = "file,first_frame,last_frame,label\n"


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "labels.csv"
    path.write_bytes(text.encode(encoding))
    return [(row.file, row.first_frame, row.last_frame, row.ignored) for row in read_labels(path)]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a.mp4,60,70,\nb.mp4,0,0,ignore",
        "\ufeffFile;First Frame;Last Frame;Label\r\na.mp4;60,0;70\r\n;;;\r\nb.mp4;0;0;IGNORE\r\n",
        "Yard, May\n\nlabel\tlast_frame\tfirstFrame\tfile\n\t70.0\t60\ta.mp4\nignore\t0\t0\tb.mp4",
        'file, first_frame, last_frame, label, note\n"a.mp4", 60, 70,, "a, b"\nb.mp4 ,0,0,ignore',
    ],
)
def test_labels_read_the_same_however_they_were_saved(tmp_path, text):
    assert read(tmp_path, text) == [("a.mp4", 60, 70, False), ("b.mp4", 0, 0, True)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n" + HEADER + "\na.mp4,9,3", "line 4: last_frame 3 is before"),
        (HEADER + "a.mp4,1,3,fight", "line 2: unknown label 'fight'"),
        (HEADER + "a.mp4,-1,3", "line 2: first_frame is '-1'"),
        (HEADER + "a.mp4,1,2.000", "line 2: last_frame is '2.000'"),
        (HEADER + "a.mp4,1", "line 2: last_frame is ''"),
        (HEADER + ",1,2", "line 2: the file is empty"),
        ("file,first_frame,last_frame\na.mp4,1,2,ignore", "line 2: more cells"),
        ("file,first_frame,last_frame,kind\na.mp4,1,2,ignore", "name it 'label'"),
        ("file,file,first_frame,last_frame", "two file columns"),
        ("file,label,group\na.mp4,fight,1", "header"),
        (HEADER, "no labels"),
        ("", "header"),
    ],
)
def test_bad_labels_name_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, text)


def test_an_unreadable_label_file_gets_one_line(tmp_path):
    with pytest.raises(UsageError, match="UTF-8"):
        read(tmp_path, HEADER, "utf-16")
    with pytest.raises(UsageError, match="cannot read"):
        read_labels(tmp_path / "absent.csv")
