"""--dry-run: what a job would read."""

from dataclasses import dataclass

from reelsift.archive.names import readable
from reelsift.errors import UsageError
from reelsift.jobs.arrivals import cameras_of, take_stock
from reelsift.jobs.reading import JobFile
from reelsift.store.catalog import Catalog
from reelsift.store.layout import Layout
from reelsift.store.pages import Pages


@dataclass(frozen=True)
class Outlook:
    files: list[tuple[str, str, int]]  # camera as far as names tell, path, and size in bytes
    growing: list[str]
    unchanged: int
    missing_sources: list[str]  # a line about each


def outlook(job: JobFile) -> Outlook:
    layout, catalog = Layout(job.keys.output), Catalog("results")
    if layout.is_busy():
        raise layout.refusal()
    if layout.catalog.exists():
        layout.check("a results folder")
        if (catalog := layout.read_head()).kind != "results":
            raise UsageError(f"{layout.root} is a {catalog.kind} folder: give output another")
    stock = take_stock(job, catalog, Pages(layout, catalog))
    sizes = {p: f.stamp[0] for p, f in stock.waiting.items() if f.stamp and f.state == "video"}
    names = {key: camera.name for key, camera in catalog.cameras.items()}
    cameras = cameras_of(job, catalog, list(sizes))
    return Outlook(
        sorted((names.get(key, key), readable(path), sizes[path]) for path, key in cameras.items()),
        [readable(path) for path, file in stock.waiting.items() if file.state == "growing"],
        len(stock.listed) - len(stock.waiting),
        stock.away,
    )
