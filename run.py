"""Sets the project up in .venv, if need be, and runs the example or the tests there.

python run.py example [--mnist]
python run.py test [pytest's arguments]
python run.py setup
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
    "test": ["-m", "pytest", "-n", "2", "--dist", "worksteal"],
}


def set_up() -> None:
    """Installs the project, unless that was done for the present pyproject.toml."""
    wanted, stamp = (ROOT / "pyproject.toml").read_bytes(), ENVIRONMENT / "installed-from.toml"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}; this takes a few minutes, once.", flush=True)
    venv.create(ENVIRONMENT, with_pip=True)
    subprocess.run(
        [PYTHON, "-m", "pip", "install", "-q", "-e", ".[test,lint]"], cwd=ROOT, check=True
    )
    stamp.write_bytes(wanted)


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"keras_rbm needs Python 3.11 or later; this is {sys.version.split()[0]}.")
    if len(sys.argv) < 2 or sys.argv[1] not in [*COMMANDS, "setup"]:
        sys.exit(__doc__)
    set_up()
    if sys.argv[1] == "setup":
        return 0
    return subprocess.call(
        [PYTHON, *COMMANDS[sys.argv[1]], *sys.argv[2:]],
        cwd=ROOT if sys.argv[1] == "test" else None,
        env={"TF_CPP_MIN_LOG_LEVEL": "2", **os.environ},
    )


if __name__ == "__main__":
    sys.exit(main())
