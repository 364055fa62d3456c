"""Installs the peers under .peers/, apart from the product, and runs them.

Several are GPL, and none is a dependency.
"""

import functools
import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
HOME = HERE.parent / ".peers"
PYTHON, RSCRIPT = HOME / "python/bin/python", HOME / "r/bin/Rscript"
PATIENCE = 30
R_PACKAGES = ("coin", "DescTools", "Exact", "exact2x2", "kSamples")


class Timing(NamedTuple):
    milliseconds: float
    p_values: list[list[float]]


@functools.cache
def install():
    if not PYTHON.exists():
        subprocess.run([sys.executable, "-m", "venv", HOME / "python"], check=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "-r", HERE / "peers/requirements.txt"], check=True)
    if not all((HOME / "r/lib/R/library" / name).exists() for name in R_PACKAGES):
        conda = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
        if not conda:
            sys.exit("The benchmark needs micromamba, mamba or conda on the PATH, to install R.")
        packages = ["r-base=4.5", "r-jsonlite", *(f"r-{name.lower()}" for name in R_PACKAGES)]
        subprocess.run(
            [conda, "create", "--yes", "--quiet", "-p", HOME / "r", "-c", "conda-forge", *packages], check=True
        )


def time_peer(peer, procedure, bodies, patience=PATIENCE):
    """The median over the bodies that it finishes in time, without the first if there are more.

    None if it finishes none.
    """
    install()
    command = [RSCRIPT, HERE / "peers/run.R"] if peer in ("R", *R_PACKAGES) else [PYTHON, HERE / "peers/run.py"]
    try:
        run = subprocess.run(
            [*command, peer, procedure, str(patience)],
            input="".join(f"{json.dumps(body)}\n" for body in bodies).encode(),
            capture_output=True,
            timeout=patience + 2,
        )
        output = run.stdout
        if run.returncode > 0:
            print(f"{peer} failed: {' '.join(run.stderr.decode().split())[-160:]}", file=sys.stderr)
    except subprocess.TimeoutExpired as timeout:
        output = timeout.stdout or b""
    runs = [json.loads(line) for line in output.splitlines()]
    if not runs:
        return None
    return Timing(
        1000 * statistics.median(run["seconds"] for run in runs[1:] or runs), [run["p_values"] for run in runs]
    )
