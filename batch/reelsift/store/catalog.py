"""The catalogue: all that a folder knows, apart from rows by frame. Small tables derive from it.

It is stored as a head and pages, and a `Catalog` in memory may hold only some pages: see `pages`.
These records are a stored format. A new field needs a default, so that older folders still open.
"""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from reelsift.store.context import Context, Regions
from reelsift.store.joins import Join, Sight

FORMAT = 2

FileState = Literal["video", "skipped", "unreadable", "growing", "deferred", "gone"]
Stamp = tuple[int, int, int]  # size in bytes, and modification and change times in nanoseconds


class Record(Struct, omit_defaults=True):
    pass


class File(Record):
    state: FileState
    stamp: Stamp | None = None
    recording_id: str | None = None
    note: str | None = None
    # What is known of a deferred or growing file without reading it.
    start_time: datetime | None = None
    span_s: float | None = None


class Gap(Record, array_like=True):
    first_frame: int
    last_frame: int
    start_s: float
    end_s: float
    reason: str
    lost: bool


class Event(Record, array_like=True):
    first_frame: int
    last_frame: int
    peak_frame: int
    start_s: float
    end_s: float
    peak_s: float
    peak_score: float
    reason: str
    x: float
    y: float
    w: float
    h: float


class Scan(Record):
    """One detector's pass over one recording."""

    part: str  # the name of the files in `frames` and `maps` that hold its rows
    run_id: str
    scoring: str  # where its baseline came from
    baseline_id: str | None
    shape: tuple[int, int]
    decoder: str
    devices: list[str]
    events: list[Event]
    context: Context = Context()
    threshold: float = 1.0  # at which `events` were grouped
    minutes: bytes | None = None  # see `minutes.summarise`; format 1 has none
    incident: str | None = None  # that its first event carries on from the recording before
    expired: list[str] = []  # the tables whose rows have been deleted


class Timing(Record):
    """What the user has said of a recorder's clock."""

    time_zone: str | None = None
    name_pattern: str | None = None
    clock_offset: float | None = None


class Recording(Record):
    sha256: str
    path: str
    size_bytes: int
    status: Literal["complete", "partial", "unreadable", "pending"] = "pending"
    note: str | None = None
    # From the index.
    container: str | None = None
    codec: str | None = None
    width: int | None = None
    height: int | None = None
    rate_hz: float | None = None
    duration_s: float = 0.0
    span_s: float = 0.0
    times_stored: bool | None = None
    created: datetime | None = None
    view: bytes = b""  # kept only until the recording has a camera
    blank: bool = False  # dark or covered
    sight: Sight | None = None
    # Settled after indexing.
    camera_id: str | None = None
    start_time: datetime | None = None
    start_source: str | None = None
    start_note: str | None = None
    time_zone: str | None = None
    join: Join | None = None
    novel: bool = False  # its camera's baseline was learnt before the camera showed this view
    # From scanning.
    wanted: list[str] = []  # detectors that were asked for and have not run
    scans: dict[str, Scan] = {}
    frame_count: int | None = None
    gaps: list[Gap] = []
    taught: list[str] = []  # detectors whose baseline has learnt from footage that includes it


class Camera(Record):
    name: str
    shape: tuple[int, int]  # of the pictures that detectors see
    channel: int | None = None
    families: list[str] = []  # the folders that its recordings have come from
    views: list[bytes] = []
    baselines: dict[str, str] = {}  # by detector
    timing: Timing | None = None
    regions: Regions | None = None
    last: Sight | None = None  # of its latest recording


class Standing(Record):
    """How a camera stood at the end of the latest job."""

    state: Literal["ok", "nothing new", "silent", "behind"]
    delivered: datetime  # when a run last found a new file of it
    new_files: int = 0
    backlog_files: int = 0
    backlog_s: float = 0.0  # of those files that have been indexed


class Run(Record):
    run_id: str
    started: datetime
    sources: list[str]
    output: str
    settings: dict[str, Any]
    versions: dict[str, str]
    weights: dict[str, str]  # SHA-256 by model
    devices: list[str] = []
    ended: datetime | None = None
    exit_status: int | None = None
    frames: int = 0
    footage_s: float = 0.0
    job: str | None = None  # the job's file
    recordings: int = 0
    events: int = 0
    backlog_files: int = 0
    failures: int = 0
    problems: list[str] = []  # the first few of the failures, or what ended the run


class Output(Record, array_like=True):
    sha256: str
    run_id: str


class Page(Record):
    """Some files, with their recordings and all the parts that hold those recordings' rows."""

    files: dict[str, File] = {}
    recordings: dict[str, Recording] = {}
    parts: dict[str, dict[str, str]] = {}
    outputs: dict[str, Output] = {}


class Spine(Record):
    """What the head knows of a page, so that few runs need to load it."""

    files: int = 0
    thresholds: list[float] = []  # of the scans whose frames are kept; 0 if one has no minutes
    detectors: list[str] = []
    oldest: dict[str, datetime] = {}  # by table: the earliest scan whose rows are kept
    # For readers, who can then leave most of the small tables' files unopened.
    times: tuple[datetime, datetime] | None = None  # that its footage and events lie between
    top_score: float = 0.0
    recordings: int = 0
    undated: int = 0
    unscanned: int = 0  # files and recordings that were not wholly scanned


class Catalog(Record):
    kind: Literal["results", "baseline"]
    threshold: float = 1.0  # for the events table
    scoring: dict[str, str] = {}  # where each detector's baselines come from
    rescanning: str | None = None  # the settings of a --rescan that has begun and not ended
    files: dict[str, File] = {}  # by path
    recordings: dict[str, Recording] = {}  # by id
    cameras: dict[str, Camera] = {}  # by id
    runs: list[Run] = []
    # What each part holds on disk: the camera name in each recording's rows.
    parts: dict[str, dict[str, str]] = {}
    outputs: dict[str, Output] = {}  # by path within the folder
    moves: dict[str, str] = {}  # the staged file for each path that the last commit changed
    removals: dict[str, list[str]] = {}  # the paths that it deleted, by the one that replaced them
    parts_made: int = 0
    pages: list[Spine] = []
    standing: dict[str, Standing] = {}  # by camera id, or by name for files with no camera yet

    def camera_name(self, recording: Recording) -> str | None:
        return None if recording.camera_id is None else self.cameras[recording.camera_id].name


def recording_id(sha256: str) -> str:
    return "r" + sha256[:20]
