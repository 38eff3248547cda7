import pytest

from reelsift.archive import names


@pytest.mark.parametrize(
    ("path", "number"),
    [
        ("/d/ch01/a.mp4", 1),
        ("/d/ch01/NVR_ch2_main_20240101.dav", 2),
        ("/d/Camera 12 - gate/2024/01/a.mp4", 12),
        ("/d/cam3.mp4", 3),
        ("/d/Test001.mp4", None),
        ("/d/march2/beach1.mp4", None),
        ("/d/my_cam1_tests/a.mp4", None),
        ("/d/ch4f09e.mp4", None),
    ],
)
def test_channels_are_read_from_names_and_folders(path, number):
    assert (found.number if (found := names.channel(path)) else None) == number


def test_dated_folders_are_one_family_and_other_folders_are_not():
    assert names.family("/d/gate/2024/01/31/a.mp4") == names.family("/d/gate/2024-02-01/23/b.mp4")
    assert names.family("/d/01/a.mp4") != names.family("/d/02/a.mp4")
    assert names.suggested_name("/d/gate/20240131/a.mp4") == "gate"
