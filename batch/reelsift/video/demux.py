"""One pass over a file's packets, noting what the index is worked out from."""

from array import array
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
from av.video.codeccontext import VideoCodecContext
from numpy.typing import NDArray

from reelsift.video.bitstream import Entry, Inspector
from reelsift.video.container import MAX_PACKETS, Unreadable, Video

NO_STAMP = np.iinfo(np.int64).min

# Containers that do not store the order of pictures: only decoding a few reveals reordering.
_ORDERED_FORMATS = frozenset({"mov", "matroska", "flv"})
_TRIAL_PICTURES = 8
# What a container may spend on framing one packet of sound or data.
_FRAMING_BYTES = 16
# An MPEG-4 packet this small says "no picture this time".
_PLACEHOLDER_BYTES = 8

_COLUMNS = ("position", "size", "pts", "dts", "foreign_bytes", "entry", "flags")
CORRUPT, HIDDEN, AFTER_FAILURE = 1, 2, 4
SPOILT, OVERWRITTEN, BLANK_SECTOR, SKIPS_REFERENCE = 8, 16, 32, 64


@dataclass(frozen=True)
class Demuxed:
    """The scanned stream's packets in stored order, and how the file ended."""

    packets: NDArray[Any]  # (N,) with the fields _COLUMNS; position is -1 where unknown
    picture: av.VideoFrame | None  # the first that decodes
    decoder: VideoCodecContext
    end_s: float  # of the stream that ends last, on the container's clock
    end_byte: int  # of the packet stored last, in any stream
    all_packet_count: int
    ended_in_failure: bool
    other_videos: int

    def flagged(self, flag: int) -> NDArray[np.bool_]:
        return np.asarray(self.packets["flags"] & flag != 0)


def stamp(packet: "av.Packet[Any]", container: str) -> int:
    """The timestamp that a packet is sought by. AVI's presentation times are FFmpeg's guesses."""
    value = packet.dts if container == "avi" or packet.pts is None else packet.pts
    return NO_STAMP if value is None else value


def demux(video: Video) -> Demuxed:
    decoder, container = video.decoder(), video.format
    codec = decoder.codec.canonical_name
    inspector = Inspector(codec, decoder.extradata or b"")
    rows = array("q")
    pictures_wanted = 1 if container in _ORDERED_FORMATS else _TRIAL_PICTURES
    picture = None
    ends: dict[int, int] = {}
    counts = dict.fromkeys(range(len(video.container.streams)), 0)
    foreign_bytes = end_byte = 0
    failed = False
    scanned = video.stream.index
    for packet in video.packets():
        if packet is None:
            failed = True
            continue
        stream, size, pts = packet.stream_index, packet.size, stamp(packet, container)
        position = -1 if packet.pos is None else packet.pos
        counts[stream] += 1
        ends[stream] = max(ends.get(stream, 0), pts + (packet.duration or 0))
        end_byte = max(end_byte, position + size)
        if stream != scanned:
            foreign_bytes += size + _FRAMING_BYTES
            continue
        if counts[stream] > MAX_PACKETS:
            raise Unreadable(f"past the limit of {MAX_PACKETS:,} packets a file")
        data = bytes(packet)
        entry = inspector.entry(data) if packet.is_keyframe else Entry.NONE
        is_placeholder = codec == "mpeg4" and size <= _PLACEHOLDER_BYTES
        flags = (
            CORRUPT * packet.is_corrupt
            | HIDDEN * (packet.is_discard or is_placeholder)
            | SPOILT * inspector.is_spoilt(data)
            | OVERWRITTEN * inspector.is_overwritten(data)
            | BLANK_SECTOR * inspector.has_blank_sector(data)
            | SKIPS_REFERENCE * inspector.skips_reference(data)
            | AFTER_FAILURE * failed
        )
        dts = NO_STAMP if packet.dts is None else packet.dts
        rows.extend((position, size, pts, dts, foreign_bytes, entry, flags))
        foreign_bytes, failed = 0, False
        if pictures_wanted > 0 and (pictures := _decode(decoder, packet)):
            picture = picture or pictures[0]
            pictures_wanted -= len(pictures)
    streams = video.container.streams
    return Demuxed(
        packets=np.frombuffer(rows, [(name, np.int64) for name in _COLUMNS]),
        picture=picture or next(iter(_decode(decoder, None)), None),
        decoder=decoder,
        end_s=max((float(end * (streams[i].time_base or 0)) for i, end in ends.items()), default=0),
        end_byte=end_byte,
        all_packet_count=sum(counts.values()),
        ended_in_failure=failed,
        other_videos=sum(counts[s.index] > 1 for s in streams.video if s.index != scanned),
    )


def _decode(decoder: VideoCodecContext, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
    try:
        return decoder.decode(packet)
    except av.FFmpegError:
        return []
