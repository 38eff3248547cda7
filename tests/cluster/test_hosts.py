"""Three hosts made of network namespaces, set up with the scripts in cluster/."""

import os
import shutil
import subprocess
import sys
import uuid

import psutil
import pytest

import reelsift
from driving import assert_same_tables, command
from footage import WEIGHTS

HOSTS = {"head": "10.77.0.1", "killed": "10.77.0.2", "cut": "10.77.0.3"}
# Holds a worker in the middle of a shard until the file that GATE names exists.
GATED = """
import os, pathlib, time
from reelsift.engine import worker
from reelsift.video.reader import read
gate = pathlib.Path(os.environ["GATE"])
def gated(*args, **options):
    for count, frame in enumerate(read(*args, **options)):
        if count == 9 and not gate.exists():
            print("holding in", os.getpid(), flush=True)
            while not gate.exists():
                time.sleep(0.05)
        yield frame
worker.read = gated
"""


class Network:
    """The hosts share a switch in a fourth namespace, and have no route to anything else."""

    def __init__(self):
        self.prefix, self.made = f"reelsift-{uuid.uuid4().hex[:8]}-", []

    def build(self):
        for name in ("switch", *HOSTS):
            subprocess.run(["ip", "netns", "add", self.prefix + name], check=True)
            self.made.append(self.prefix + name)
        self.ip("switch", "link add name switch up type bridge")
        for host, address in HOSTS.items():
            self.ip(host, f"link add name eth0 type veth peer name {host} netns {self.made[0]}")
            self.ip(host, f"address add {address}/24 dev eth0")
            self.ip(host, "link set dev eth0 up")
            self.ip(host, "link set dev lo up")
            self.plug(host)

    def ip(self, host, words):
        subprocess.run(["ip", "-n", self.prefix + host, *words.split()], check=True)

    def plug(self, host):
        self.ip("switch", f"link set dev {host} master switch up")

    def unplug(self, host):
        """Packets vanish, with no reset and no loss of carrier."""
        self.ip("switch", f"link set dev {host} nomaster")

    def on(self, host):
        return "ip", "netns", "exec", self.prefix + host


@pytest.fixture(scope="module")
def network():
    network = Network()
    try:
        try:
            if os.geteuid() or not shutil.which("ip"):
                raise OSError("network namespaces need root and iproute2")
            network.build()
        except (OSError, subprocess.CalledProcessError) as error:
            if os.environ.get("REELSIFT_REQUIRE_NETNS") == "1":
                raise
            pytest.skip(str(error))
        yield network
    finally:
        for name in network.made:
            subprocess.run(["ip", "netns", "delete", name])


def test_losing_one_worker_and_cutting_off_another_changes_no_table(
    network, start, setups, certificates, eventful, baseline, scanned, out, tmp_path
):
    address = f"tls://{HOSTS['head']}:8786"
    scheduler = start(
        *network.on("head"),
        *(setups / "start-scheduler.sh", certificates, "--host", HOSTS["head"]),
        DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP="11s",  # the least that Dask takes
    )
    scheduler.says("Scheduler at")
    worker = (setups / "start-worker.sh", certificates, address, "--nworkers", 1)
    killed, cut = (
        start(
            *(*network.on(host), *worker, "--name", host, "--preload", GATED),
            GATE=str(tmp_path / host),
            DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP="1h",  # so that it has no idea
        )
        for host in ("killed", "cut")
    )
    scan = start(
        *network.on("head"),
        *command("scan", eventful, "-o", out, "--baseline", baseline, "--weights", WEIGHTS),
        *("--shard-seconds", 2, "--device", "cpu", "--stall-seconds", 600),
        *("--scheduler", address, "--tls-ca", certificates / "ca.pem"),
        *("--tls-cert", certificates / "client.pem", "--tls-key", certificates / "client.key"),
    )
    victim = int(killed.says(r"holding in (\d+)", scan)[1])
    cut.says("holding in", scan)
    for host in HOSTS:  # Dask's HTTP servers take no password
        listening = subprocess.check_output([*network.on(host), "ss", "-Hltn"], text=True)
        places = [line.split()[3].rpartition(":") for line in listening.splitlines()]
        open_ports = {port for where, _, port in places if where != "127.0.0.1"}
        assert len(open_ports) == (1 if host == "head" else 2), listening  # a worker and its nanny

    network.unplug("cut")
    psutil.Process(victim).kill()
    hidden = f'mount -t tmpfs none "{eventful}" && exec "$@"'
    blind = start(*network.on("head"), "sh", "-c", hidden, "-", *worker, "--name", "blind")
    scan.says("lost worker killed")
    scan.says(rf"not using worker blind .*cannot read {eventful}")
    blind.end()
    scan.says("lost worker cut")

    stored = set(out.glob(".work/shards/*/*"))
    (tmp_path / "cut").touch()
    cut.says("Dismissed", scan)
    assert set(out.glob(".work/shards/*/*")) == stored
    network.plug("cut")
    (tmp_path / "killed").touch()
    cut.says("Stopping worker")  # it was heard again, and turned away

    assert scan.status() == 0, scan.output()
    assert_same_tables(out, scanned)
    assert not reelsift.open(out).verify().problems
    assert not (out / ".work").exists()


def test_plain_tcp_to_another_host_is_refused_unless_asked_for(network, start, eventful, out):
    script = """
import sys, reelsift
from reelsift.engine.remote import route
from reelsift.settings import Settings
source, output, place = sys.argv[1:]
for address in (place, f"tcp://{place}", f"TCP://{place}", f"ws://{place}"):
    try:
        reelsift.scan(source, output, scheduler=address)
    except reelsift.UsageError as error:
        print(error)
print(route(Settings(scheduler=place, allow_plain_tcp=True))[0])
"""
    place = f"{HOSTS['cut']}:8786"
    process = start(*network.on("head"), sys.executable, "-c", script, eventful, out, place)
    assert process.status() == 0
    assert process.output().count("--allow-plain-tcp") == 4
    assert process.output().endswith(f"tcp://{place}\n")
    assert not out.exists()
