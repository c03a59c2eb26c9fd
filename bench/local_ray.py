"""A Ray cluster of several nodes on this machine, which speaks to nothing but loopback. The tests use it too."""

import contextlib
import logging
import os
import secrets
import tempfile
from collections.abc import Iterator
from typing import Any
from unittest import mock

ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # On any system, this keeps Ray on loopback. Otherwise it finds its address by connecting a socket to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Otherwise Ray kills tasks when other programs fill the machine's memory.
    "RAY_memory_monitor_refresh_ms": "0",
}


@contextlib.contextmanager
def local_ray(nodes: int, cpus: int = 1, store_bytes: int = 200 << 20) -> Iterator[Any]:
    """Starts the nodes, each with so many processors, and joins them. Ray must not have been imported before."""
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, ENVIRONMENT | {"RAY_AUTH_TOKEN": secrets.token_hex(), "RAY_TMPDIR": home}),
    ):
        import ray
        from ray._private import node, ray_constants
        from ray.cluster_utils import Cluster

        assert not ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before it could be kept on loopback"
        # Even with no dashboard and no usage reports, Ray's API server asks three clouds' metadata services where it
        # is, and so does a node that has a TPU. Tasks need neither.
        each = {"num_cpus": cpus, "object_store_memory": store_bytes, "resources": {"TPU": 0}}
        with mock.patch.object(node.Node, "start_api_server"):
            cluster: Any = Cluster()
            try:
                cluster.add_node(**each, node_ip_address="127.0.0.1", include_dashboard=False)
                for _ in range(1, nodes):
                    cluster.add_node(**each, node_ip_address="127.0.0.1")
                ray.init(address=cluster.address, log_to_driver=False, logging_level=logging.ERROR)
                yield cluster
            finally:
                ray.shutdown()
                cluster.shutdown()
