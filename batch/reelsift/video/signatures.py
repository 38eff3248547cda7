"""What a file is, judged by its first bytes, where FFmpeg cannot or must not be asked."""

import re

HEAD_BYTES = 4096

VIDEO_SUFFIXES = frozenset(
    {".264", ".265", ".3g2", ".3gp", ".asf", ".avi", ".dav", ".divx", ".dv", ".f4v", ".flv"}
    | {".h264", ".h265", ".hevc", ".ifv", ".m2t", ".m2ts", ".m2v", ".m4v", ".mjpeg", ".mjpg"}
    | {".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob"}
    | {".webm", ".wmv"}
)

JPEG = b"\xff\xd8\xff"
_STILL = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\x00|MM\x00\*|BM.{4}\x00{4}|RIFF.{4}WEBP|8BPS"
    rb"|.{4}ftyp(heic|heix|mif1|avif|crx )",
    re.DOTALL,
)
_DOCUMENT = re.compile(rb"%PDF-|\xd0\xcf\x11\xe0|SQLite format 3|PAR1")
_MEDIA = re.compile(
    rb".{4}(ftyp|styp|moov|moof|mdat)|\x1a\x45\xdf\xa3|RIFF.{4}(AVI |WAVE)|FLV\x01|\x30\x26\xb2\x75"
    rb"|DHAV|DAHUA|IMKH|OggS|fLaC|ID3[\x02-\x04]|\x00\x00\x01\xba|(\x47.{187}){5}",
    re.DOTALL,
)
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_UNCOMPRESSED_VIDEO = b"YUV4MPEG2"


def other_kind(head: bytes) -> str | None:
    """The kind of a file that is plainly not video, or None if it might be."""
    if _STILL.match(head):
        return "a still image"
    if _DOCUMENT.match(head):
        return "a document"
    is_text = head.startswith(_UTF16_MARKS) or not _CONTROL.search(head)
    # Erased flash memory reads as 0xFF throughout, which has no control characters either.
    if is_text and head.strip(b"\xff") and not head.startswith(_UNCOMPRESSED_VIDEO):
        return "text"
    return None


def is_media(head: bytes) -> bool:
    """Whether the file begins as an audio or video container does."""
    return _MEDIA.match(head) is not None
