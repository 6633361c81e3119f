"""Keeps Python off every host but this one. On PYTHONPATH, it reaches child processes too."""

import ipaddress
import socket
import sys

_OWN_NAMES = {None, "", "localhost", socket.gethostname()}


def _is_local(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in _OWN_NAMES
    return address.is_loopback or address.is_unspecified


def _refuse_other_hosts(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if not _is_local(host):
        raise socket.gaierror(socket.EAI_NONAME, f"Tests may only reach loopback, not {host}")


sys.addaudithook(_refuse_other_hosts)
