"""Where everything lies in a results or baseline folder."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import msgspec

from reelsift.errors import ReelsiftError, UsageError
from reelsift.store.catalog import FORMAT, Catalog
from reelsift.store.schemas import SCHEMAS

MARKER = "reelsift.json"
OWN_FOLDERS = (*SCHEMAS, "baselines", "superseded")
OWN_NAMES = (*OWN_FOLDERS, MARKER, "catalog.json", ".work", ".lock")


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

    def check(self, what: str) -> None:
        """Raise unless this is a folder of ours that this release can read."""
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

    def read_catalog(self) -> Catalog:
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


def encode_catalog(catalog: Catalog) -> bytes:
    # msgspec's own JSON refuses the surrogates that stand for names that are not UTF-8.
    body = _compact(msgspec.to_builtins(catalog))
    return f'{{"sha256":"{_digest(body)}","catalog":{body}}}\n'.encode()


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
