"""Where everything lies in a results or baseline folder."""

import fcntl
import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pyarrow as pa

from reelsift.errors import ReelsiftError, UsageError
from reelsift.store.catalog import FORMAT, Catalog, Page
from reelsift.store.schemas import SCHEMAS

MARKER = "reelsift.json"
OWN_FOLDERS = (*SCHEMAS, "baselines", "superseded", "catalog")
OWN_NAMES = (*OWN_FOLDERS, MARKER, "catalog.json", ".work", ".lock")
REPORT_MARKER, REPORT_NAMES = ".reelsift-report.json", ("media", "assets")


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def marker(self) -> Path:
        """Holds the format's version, so that a reader need not load the catalogue."""
        return self.root / MARKER

    @property
    def catalog(self) -> Path:
        return self.root / "catalog.json"

    @property
    def lock(self) -> Path:
        return self.root / ".lock"

    def is_busy(self) -> bool:
        """Whether a run holds the lock. Asking needs no right to write."""
        try:
            with self.lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def refusal(self) -> ReelsiftError:
        return ReelsiftError(f"another reelsift run is writing to {self.root}: wait for it")

    @property
    def work(self) -> Path:
        """Everything unfinished, which the next run picks up."""
        return self.root / ".work"

    def index(self, recording_id: str) -> Path:
        return self.work / "indexes" / f"{recording_id}.npz"

    def shards(self, recording_id: str) -> Path:
        return self.work / "shards" / recording_id

    def samples(self, camera_id: str) -> Path:
        return self.work / "samples" / camera_id

    @property
    def staging(self) -> Path:
        """Finished files that wait to be committed."""
        return self.work / "staged"

    def baseline(self, baseline_id: str) -> Path:
        return self.root / baseline_name(baseline_id)

    def check(self, what: str) -> int:
        """Raise unless this is a folder of ours that this release can read. Returns its format."""
        if not self.marker.is_file():
            cause = f"it has no {MARKER}" if self.root.is_dir() else "there is no such folder"
            raise UsageError(f"{self.root} is not {what}: {cause}")
        try:
            found = int(json.loads(self.marker.read_bytes())["format"])
        except (ValueError, KeyError, TypeError):
            raise ReelsiftError(f"{self.marker} is damaged: restore it from a copy") from None
        if found > FORMAT:
            raise ReelsiftError(
                f"{self.root} has format {found}, newer than this release's {FORMAT}: "
                "upgrade reelsift"
            )
        return found

    def read_pages(self, head: Catalog) -> Iterator[Page]:
        """One at a time, which bounds memory. The first is what the head itself holds."""
        yield Page(head.files, head.recordings, head.parts, head.outputs)
        for number in range(len(head.pages)):
            yield self.read_page(head, number)

    def read_page(self, head: Catalog, number: int) -> Page:
        packed = pa.py_buffer(self.read_checked(head, page_name(number)))
        text = pa.input_stream(packed, compression="zstd").read()
        try:
            return msgspec.json.decode(text, type=Page)
        except msgspec.DecodeError:  # see `encode_page`
            return msgspec.convert(json.loads(text), Page)

    def read_checked(self, head: Catalog, name: str) -> bytes:
        """A file of the catalogue, even while the commit that wrote it is still to be completed."""
        waiting = [self.staging / head.moves[name]] if name in head.moves else []
        for path in (*waiting, self.root / name):
            with suppress(OSError):
                content = path.read_bytes()
                if hashlib.sha256(content).hexdigest() == head.outputs[name].sha256:
                    return content
        raise ReelsiftError(f"{self.root / name} has changed or is missing: restore it from a copy")

    def read_head(self) -> Catalog:
        """The cameras and runs, with no page. In format 1 this is everything."""
        try:
            stored = json.loads(self.catalog.read_bytes())
            if stored["sha256"] != _digest(_compact(stored["catalog"])):
                raise ValueError("it does not match its own hash")
            return msgspec.convert(stored["catalog"], Catalog)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ReelsiftError(f"{self.catalog} has changed or is missing: {error}") from None


def baseline_name(baseline_id: str) -> str:
    return f"baselines/{baseline_id}.safetensors"


def part_name(table: str, part: str) -> str:
    return f"{table}/{part}.parquet"


def page_name(number: int, ending: str = "json.zst") -> str:
    return f"catalog/page-{number:06}.{ending}"


def merge(catalog: Catalog, page: Page) -> None:
    for field in Page.__struct_fields__:
        getattr(catalog, field).update(getattr(page, field))


def encode_page(page: Page) -> bytes:
    try:
        return msgspec.json.encode(page)
    except UnicodeEncodeError:  # the slower way, for the reason below
        return _compact(msgspec.to_builtins(page)).encode()


def encode_catalog(catalog: Catalog) -> bytes:
    # msgspec's own JSON refuses the surrogates that stand for names that are not UTF-8.
    body = _compact(msgspec.to_builtins(catalog))
    return f'{{"sha256":"{_digest(body)}","catalog":{body}}}\n'.encode()


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
