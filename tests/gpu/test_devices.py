"""Choosing a device, against a mock of NVIDIA's management library."""

import os
import sys
from types import SimpleNamespace

import pynvml
import pytest

from reelsift.engine import cluster, worker
from reelsift.features import device
from reelsift.features.device import CPU, GpuUnusable
from reelsift.settings import Settings

choose = worker.choose_device.__wrapped__


@pytest.fixture
def host(monkeypatch):
    """Three cards of 6 GB."""
    host = SimpleNamespace(driver="580.1", capability=(8, 6))
    answers = {
        "nvmlInit": lambda: None,
        "nvmlShutdown": lambda: None,
        "nvmlDeviceGetCount": lambda: 3,
        "nvmlDeviceGetHandleByIndex": lambda number: number,
        "nvmlDeviceGetUUID": lambda handle: f"GPU-{handle}abc{os.getpid()}",
        "nvmlDeviceGetName": lambda _: "Mock card",
        "nvmlDeviceGetMemoryInfo": lambda _: SimpleNamespace(free=6 << 30),
        "nvmlDeviceGetCudaComputeCapability": lambda _: host.capability,
        "nvmlSystemGetDriverVersion": lambda: host.driver,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(worker, "open_cuda", device.open_cuda.__wrapped__)
    return host


@pytest.mark.parametrize(
    ("visible", "expected"), [("", ""), ("2,0", "20"), ("GPU-1a", "1"), ("1,-1,2", "1")]
)
def test_an_inherited_choice_of_cards_is_honoured(host, monkeypatch, visible, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert "".join(card.uuid[4] for card in device.visible_cards()) == expected


def test_workers_share_cards_evenly_and_only_as_many_as_fit(host, monkeypatch):
    monkeypatch.setattr(cluster, "MEMORY_LIMIT", 1 << 40)
    for cores, each in [(2, 1), (6, 2), (64, 4)]:
        monkeypatch.setattr(cluster, "CPU_COUNT", cores)
        cards = cluster.local_cards(Settings(), device.visible_cards())
        assert [cards.count(card) for card in device.visible_cards()] == [each] * 3


def test_stock_workers_spread_over_a_hosts_cards_and_refill_a_dead_ones_place(host, monkeypatch):
    monkeypatch.setattr(worker, "_seat", seats := [])

    def start_worker(visible="0,1,2"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        worker.take_card()
        worker.take_card()  # as in its second run
        (card,) = device.visible_cards()
        return card.uuid[4]

    assert "".join(start_worker() for _ in range(7)) == "0120120"
    seats[4].close()
    assert start_worker() + start_worker() + start_worker("2") == "112"
    for seat in seats:
        seat.close()


@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        ({"driver": "535.9"}, "install version 580 or newer"),
        ({"capability": (6, 1)}, "too old for CUDA 13"),
        ({}, "'gpu' extra"),
    ],
)
def test_a_card_that_cannot_be_used_is_reported_with_the_cure(host, monkeypatch, fault, cure):
    vars(host).update(fault)
    monkeypatch.setattr("torch.version.cuda", "13.0")
    monkeypatch.setitem(sys.modules, "cupy", None)
    choice = choose("auto", None)
    assert choice.device is CPU
    assert cure in choice.notice
    with pytest.raises(GpuUnusable, match=cure):
        choose("cuda", None)
