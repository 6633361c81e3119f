"""What is slow to make and so kept between runs: the inputs, and the peers' environments."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = HERE / ".cache"
CHART = CACHE / "speed.svg"


def peer_python(name: str) -> Path:
    """The interpreter of an environment that holds peers/<name>.txt."""
    folder, pins = CACHE / "environments" / name, HERE / "peers" / f"{name}.txt"
    uv = [sys.executable, "-m", "uv", "--quiet", "--no-config"]
    create = [*uv, "venv", "--python", sys.executable, folder]
    install = [*uv, "pip", "install", "--compile-bytecode", "--python", folder, "-r", pins]
    _make(folder, pins.read_text() + sys.version, [create, install])
    return folder / "bin" / "python"


def inputs(seed: int, scale: float, *, shapes: bool = False) -> Path:
    folder = CACHE / "inputs" / f"{'shapes' if shapes else 'usual'}-{seed}-{scale:g}"
    usual, others = HERE / "make_workloads.py", HERE / "make_shapes.py"
    commands = [[sys.executable, usual, "--out", folder, "--seed", seed, "--scale", scale]]
    if shapes:
        commands.append([sys.executable, others, folder, seed, scale])
    recipe = "\n".join(command[1].read_text() for command in commands)
    _make(folder, recipe, commands)
    return folder


def _make(folder: Path, recipe: str, commands: Iterable[list]) -> None:
    stamp = folder / "recipe.txt"
    if stamp.exists() and stamp.read_text() == recipe:
        return
    print(f"Making {folder.relative_to(HERE)}", file=sys.stderr)
    shutil.rmtree(folder, ignore_errors=True)
    for command in commands:
        subprocess.run([str(part) for part in command], check=True)
    stamp.write_text(recipe)
