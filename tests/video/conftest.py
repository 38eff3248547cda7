from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from awkward_videos import make_files
from reelsift.video.index import build_index
from reelsift.video.reader import read
from reelsift.video.shards import plan
from reelsift.video.timeline import LOGGED, ShardLog, Timeline, join


@dataclass(frozen=True)
class Scan:
    timeline: Timeline
    logs: list[ShardLog]
    pictures: np.ndarray  # (N, H, W), the way up that they are stored


@pytest.fixture(scope="session")
def awkward(tmp_path_factory) -> Callable[[str], tuple[Path, dict]]:
    """Gives an awkward file and the truth about it, writing each once."""
    folder, truths = tmp_path_factory.mktemp("awkward"), {}

    def get(name):
        if name not in truths:
            truths.update(make_files(folder, [name]))
        return folder / name, truths[name]

    return get


@pytest.fixture(scope="session")
def scan() -> Callable[..., Scan]:
    """Reads a whole file shard by shard, as a run does."""

    def run(path, seconds=1000, decoder="pyav"):
        index, logs, pictures = build_index(path), [], []
        for shard in plan(index, seconds, 0.2, 0.2):
            frames = [frame for frame in read(path, shard, decoder) if frame.owned]
            pictures += [np.rot90(frame.grey(60, 80), -index.quarter_turns) for frame in frames]
            columns = {
                name: np.array([getattr(frame, name) for frame in frames], kind)
                for name, kind in LOGGED.items()
            }
            logs.append(ShardLog(shard.first_packet, shard.stop_packet, columns))
        return Scan(join(index, logs), logs, np.array(pictures))

    return run


@pytest.fixture
def write(tmp_path) -> Callable[[str, bytes], Path]:
    def save(name, data):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save
