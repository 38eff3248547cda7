from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reelsift.video.bitstream import Entry
from reelsift.video.index import PACKET, build_index
from reelsift.video.shards import excerpts, plan

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
gops = st.lists(st.integers(1, 80), min_size=1, max_size=30)


@pytest.fixture(scope="module")
def index_of(awkward):
    template = build_index(awkward("h264_plain.mp4")[0])

    def build(gops):
        packets = np.zeros(sum(gops), PACKET)
        packets["position"] = np.arange(len(packets))
        packets["elapsed_s"] = packets["position"] / 25
        packets["entry"][np.cumsum([0, *gops[:-1]])] = Entry.CLOSED
        return replace(template, packets=packets, duration_s=len(packets) / 25)

    return build


def assert_tiles(shards, first, stop):
    edges = [first, *(shard.stop_packet for shard in shards)]
    assert [(s.first_packet, s.stop_packet) for s in shards] == list(pairwise(edges))
    assert edges[-1] == stop and edges == sorted(set(edges))


@quick
@given(gops, st.floats(0.01, 100), st.floats(0, 3), st.floats(0, 3))
def test_a_plan_tiles_its_range_from_keyframes(index_of, gops, seconds, lead_in_s, lead_out_s):
    index = index_of(gops)
    shards = plan(index, seconds, lead_in_s, lead_out_s)
    assert_tiles(shards, 0, index.packet_count)
    for shard in shards:
        assert index.packets["entry"][[shard.first_packet, shard.decode_from]].all()
        assert shard.duration_s <= 1.5 * seconds + max(gops) / 25 + 0.05
        assert shard.decode_from <= shard.context.start
        assert shard.context.start <= max(shard.first_packet - lead_in_s * 25 - 2, 0)
        wanted_stop = shard.stop_packet + lead_out_s * 25 + 2
        assert shard.context.stop >= min(wanted_stop, index.packet_count)
    first, stop = shards[len(shards) // 3].first_packet, shards[len(shards) // 2].stop_packet
    assert_tiles(plan(index, seconds / 2, lead_in_s, lead_out_s, first, stop), first, stop)


@quick
@given(gops, st.integers(1, 20), st.floats(0, 10))
def test_excerpts_are_short_and_apart_or_else_cover_everything(index_of, gops, count, seconds):
    index = index_of(gops)
    shards = excerpts(index, count, seconds)
    assert 1 <= len(shards) <= count
    assert all(index.packets["entry"][shard.first_packet] for shard in shards)
    assert all(shard.context == range(shard.first_packet, shard.stop_packet) for shard in shards)
    if count * seconds >= index.duration_s:
        assert_tiles(shards, 0, index.packet_count)
    else:
        assert all(a.stop_packet <= b.first_packet for a, b in pairwise(shards))
        assert all(0 < shard.duration_s <= max(seconds, 1 / 25) + 1e-5 for shard in shards)


def test_excerpts_meet_every_phase_of_a_scene_that_repeats(index_of):
    index = index_of([25] * 600)
    starts_s = index.packets["elapsed_s"][[shard.first_packet for shard in excerpts(index, 60, 2)]]
    assert len(set(starts_s % 20 // 2)) == 10
