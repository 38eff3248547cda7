import json

import pytest

import reelsift
from footage import write_clip
from reelsift.store import pages


def toml(keys):
    return "".join(f"{key} = {json.dumps(value, default=str)}\n" for key, value in keys.items())


class Site:
    """A job file, and the folder that its cameras deliver to."""

    def __init__(self, root, scheduler):
        self.job, self.nvr, self.out = root / "site.toml", root / "nvr", root / "results"
        self.keys = {"sources": ["nvr"], "output": "results", "detectors": "lshf"}
        self.keys |= {"scheduler": scheduler, "device": "cpu", "settle_seconds": 0}
        self.delivered = 0

    def deliver(self, channel, stamp, seconds=1, **how):
        self.delivered += 1
        path = self.nvr / f"ch{channel:02}/202603{stamp}.mp4"
        return write_clip(path, seed=self.delivered, seconds=seconds, **{"scene": channel} | how)

    def write(self, cameras=(), **keys):
        entries = (f"[[cameras]]\n{toml(entry)}" for entry in cameras)
        self.job.write_text(toml(self.keys | keys) + "".join(entries))
        return self.job

    def run(self, cameras=(), **keys):
        return reelsift.run(self.write(cameras, **keys))


@pytest.fixture
def site(tmp_path, scheduler):
    return Site(tmp_path, scheduler)


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(pages, "PAGE_FILES", 2)
