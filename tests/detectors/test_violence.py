import pickle

import numpy as np
import pytest
from safetensors.numpy import save

from footage import clips_of, pictures
from reelsift import demo
from reelsift.detectors.violence import DETECTOR, model, moments, network
from reelsift.detectors.violence.pictures import draw
from reelsift.errors import UsageError
from reelsift.settings import Settings

SHIPPED = DETECTOR.preset(Settings())


def test_the_shipped_head_is_under_three_megabytes():
    assert model.SHIPPED.stat().st_size < 3_000_000


@pytest.mark.parametrize(
    "content",
    [
        b"",
        pickle.dumps(dict(SHIPPED)),
        save({"hidden": np.zeros(3)}),
        save(dict(SHIPPED) | {"votes": SHIPPED["votes"] * np.nan}),
    ],
    ids=["empty", "pickle", "other arrays", "not finite"],
)
def test_a_file_that_train_did_not_write_is_refused(content, tmp_path):
    (path := tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(UsageError, match="not a model that 'reelsift train' wrote"):
        DETECTOR.preset(Settings(model=path))


def test_a_folder_given_as_the_model_is_told_which_file_to_give(tmp_path):
    with pytest.raises(UsageError, match=r"model\.safetensors"):
        DETECTOR.preset(Settings(model=tmp_path))


def test_still_footage_never_reaches_the_network(monkeypatch):
    monkeypatch.delattr(network, "load")
    (clip,) = clips_of([demo.scene(1)] * 50)
    assert not DETECTOR.measure(clip, SHIPPED).maps.any()


@pytest.mark.parametrize("rate", [10, 50])
def test_moments_span_the_same_time_at_any_frame_rate(rate):
    (clip,) = clips_of(pictures(seconds=1, rate=rate), rate)
    found, _ = moments.find(clip)
    assert len(found) == 4
    np.testing.assert_allclose(np.diff(clip.time_s[found.frames]), 0.1)


def test_black_bars_are_cut_off():
    bars = ((16, 24), (32, 8), (0, 0))
    (clip,) = clips_of(np.pad(picture, bars) for picture in pictures(seconds=0.5))
    found, _ = moments.find(clip)
    assert (found.cells == [4, 2, 49, 32]).all()
    colour = draw(clip, found)[0, model.STREAMS.index("colour")]
    assert min(colour.mean((0, 2)).min(), colour.mean((1, 2)).min()) > 50


def test_a_steady_pan_is_not_shown_as_flow():
    (clip,) = clips_of(np.roll(demo.scene(1), shift, axis=1) for shift in range(10))
    flow = draw(clip, moments.find(clip)[0])[:, model.STREAMS.index("flow")]
    assert (flow - 128).abs().median() < 8


def test_the_map_peaks_at_the_score_of_its_moment():
    (clip,) = clips_of(pictures(seconds=1))
    measured = DETECTOR.measure(clip, SHIPPED)
    score = 2 / (1 + np.exp(-measured.columns["logit"]))
    np.testing.assert_allclose(measured.maps.max(axis=(1, 2)), score, rtol=1e-3)
