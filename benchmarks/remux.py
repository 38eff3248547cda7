"""Long or numerous files from a short one, without encoding."""

from pathlib import Path

import av


def repeat(source: Path, target: Path, times: int, title: str = "") -> Path:
    """The video `times` over. A `title` makes the file's content differ from other repeats."""
    with av.open(source) as reading, av.open(target, "w") as writing:
        writing.metadata["title"] = title
        video = reading.streams.video[0]
        stream = writing.add_stream_from_template(video)
        stored = [(bytes(p), p.pts, p.dts, p.is_keyframe) for p in reading.demux(video) if p.size]
        length = round(len(stored) / video.average_rate / video.time_base)
        for shift in range(0, times * length, length):
            for content, pts, dts, is_keyframe in stored:
                packet = av.Packet(content)
                packet.pts, packet.dts, packet.is_keyframe = pts + shift, dts + shift, is_keyframe
                packet.stream, packet.time_base = stream, video.time_base
                packet.duration = length // len(stored)
                writing.mux(packet)
    return target
