"""Programs that tests and linters use. `python tools.py NAME...` links them into the virtualenv."""

import os
import shutil
import sys
from pathlib import Path

from headrace.local import conda

VERSIONS = {"actionlint": "1", "docker-compose": "5", "rclone": "1"}
_BIN = Path(sys.executable).parent


def find(name):
    return shutil.which(name, path=os.pathsep.join([str(_BIN), *os.get_exec_path()]))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        (_BIN / name).unlink(missing_ok=True)
        (_BIN / name).symlink_to(conda.install(name, VERSIONS[name]) / name)
