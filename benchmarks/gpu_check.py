"""Check and time the GPU path on a machine with no network, in under ten minutes.

    python benchmarks/gpu_check.py --pack [--data DATA]     # with a network: fills .gpu-check/
    python benchmarks/gpu_check.py [--out FILE]             # on the GPU machine

The GPU machine needs this checkout with .gpu-check/ in it, and torch, timm, CuPy, Numba with
numba-cuda, SciPy, scikit-learn, PyArrow, Pillow, typer and rich. Nothing is installed there. This
file uses only the standard library; gpu_measure.py does the measuring.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACK = ROOT / ".gpu-check"
LIMIT_BYTES = 64 << 20
CARRIED = ("av", "distributed", "filelock", "hypothesis", "msgspec", "nvidia-ml-py", "psutil")
CARRIED += ("pytest", "tzdata")
TRAINING_CLIPS = 4  # of Ped2's, which is what fits beside its test clips
TESTS_S, MEASURING_S = 150, 420


def pack(python: str, data: Path | None) -> None:
    from reelsift.features import weights

    shutil.rmtree(PACK, ignore_errors=True)
    target = ["--python-version", python, "--only-binary", ":all:"]
    for glibc in ("_2_28", "_2_17", "2014"):
        target += ["--platform", f"manylinux{glibc}_x86_64"]
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", PACK / "wheels"]
    subprocess.run([*download, *target, *CARRIED], check=True)
    (PACK / "weights").mkdir()
    model = weights.MOBILENET
    shutil.copyfile(weights.locate(model, None), PACK / "weights" / model.file_name)
    if data:
        ped2 = data / "ped2"
        train = sorted(ped2.glob("train/*"))[:TRAINING_CLIPS]
        for file in (ped2 / "labels.csv", *ped2.glob("test/*"), *train):
            (copy := PACK / file.relative_to(data)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    folders = [PACK, *(ROOT / name for name in ("batch", "kernels", "tests", "benchmarks", "docs"))]
    files = (f for folder in folders for f in folder.rglob("*") if "__pycache__" not in f.parts)
    size = sum(file.stat().st_size for file in files if file.is_file())
    print(f"{PACK.name} and the checkout hold {size / (1 << 20):.1f} MiB")
    if size > LIMIT_BYTES:
        sys.exit("that is more than 64 MiB: leave out --data")


def unpack(site: Path) -> dict[str, str]:
    """An environment with the checkout, and the carried wheels that this machine lacks."""

    def plain(name: str) -> str:
        return re.sub(r"[-_.]+", "_", name).lower()

    present = {plain(distribution.name) for distribution in distributions()}
    for wheel in PACK.glob("wheels/*.whl"):
        if plain(wheel.name.partition("-")[0]) not in present:
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(site)
    path = os.pathsep.join(map(str, (ROOT / "batch", ROOT / "kernels", site)))
    environment = os.environ | {"PYTHONPATH": path}
    if (PACK / "weights").exists():
        environment |= {"REELSIFT_TEST_WEIGHTS": str(PACK / "weights"), "HF_HUB_OFFLINE": "1"}
    return environment


def step(words: list[object], environment: dict[str, str], seconds: int) -> dict[str, object]:
    began, command = time.monotonic(), [sys.executable, *map(str, words)]
    try:
        status = subprocess.run(command, env=environment, cwd=ROOT, timeout=seconds).returncode
    except subprocess.TimeoutExpired:
        status = None
    return {"passed": status == 0, "status": status, "seconds": round(time.monotonic() - began, 1)}


def check(device: str, out: Path) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        environment, figures = unpack(Path(scratch, "site")), Path(scratch, "figures.json")
        # With no card, the same tests run on the stand-in for CuPy.
        selection = ["-m", "gpu"] if device == "cuda" else ["-k", "pretend_gpu and not learns"]
        folders = ["tests/gpu", "tests/kernels", "tests/detectors/test_contract.py"]
        tests = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *selection, *folders]
        measuring = [ROOT / "benchmarks/gpu_measure.py", device, PACK, figures]
        report = {
            "device": device,
            "tests": step(tests, environment | {"REELSIFT_REQUIRE_GPU": "1"}, TESTS_S),
            "measuring": step(measuring, environment, MEASURING_S),
        }
        is_passed = report["tests"]["passed"] and report["measuring"]["passed"]
        report |= json.loads(figures.read_text()) if figures.exists() else {}
    out.write_text(json.dumps(report, indent=1) + "\n")
    print(out.read_text())
    return is_passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pack", action="store_true", help="prepare, on a machine with a network")
    parser.add_argument("--python", default="3.12", help="for --pack: the GPU machine's version")
    parser.add_argument("--data", type=Path, help="for --pack: carry some of Ped2 too")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--out", type=Path, default=Path("gpu_check.json"))
    arguments = parser.parse_args()
    if arguments.pack:
        pack(arguments.python, arguments.data)
    else:
        sys.exit(not check(arguments.device, arguments.out))


if __name__ == "__main__":
    main()
