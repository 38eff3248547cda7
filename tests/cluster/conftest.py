"""Real processes, each with a log, that end with the test."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

SETUPS = Path(__file__).parents[2] / "cluster"
PATIENCE_S = 240  # never reached unless something is wrong, however slow the machine


def wait_for(condition, explain=lambda: "timed out"):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.05)
    return found


class Process(subprocess.Popen):
    def __init__(self, words, log, env):
        self.log = log
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        with log.open("w") as file:
            super().__init__(
                list(map(str, words)),
                stdout=file,
                stderr=file,
                cwd=log.parent,
                env=os.environ | path | {"DASK_TEMPORARY_DIRECTORY": str(log.parent)} | env,
                start_new_session=True,
            )

    def output(self):
        return self.log.read_text()

    def says(self, pattern, *needed):
        """Wait for the match, unless this or a process that it needs ends first."""

        def found():
            ended = [process for process in (self, *needed) if process.poll() is not None]
            match = re.search(pattern, self.output())
            assert match or not ended, ended[0].output()[-3000:]
            return match

        return wait_for(found, lambda: self.output()[-3000:])

    def status(self):
        return self.wait(PATIENCE_S)

    def end(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()


def _starter(tmp_path_factory):
    folder, started = tmp_path_factory.mktemp("processes"), []

    def start(*words, **env):
        started.append(Process(words, folder / f"{len(started)}.log", env))
        return started[-1]

    yield start
    for process in started:
        process.end()


start = pytest.fixture(_starter, name="start")
start_shared = pytest.fixture(_starter, name="start_shared", scope="module")


@pytest.fixture(scope="session")
def setups():
    return SETUPS


@pytest.fixture(scope="session")
def until():
    return wait_for


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    subprocess.run([SETUPS / "make-certificates.sh", folder], check=True, capture_output=True)
    return folder
