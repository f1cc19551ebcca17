"""How much a connection has carried, as Linux tells it at no cost to either end."""

import socket
import struct

import psutil

_NETLINK_SOCK_DIAG, _BY_FAMILY, _REQUEST, _INFO = 4, 20, 1, 2
_ATTRIBUTES_AT, _BYTES_RECEIVED_AT = 88, 128


def ask_kernel() -> socket.socket:
    return socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG)


def ports_to(broker: int, client: psutil.Process) -> list[int]:
    return [each.laddr.port for each in client.net_connections("tcp4") if each.raddr and each.raddr.port == broker]


def bytes_received(kernel: socket.socket, port: int, peer: int) -> int:
    """By one end of a loopback connection. See sock_diag(7) and `struct tcp_info`."""
    address = socket.inet_aton("127.0.0.1").ljust(16, b"\0")
    request = struct.pack("=BBBxi", socket.AF_INET, socket.IPPROTO_TCP, 1 << _INFO - 1, -1)
    request += struct.pack("!HH16s16sIq", port, peer, address, address, 0, -1)
    kernel.send(struct.pack("=IHHII", 16 + len(request), _BY_FAMILY, _REQUEST, 0, 0) + request)
    answer, at = kernel.recv(4096), _ATTRIBUTES_AT
    while (attribute := struct.unpack_from("=HH", answer, at))[1] != _INFO:
        at += -(-attribute[0] // 4) * 4
    return struct.unpack_from("=Q", answer, at + 4 + _BYTES_RECEIVED_AT)[0]
