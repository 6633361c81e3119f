"""Clean virtual environments, for checking what users install."""

import subprocess
import sys
from pathlib import Path

from support.isolation import ROOT

UV = Path(sys.executable).parent / "uv"


def new_environment(folder, *requirements):
    """Install the requirements in a new environment, and return the folder of its programs."""
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    install = [UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder]
    subprocess.run([*install, *requirements], cwd=ROOT, check=True)
    return folder / "bin"
