"""An S3-compatible server on loopback."""

import secrets
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

import fsspec

from headrace.local.system import LOOPBACK, free_port
from support.waiting import wait_for


@dataclass
class Bucket:
    endpoint: str
    key: str
    secret: str
    bucket: str = "drop"

    @property
    def filesystem(self):
        return fsspec.filesystem(
            "s3",
            endpoint_url=self.endpoint,
            key=self.key,
            secret=self.secret,
            use_listings_cache=False,
            skip_instance_cache=True,
        )


@contextmanager
def serve_bucket(rclone, folder):
    port = free_port()
    bucket = Bucket(f"http://{LOOPBACK}:{port}", secrets.token_hex(8), secrets.token_hex(16))
    (folder / bucket.bucket).mkdir()
    command = [rclone, "serve", "s3", folder, "--config=", "--log-level=ERROR"]
    command += [f"--addr={LOOPBACK}:{port}", f"--auth-key={bucket.key},{bucket.secret}"]
    with subprocess.Popen(command) as server:
        try:
            wait_for(lambda: _listening(port), "the S3 server", seconds=60)
            yield bucket
        finally:
            server.kill()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
