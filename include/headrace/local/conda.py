"""Install a program from conda-forge into a cache, for machines that lack it."""

import asyncio
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs

from headrace.errors import Unavailable
from headrace.local.system import locked


def cache() -> Path:
    # Root's servers run under another account, which cannot enter root's home.
    if os.geteuid() == 0:
        return Path("/var/cache/headrace")
    return platformdirs.user_cache_path("headrace")


def install(package: str, version: str) -> Path:
    """The folder that holds the package's programs. Only the first call downloads."""
    prefix = cache() / f"{package}-{version}"
    complete = prefix / "complete"
    if complete.exists():
        return prefix / "bin"
    umask = os.umask(0o022)
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with locked(prefix / "install.lock"):
            if not complete.exists():
                print(f"Installing {package} {version} into {prefix} ...", file=sys.stderr)
                _download(f"{package} {version}.*", prefix)
                complete.touch()
    except Exception as error:  # rattler's errors have no common base.
        raise Unavailable(
            f"Could not install {package} {version} from conda-forge: {str(error).strip()}",
            f"Check the network and try again, or install {package} {version} yourself.",
        ) from None
    finally:
        os.umask(umask)
    return prefix / "bin"


def _download(spec: str, prefix: Path) -> None:
    import rattler

    async def solve_and_install(scratch: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=scratch / "packages", show_progress=False)

    # In a thread, because a notebook's own thread already runs an event loop.
    with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch, ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, solve_and_install(Path(scratch))).result()
