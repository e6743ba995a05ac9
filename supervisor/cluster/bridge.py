"""Ray's driver, in a process of its own. It ends with the supervisor, and so does all that it holds on the cluster.

It prints a line of JSON with its socket. A connection there starts with a line too: it reserves room for as long as it
stays open, or becomes a stream to a node's host.
"""

import json
import logging
import os
import re
import select
import socket
import sys
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any

import ray
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ramet.supervisor.cluster.pipe import Pipe

# How long to wait for room that no node has, since an autoscaler may add one.
_AUTOSCALER_SECONDS = 60
_ANY_CPU = {"CPU": 1e-3}


def main(address: str) -> None:
    """Join the cluster at `address`, and serve connections until standard input ends."""
    with os.fdopen(os.dup(1), "w") as supervisor:
        os.dup2(2, 1)  # whatever Ray prints goes to the log
        try:
            _join(address)
        except Exception as error:
            print(json.dumps({"error": _last_line(error)}), file=supervisor)
            return
        folder = tempfile.TemporaryDirectory(prefix="ramet-")
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(f"{folder.name}/bridge")
        listener.listen(1024)
        print(json.dumps({"socket": listener.getsockname(), "nodes": _nodes(_ANY_CPU)}), file=supervisor)
    with folder, listener:
        while True:
            readable, _, _ = select.select([sys.stdin, listener], [], [])
            if sys.stdin in readable:
                break
            connection, _ = listener.accept()
            threading.Thread(target=_serve, args=(connection,), daemon=True).start()
    ray.shutdown()
    os._exit(0)


def _join(address: str) -> None:
    # The port is tried first, because Ray would try one that is closed for minutes.
    if found := re.fullmatch(r"(?:ray://)?\[?(?P<host>.+?)\]?:(?P<port>\d+)", address):
        socket.create_connection((found["host"], int(found["port"])), timeout=10).close()
    ray.init(address, log_to_driver=False, logging_level=logging.ERROR)


def _nodes(needs: dict[str, float]) -> dict[str, str]:
    """Return the names, by id, of the nodes that are alive and large enough."""
    names = {}
    for node in ray.nodes():
        large_enough = all(node["Resources"].get(resource, 0) >= least for resource, least in needs.items())
        if node["Alive"] and large_enough:
            names[node["NodeID"]] = f"{node['NodeManagerHostname']}-{node['NodeID'][:4]}"
    return names


def _serve(connection: socket.socket) -> None:
    with connection, connection.makefile("rb", buffering=0) as lines, suppress(OSError):
        request = json.loads(lines.readline() or "{}")
        try:
            if "needs" in request:
                _reserve(connection, request["needs"], request["avoid"])
            elif "node" in request:
                _connect(connection, request["node"])
        except Exception as error:
            _answer(connection, error=_last_line(error))


def _answer(connection: socket.socket, **fields: str) -> None:
    connection.sendall(json.dumps(fields).encode() + b"\n")


def _last_line(error: Exception) -> str:
    return str(error).strip().split("\n")[-1]


def _reserve(connection: socket.socket, needs: dict[str, float], avoid: list[str]) -> None:
    """Wait for room on a node that is not in `avoid`, name that node, and hold the room until the connection ends."""
    selector = [{"ray.io/node-id": f"!in({','.join(avoid)})"}] if avoid else None
    group = placement_group([needs], bundle_label_selector=selector)
    last_possible = time.monotonic()
    try:
        while not group.wait(1):
            closed, _, _ = select.select([connection], [], [], 0)
            if closed:
                return
            if _nodes(needs).keys() - set(avoid):
                last_possible = time.monotonic()
            if time.monotonic() - last_possible > _AUTOSCALER_SECONDS:
                _answer(connection, error="no working node has room for task_cpus and task_memory")
                return
        node = placement_group_table(group)["bundles_to_node_id"][0]
        _answer(connection, node=node, name=_nodes(_ANY_CPU).get(node, node[:8]))
        connection.recv(1)
    finally:
        remove_placement_group(group)


def _connect(connection: socket.socket, node: str) -> None:
    """Start a host on `node`, and carry bytes between it and the connection until either ends."""
    on_that_node = NodeAffinitySchedulingStrategy(node, soft=False)
    actor: Any = ray.remote(Pipe).options(num_cpus=0, max_concurrency=3, scheduling_strategy=on_that_node).remote()
    ray.get(actor.send.remote(b""))  # raises if the actor could not start
    _answer(connection, node=node)
    threading.Thread(target=_copy_from_node, args=(actor, connection), daemon=True).start()
    with suppress(Exception):
        while data := connection.recv(1 << 20):
            ray.get(actor.send.remote(data))
        ray.get(actor.close.remote(), timeout=30)
    connection.shutdown(socket.SHUT_RDWR)


def _copy_from_node(actor: Any, connection: socket.socket) -> None:
    with suppress(Exception):
        while data := ray.get(actor.receive.remote()):
            connection.sendall(data)
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    main(sys.argv[1])
