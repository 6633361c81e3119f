"""How a file is shown, and the locations by which the ledger knows it."""

import glob
import os
import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote_plus, urlsplit

import xxhash

from headrace.masking import is_secret_name, without_login
from headrace.sources import Files

# For each way to sign a URL: the parameters that show it, and all those that belong to it. They
# change from one signing to the next, and say nothing about which file it is.
_SIGNING_SCHEMES = [
    ({"x-amz-signature"}, "x-amz-.*"),
    ({"awsaccesskeyid", "signature"}, "awsaccesskeyid|signature|expires|x-amz-security-token"),
    ({"x-goog-signature"}, "x-goog-.*"),
    ({"googleaccessid", "signature"}, "googleaccessid|signature|expires"),
    ({"key-pair-id", "signature"}, "key-pair-id|signature|expires|policy"),
    ({"sv", "sig"}, "s(?:ig|[eiprstv]|rt|pr|ip|es|dd|[acu]o?id|k(?:[estv]|[ot]id))"),
]
_EXTENSIONS = re.compile(r"(?:\.[A-Za-z][A-Za-z0-9_]*)+$")
# Ledger format 1 left these parameters out of a URL's location.
_LEFT_OUT_IN_FORMAT_1 = re.compile(
    r"(?i)x-(?:amz|goog)-.*|.*(?:signature|token|key|expires|policy).*|s(?:ig|[etpvr]|pr|k[a-z]{1,3})"
)


def is_web(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def is_url(location: str) -> bool:
    return "://" in location.removeprefix("file://")


def shown(location: str) -> str:
    """A location fit to print: valid text, without the parts of a URL that may hold a secret."""
    if "://" in location:
        location = without_login(location)
        location = re.sub(r"[?#].*" if is_web(location) else r"[?#][^/]*=.*", "", location)
    return as_text(location)


def as_text(path: str | Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def of_url(url: str) -> str:
    """URLs that differ only in a signature or a secret may be one file, so they share this."""
    names = {_parameter_name(part).lower() for part in urlsplit(url).query.split("&")}
    signing = "|".join(pattern for signs, pattern in _SIGNING_SCHEMES if signs <= names)
    parts = sorted(urlsplit(url).query.split("&"), key=_parameter_name)
    return _with_query_digest(
        url, parts, lambda name: is_secret_name(name) or re.fullmatch(signing, name.lower())
    )


def of_url_in_format_1(url: str) -> str:
    return _with_query_digest(url, urlsplit(url).query.split("&"), _LEFT_OUT_IN_FORMAT_1.fullmatch)


def _with_query_digest(url: str, parts: list[str], is_left_out: Callable[[str], object]) -> str:
    query = "&".join(part for part in parts if not is_left_out(_parameter_name(part)))
    return f"{shown(url)}#{xxhash.xxh3_128_hexdigest(query.encode())}" if query else shown(url)


def _parameter_name(part: str) -> str:
    return unquote_plus(part.partition("=")[0])


class LocalPaths:
    """A local file is known by its real path, and also by its path from the root if it has one."""

    def __init__(self, files: Files) -> None:
        self._root = as_text(os.path.realpath(files.root)) + os.sep if files.root else ""
        self._root_name = files.root_name

    def locations(self, real_path: str | Path) -> tuple[str, ...]:
        path = as_text(real_path)
        for root in (self._root, glob.escape(self._root)):  # A pattern has its root escaped.
            if root and path.startswith(root):
                return path, posixpath.join(self._root_name, path.removeprefix(root))
        return (path,)

    def path_of(self, location: str) -> Path:
        from_root = location.removeprefix(f"{self._root_name}/") if self._root_name else location
        return Path(self._root, from_root)


def of_patterns(files: Files) -> list[str]:
    """The patterns, spelled as the locations of the files that they match."""
    paths, spelled = LocalPaths(files), []
    for pattern in files.patterns:
        if files.filesystem is not None or is_url(pattern):
            spelled.append(shown(pattern))
        else:
            real = os.path.realpath(Path(pattern.removeprefix("file://")).expanduser())
            spelled += paths.locations(real)
    return spelled


def without_extensions(location: str) -> str:
    return _EXTENSIONS.sub("", location)


def series_of(location: str) -> str:
    """What the files of one dated or numbered series have in common."""
    return re.sub(r"[0-9]+", "0", without_extensions(location))


def matcher(files: Files, respell: Callable[[str], str] = str) -> Callable[[str], bool]:
    """Tells whether a location is one that these patterns would find.

    A shell turns a pattern into a list of paths, so a path stands for all its like in its folder.
    `respell` is applied both to the patterns and to the location.
    """
    from fsspec.utils import glob_translate

    def widened(pattern: str) -> str:
        if glob.has_magic(pattern):
            return pattern
        folder, name = posixpath.split(pattern)
        return posixpath.join(folder, "*" + posixpath.splitext(name)[1])

    patterns = {widened(pattern).rpartition("://")[2] for pattern in of_patterns(files)}
    any_of = re.compile("|".join(map(glob_translate, map(respell, patterns))))
    return lambda location: bool(
        any_of.match(respell(location.rpartition("://")[2].partition("#")[0]))
    )
