"""Open a file as video, or say why it is not."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar, cast

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from reelsift.video import signatures
from reelsift.video.source import Source, Tick, no_tick

# Twice 8K. A decoder holds up to 17 pictures, so this bounds its memory too.
MAX_PIXELS = 8192 * 8192
# A day at 90 frames a second. The index is held in memory.
MAX_PACKETS = 8_000_000
# An unknown file of this size is more likely a recorder's own format than anything else.
LARGE_FILE_BYTES = 8 << 20

# Formats without a table of contents, which are entered at a byte offset.
RAW_FORMATS = frozenset({"h264", "hevc", "vvc", "m4v", "mpegvideo", "mjpeg", "h263", "vc1"})
STREAM_FORMATS = RAW_FORMATS | {"mpegts", "mpeg"}
# Only demuxers that read one self-contained file: no playlists, concat lists or image patterns.
_FORMATS = (
    STREAM_FORMATS
    | {"mov", "matroska", "avi", "asf", "flv", "live_flv", "dhav", "ifv", "ogg", "mxf", "nut"}
    | {"ivf", "obu", "av1", "dv", "rm", "wtv", "nuv", "nc", "mxg", "mpjpeg", "yuv4mpegpipe"}
)
_OPTIONS = {
    "format_whitelist": ",".join(sorted(_FORMATS)),
    "protocol_whitelist": "none",
    # Left to itself FFmpeg decodes several frames on opening, at whatever size the file asks.
    "codec_whitelist": "none",
    # Makes AVI follow its index, which keeps the times right after a hole.
    "fflags": "+sortdts",
}
# Recorders write tags in any encoding. PyAV 19, which needs Python 3.12, allows that unasked.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
_BUFFER_BYTES = 1 << 16
# Some cameras put two or three JPEGs in one photograph; more in a row are Motion JPEG.
_MJPEG_PICTURES = 4
_MJPEG_SEARCH_BYTES = 4 << 20
# Failures in a row after which a demuxer is taken to be stuck.
_DEMUX_RETRIES = 100
# Recorders without a clock write the epoch of their container: 1904, 1970 or 2001.
_LAST_EPOCH = (2001, 1, 1)

_S = TypeVar("_S", bound=Source)


class NotVideo(Exception):
    """The file is not footage, and is listed as skipped."""


class Unreadable(Exception):
    """The file is footage, or probably is, and cannot be read."""


@dataclass(frozen=True)
class Probe:
    """What the container's header claims."""

    created: datetime | None
    duration_s: float | None


@dataclass(frozen=True)
class Video:
    """An open file and the stream in it that is scanned."""

    container: InputContainer
    stream: VideoStream

    @property
    def format(self) -> str:
        return self.container.format.name.split(",")[0]

    @property
    def created(self) -> datetime | None:
        tags = {key.lower(): value for key, value in self.container.metadata.items()}
        try:
            created = datetime.fromisoformat(tags.get("creation_time", "").strip())
        except ValueError:
            return None
        return created if created.timetuple()[:3] > _LAST_EPOCH else None

    def decoder(self, reorder_depth: int = 0) -> VideoCodecContext:
        """The stream's decoder, single-threaded and capped. Call it once."""
        decoder = self.stream.codec_context
        decoder.thread_count = 1
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        decoder.reorder_depth = max(decoder.reorder_depth, reorder_depth)
        return decoder

    def packets(self) -> Iterator["av.Packet[Any] | None"]:
        """Every stream's packets from here on, with None wherever the demuxer failed."""
        failures = 0
        while failures < _DEMUX_RETRIES:
            try:
                for packet in self.container.demux():
                    if packet.size:
                        failures = 0
                        yield packet
            except IndexError:  # PyAV, at the end of a file in which a new stream appeared
                return
            except av.FFmpegError:
                failures += 1
                yield None
            else:
                return


def probe(path: Path) -> Probe:
    """Read the header only. Raises NotVideo or Unreadable."""
    with open_source(path, Source) as source, open_video(path, source) as video:
        duration = video.container.duration
        known = duration and duration > 0 and video.format not in RAW_FORMATS
        return Probe(video.created, duration / av.time_base if duration and known else None)


@contextmanager
def open_source(path: Path, kind: type[_S], tick: Tick = no_tick) -> Iterator[_S]:
    """Open a regular file for reading. A read that fails later is Unreadable too."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise NotVideo("not a regular file")
        descriptor = os.open(path, os.O_RDONLY)
        try:
            yield kind(descriptor, tick)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from error


@contextmanager
def open_video(path: Path, source: Source, accelerator: HWAccel | None = None) -> Iterator[Video]:
    """Open the first video stream. The path is used only to word a refusal."""
    head = source.read_at(0, signatures.HEAD_BYTES)
    forced_format = "mjpeg" if _is_motion_jpeg(head, source) else None
    if not forced_format and (not head or signatures.other_kind(head)):
        raise refusal(path, source, "not video")
    source.seek(0)
    try:
        container = av.open(
            cast(Any, source),
            "r",
            format=forced_format,
            container_options=_OPTIONS,
            buffer_size=_BUFFER_BYTES,
            hwaccel=accelerator,
            **_LENIENT_TAGS,
        )
    except (av.FFmpegError, EOFError) as error:
        cause = "no video stream, or the container's header or index is damaged"
        raise refusal(path, source, cause) from error
    with container:
        streams = [
            s for s in container.streams.video if not s.disposition & Disposition.attached_pic
        ]
        if not streams:
            raise refusal(path, source, "no video stream")
        stream = streams[0]
        if stream.codec_context is None:
            raise Unreadable("no decoder for its video codec")
        width, height = stream.codec_context.width, stream.codec_context.height
        if width * height > MAX_PIXELS:
            raise Unreadable(f"{width}x{height} is past the limit of {MAX_PIXELS:,} pixels")
        yield Video(container, stream)


def refusal(path: Path, source: Source, cause: str) -> NotVideo | Unreadable:
    """The verdict on a file that gives no picture. `cause` is used if it looks like media."""
    head = source.read_at(0, signatures.HEAD_BYTES)
    kind = signatures.other_kind(head) if head else "an empty file"
    if not kind and signatures.is_media(head):
        return Unreadable(cause)
    if path.suffix.lower() in signatures.VIDEO_SUFFIXES:
        return Unreadable(f"named as video, but {kind or 'no picture in it decodes'}")
    if not kind and source.size >= LARGE_FILE_BYTES:
        return Unreadable("a large file of unknown format")
    return NotVideo(kind or "a small file of unknown format")


def _is_motion_jpeg(head: bytes, source: Source) -> bool:
    if not head.startswith(signatures.JPEG):
        return False
    joins = source.read_at(0, _MJPEG_SEARCH_BYTES).count(b"\xff\xd9" + signatures.JPEG)
    return joins + 1 >= _MJPEG_PICTURES
