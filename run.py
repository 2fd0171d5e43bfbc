"""Sets the project up in .venv, if need be, and runs the example or the tests there.

python run.py [--cuda] example [--mnist]
python run.py [--cuda] test [pytest's arguments]
python run.py [--cuda] setup

--cuda also installs TensorFlow's libraries for NVIDIA's cards.
The tests are the core suite; add -m "" for all of them.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
COMMANDS = {
    "example": [ROOT / "examples" / "train_rbm.py"],
    "test": ["-m", "pytest", "-n", "2", "--dist", "worksteal", "-m", "core"],
}


def set_up(extras: str) -> None:
    """Installs the project with these extras, unless that was done for this pyproject.toml."""
    wanted, stamp = (ROOT / "pyproject.toml").read_bytes(), ENVIRONMENT / f"{extras}.installed"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}; this takes a few minutes, once.", flush=True)
    venv.create(ENVIRONMENT, with_pip=True)
    subprocess.run(
        [PYTHON, "-m", "pip", "install", "-q", "-e", f".[{extras}]"], cwd=ROOT, check=True
    )
    stamp.write_bytes(wanted)


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"keras_rbm needs Python 3.11 or later; this is {sys.version.split()[0]}.")
    cuda = sys.argv[1:2] == ["--cuda"]
    command, *arguments = sys.argv[1 + cuda :] or [""]
    if command not in [*COMMANDS, "setup"]:
        sys.exit(__doc__)
    set_up("test,lint,cuda" if cuda else "test,lint")
    if command == "setup":
        return 0
    return subprocess.call(
        [PYTHON, *COMMANDS[command], *arguments],
        cwd=ROOT if command == "test" else None,
        env={"TF_CPP_MIN_LOG_LEVEL": "2", **os.environ},
    )


if __name__ == "__main__":
    sys.exit(main())
