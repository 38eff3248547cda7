"""Run one reelsift command on workers that Slurm provides, and cancel their jobs when it ends.

    python cluster/slurm.py CERTIFICATES --jobs 4 --cores 8 --gpus 1 -- scan ARCHIVE -o RESULTS

Needs reelsift's 'slurm' extra. The nodes must see this Python environment, the certificates,
the sources and the output at the same paths, and reach this machine, which runs the scheduler.
"""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import dask
from dask_jobqueue import SLURMCluster
from distributed import Security

# Dask serves HTTP with no password even without its dashboard: serve nothing, and on loopback.
NO_HTTP = "127.0.0.1:0"
SCHEDULER_CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.admin.low-level-log-length": 10,  # or it keeps 1,000 tasks for each worker
    "distributed.deploy.lost-worker-timeout": "1h",  # or a slow restart has its job cancelled
}
WORKER_ENVIRONMENT = [
    "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'",
    "export DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED=False",
    "export DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE=False",  # it holds no data to spill
]


def parse(words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("certificates", type=Path, help="the folder that make-certificates.sh filled")
    add("--jobs", type=int, default=2, help="Slurm jobs to submit (%(default)s)")
    add("--cores", type=int, default=8, help="cores, and so workers, in a job (%(default)s)")
    add("--gpus", type=int, default=0, help="cards in a job (%(default)s)")
    add("--gb-a-core", type=int, default=4, help="memory for each worker (%(default)s)")
    add("--walltime", default="08:00:00", help="of each job (%(default)s)")
    add("--wait", default="2h", help="how long to go on with no worker (%(default)s)")
    add("--partition")
    add("--account")
    add("--interface", help="the network that this machine and the nodes share, such as ib0")
    add("--port", type=int, default=0, help="the scheduler's; by default any that is free")
    add("--logs", default="slurm-logs", help="a folder for the jobs' output (%(default)s)")
    cut = words.index("--") if "--" in words else len(words)
    options, command = parser.parse_args(words[:cut]), words[cut + 1 :]
    if not command:
        parser.error("give reelsift's command after --")
    if command[0] == "run" and not options.port:
        parser.error("for a job file, give --port, and name tls://THIS-HOST:PORT as its scheduler")
    options.certificates = options.certificates.resolve()
    for name in ("ca.pem", "scheduler.key", "worker.key", "client.key"):
        if not (options.certificates / name).is_file():
            parser.error(f"{options.certificates} has no {name}: run make-certificates.sh")
    if not shutil.which("sbatch"):
        parser.error("there is no sbatch: run this on a login node")
    return options, command


def slurm_cluster(options: argparse.Namespace) -> SLURMCluster:
    folder = options.certificates
    files = {
        f"tls_{role}_{kind}": f"{folder}/{role}.{suffix}"
        for role in ("scheduler", "worker", "client")
        for kind, suffix in (("cert", "pem"), ("key", "key"))
    }
    return SLURMCluster(
        job_name="reelsift",
        queue=options.partition,
        account=options.account,
        walltime=options.walltime,
        cores=options.cores,
        processes=options.cores,
        memory=f"{options.cores * options.gb_a_core}GiB",
        job_extra_directives=[f"--gres=gpu:{options.gpus}"] if options.gpus else [],
        job_script_prologue=WORKER_ENVIRONMENT,
        worker_extra_args=["--no-dashboard", "--dashboard-address", NO_HTTP],
        log_directory=options.logs,
        interface=options.interface,
        protocol="tls://",
        security=Security(tls_ca_file=f"{folder}/ca.pem", require_encryption=True, **files),
        scheduler_options={"dashboard": False, "dashboard_address": NO_HTTP, "port": options.port},
    )


def main() -> int:
    options, command = parse(sys.argv[1:])
    folder = options.certificates
    for text in (str(folder), sys.executable, options.logs):
        if shlex.quote(text) != text:  # dask-jobqueue writes them into the job's script unquoted
            sys.exit(f"move {text} to a path with no space or special character")
    environment = os.environ | {
        "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": f"{folder}/ca.pem",
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": f"{folder}/client.pem",
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY": f"{folder}/client.key",
        "DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT": options.wait,
    }
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with dask.config.set(SCHEDULER_CONFIG), slurm_cluster(options) as cluster:
        # dask-jobqueue would only log a refusal, and leave the scan waiting.
        trial = subprocess.run(
            ["sbatch", "--test-only"], input=cluster.job_script(), text=True, capture_output=True
        )
        if trial.returncode:
            sys.exit(f"Slurm refuses the job: {' '.join(trial.stderr.split())}")
        cluster.scale(jobs=options.jobs)
        address = [] if command[0] == "run" else ["--scheduler", cluster.scheduler_address]
        words = [sys.executable, "-m", "reelsift", *command, *address]
        with subprocess.Popen(words, env=environment) as reelsift:
            # Ctrl-C reaches reelsift too. Either way it stops first, and then the jobs do.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, lambda *_: reelsift.terminate())
            return reelsift.wait()


if __name__ == "__main__":
    sys.exit(main())
