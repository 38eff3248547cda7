"""Tie each recording to the one before it."""

from collections.abc import Collection

from reelsift.store.catalog import Catalog


def link(catalog: Catalog, keys: Collection[str]) -> None:
    """Settle these recordings' joins, once they have their cameras and starts."""
