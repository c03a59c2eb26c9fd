"""A real S3 server on loopback, SeaweedFS, and a relay to it that counts, stalls and cuts."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

from programs import find_program
from pyarrow import fs
from servers import eventually

KEY, SECRET = "TESTKEY0ID", "a-secret-for-tests"
BUCKET, PUBLIC_BUCKET = "ticks", "public"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def environment(endpoint):
    return {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}


class S3:
    def __init__(self, home):
        weed = find_program("weed", f"{sys.prefix}/seaweedfs/bin/weed")
        owner = {"name": "owner", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        anyone = {"name": "anonymous", "actions": [f"Read:{PUBLIC_BUCKET}"]}
        (home / "s3.json").write_text(json.dumps({"identities": [owner, anyone]}))
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = free_ports(len(names))
        options = dict(zip(names, ports, strict=True)) | {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "dir": "."}
        options |= {"master.telemetry": "false", "s3": "true", "s3.config": "s3.json", "s3.port.iceberg": 0}
        options |= {"master.peers": "none", "s3.localSocket": "s3.sock", "filer.localSocket": "filer.sock"}
        options |= {"master.volumeSizeLimitMB": 256, "volume.max": 64, "volume.minFreeSpace": "1MiB"}
        command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
        with (home / "log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=home, env={"HOME": str(home)}, stdout=log, stderr=log)
        self.ports, self.port, self.endpoint = ports, ports[0], f"http://127.0.0.1:{ports[0]}"

    def __enter__(self):
        # Arrow's S3 library would otherwise ask a cloud's metadata service for the region as it starts.
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        keys = {"access_key": KEY, "secret_key": SECRET, "region": "us-east-1"}
        self.files = fs.S3FileSystem(**keys, endpoint_override=self.endpoint, allow_bucket_creation=True)
        try:
            eventually(self._is_ready, 120)
        except BaseException:
            self.__exit__()
            raise
        return self

    def _is_ready(self):
        assert self.process.poll() is None, "SeaweedFS has stopped"
        with contextlib.suppress(OSError):
            socket.create_connection(("127.0.0.1", self.port)).close()
            for bucket in (BUCKET, PUBLIC_BUCKET):
                self.files.create_dir(bucket)
                self.write(f"{bucket}/ready", b"ready")
            return True

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        for port in self.ports:
            for left in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                left.unlink()

    def keys(self, url):
        """The objects under a prefix, by the rest of their keys."""
        prefix = url.removeprefix("s3://")
        found = self.files.get_file_info(fs.FileSelector(prefix, recursive=True, allow_not_found=True))
        return sorted(info.path.removeprefix(f"{prefix}/") for info in found if info.is_file)

    def read(self, url):
        with self.files.open_input_stream(url.removeprefix("s3://")) as stream:
            return stream.read()

    def write(self, url, contents):
        with self.files.open_output_stream(url.removeprefix("s3://")) as stream:
            stream.write(contents)


class Relay:
    """Passes connections on to a port. After `allowed` more requests it hangs up or, if `stalls`, says nothing."""

    def __init__(self, port):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.requests, self.received, self.allowed, self.stalls = 0, 0, float("inf"), False
        threading.Thread(target=self._accept, args=[port], daemon=True).start()

    def _accept(self, port):
        with contextlib.suppress(OSError):
            while True:
                client, server = self.listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for ends in [(client, server, True), (server, client, False)]:
                    threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source, sink, is_request):
        with source, contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if not is_request:
                    self.received += len(data)
                elif data.startswith((b"GET /", b"PUT /", b"POST /", b"HEAD /", b"DELETE /")):
                    self.requests, self.allowed = self.requests + 1, self.allowed - 1
                if self.allowed >= 0:
                    sink.sendall(data)
                elif not self.stalls:
                    break
            sink.shutdown(socket.SHUT_RDWR)

    def close(self):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
