"""The files in cluster/, and the settings for TLS."""

import os
import select
import shutil
import signal
import socket
import subprocess
import sys

import dask
import psutil
import pytest
from distributed import LocalCluster, Security

import reelsift
from driving import assert_same_tables, command
from footage import WEIGHTS
from reelsift.engine import remote
from reelsift.engine.pool import open_pool
from reelsift.settings import Settings

# A job waits in the queue until the scan has said that it is waiting.
SBATCH = """#!/bin/bash
[ "$1" != --test-only ] || exit 0
cp "$1" job.sh
setsid bash -c 'until grep -qs Waiting *.log; do sleep 0.1; done; exec bash job.sh' >job.out 2>&1 &
echo $! | tee job.id
"""
SCANCEL = """#!/bin/bash
kill -KILL -- "-$1"; touch cancelled
"""


def files_in(folder):
    return {
        "tls_ca": folder / "ca.pem",
        "tls_cert": folder / "client.pem",
        "tls_key": folder / "client.key",
    }


def test_keys_are_private_and_a_second_run_only_adds(setups, certificates, tmp_path):
    folder = shutil.copytree(certificates, tmp_path / "with space")
    subprocess.run([setups / "make-certificates.sh", folder, "client", "laptop"], check=True)
    assert {key.stat().st_mode & 0o777 for key in folder.glob("*.key")} == {0o600}
    assert all((folder / f.name).read_bytes() == f.read_bytes() for f in certificates.iterdir())
    verify = ["openssl", "verify", "-x509_strict", "-CAfile", "ca.pem", "laptop.pem"]
    subprocess.run(verify, cwd=folder, check=True)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="there is no systemd")
@pytest.mark.parametrize("name", ["reelsift-scheduler.service", "reelsift-worker.service"])
def test_systemd_accepts_the_units(setups, tmp_path, name):
    unit = tmp_path / name
    unit.write_text((setups / name).read_text().replace("/opt/reelsift/cluster", str(setups)))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0
    assert name not in done.stderr


def test_a_scan_waits_for_slurms_workers_and_cancels_their_jobs(
    start, setups, certificates, eventful, baseline, scanned, out, tmp_path
):
    """Stand-ins for sbatch and scancel run the real job script."""
    pytest.importorskip("dask_jobqueue")
    for name, script in {"sbatch": SBATCH, "scancel": SCANCEL}.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    process = start(
        *(sys.executable, setups / "slurm.py", certificates, "--interface", "lo"),
        *("--jobs", 1, "--cores", 1, "--gpus", 2, "--", "scan", eventful, "-o", out),
        *("--baseline", baseline, "--weights", WEIGHTS, "--device", "cpu"),
        PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
    )
    folder = process.log.parent
    try:
        assert process.status() == 0, process.output()
        assert (folder / "cancelled").exists()
    finally:
        if (folder / "job.id").exists() and not (folder / "cancelled").exists():
            os.killpg(int((folder / "job.id").read_text()), signal.SIGKILL)
    assert "#SBATCH --gres=gpu:2" in (folder / "job.sh").read_text()
    assert_same_tables(out, scanned)


def test_tls_comes_from_our_settings_or_dasks_and_strangers_are_refused(
    setups, certificates, tmp_path, monkeypatch
):
    subprocess.run([setups / "make-certificates.sh", tmp_path, "client"], check=True)
    ours, strange = files_in(certificates), files_in(tmp_path)
    both = tmp_path / "both.pem"
    both.write_text(ours["tls_key"].read_text() + ours["tls_cert"].read_text())
    config = {"distributed.comm.tls.ca-file": str(ours["tls_ca"])}
    for role in ("scheduler", "worker", "client"):
        config[f"distributed.comm.tls.{role}.cert"] = str(certificates / f"{role}.pem")
        config[f"distributed.comm.tls.{role}.key"] = str(certificates / f"{role}.key")
    with dask.config.set(config):
        security = Security(require_encryption=True)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tls"}

    def size(address, **files):
        with open_pool(Settings(scheduler=address, device="cpu", **files)) as pool:
            return pool.size

    with LocalCluster(n_workers=2, processes=False, security=security, **loopback) as cluster:
        address = cluster.scheduler_address
        assert size(address.removeprefix("tls://"), **ours) == 2
        assert size(address, tls_ca=ours["tls_ca"], tls_cert=both) == 2
        with dask.config.set(config):
            assert size(address) == 2
        monkeypatch.setattr(remote, "_CONNECT_S", 0.5)
        for files in (strange, strange | {"tls_ca": ours["tls_ca"]}):
            with pytest.raises(reelsift.UsageError, match="one authority signed both ends"):
                size(address, **files)


@pytest.mark.parametrize(
    ("scheme", "change", "message"),
    [
        ("tcp", None, "pass --allow-plain-tcp"),
        ("tls", None, "TLS needs --tls-ca"),
        ("tcp", {}, "must start with tls://"),
        ("tls", {"tls_key": "absent.key"}, "cannot read .*absent.key: No such file"),
        ("tls", {"tls_key": "worker.key"}, "key values mismatch"),
        ("tls", {"tls_ca": "ca.key"}, "check --tls-ca"),
    ],
)
def test_a_bad_way_to_a_scheduler_is_refused_before_connecting_or_writing(
    certificates, eventful, out, monkeypatch, scheme, change, message
):
    monkeypatch.setattr(remote, "_is_loopback", lambda host: False)
    changed = {name: certificates / file for name, file in (change or {}).items()}
    files = {} if change is None else files_in(certificates) | changed
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"{scheme}://127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(reelsift.UsageError, match=message):
            reelsift.scan(eventful, out, scheduler=address, **files)
        assert not select.select([server], [], [], 0)[0]
    assert not out.exists()


def test_local_workers_start_under_the_dask_settings_of_a_tls_client():
    settings = Settings(workers=1, device="cpu")
    with dask.config.set({"distributed.comm.require-encryption": True}), open_pool(settings) as p:
        assert len(p.on_each_worker(os.getpid)) == 1


def test_ctrl_c_while_local_workers_start_is_one_line(start, until, eventful, out):
    scan = start(*command("scan", eventful, "-o", out, "--workers", 1, "--weights", WEIGHTS))
    children = psutil.Process(scan.pid).children
    until(lambda: len(children()) > 1, scan.output)  # the first tracks semaphores
    started = children()
    os.killpg(scan.pid, signal.SIGINT)
    assert scan.status() == 130
    assert scan.output().startswith("reelsift: interrupted")
    assert len(scan.output().splitlines()) == 1
    until(lambda: all(map(has_ended, started)))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
