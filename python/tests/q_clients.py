"""Clients of the kdb+ IPC listener: kola, and a bare socket for what no client would send."""

import socket
import struct

import aiokdb
import kola

ASYNC, SYNC, RESPONSE = range(3)


def connect(server, password=None, user="ann"):
    client = kola.Q("127.0.0.1", server.q_port, user, password or server.token or "", timeout=60)
    client.connect()
    return client


def message(mode, value, compressed=False):
    """The bytes that kola would send."""
    return kola.serialize_as_ipc_bytes6(mode, compressed, value)


class Wire:
    """A connection that sends any bytes, and reads replies as aiokdb does."""

    def __init__(self, server, greeting=b"ann:\x03\0", wrap=lambda plain: plain):
        self.socket = wrap(socket.create_connection(("127.0.0.1", server.q_port), timeout=60))
        self.file = self.socket.makefile("rb")
        self.send(greeting)
        self.capability = self.read(1) if greeting else None

    def send(self, *messages):
        self.socket.sendall(b"".join(messages))

    def read(self, count):
        """So many bytes, or fewer if the server closes."""
        try:
            return self.file.read(count)
        except ConnectionResetError:
            return b""

    def receive(self):
        """The next message's mode and object."""
        header = self.read(8)
        return header[1], aiokdb.d9(header + self.read(struct.unpack_from("<I", header, 4)[0] - 8))

    def error(self):
        mode, reply = self.receive()
        assert (mode, reply.t) == (RESPONSE, aiokdb.TypeEnum.KRR)
        return reply.aS()

    def flush(self):
        """Waits for the messages before, and gives the q error that answers, if any."""
        self.send(message("sync", b""))
        _, reply = self.receive()
        return reply.aS() if reply.t == aiokdb.TypeEnum.KRR else None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.file.close()
        self.socket.close()
