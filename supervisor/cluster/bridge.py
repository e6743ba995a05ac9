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

_AUTOSCALER_SECONDS = 60  # for which room that no node has is waited for


def main(address: str) -> None:
    with os.fdopen(os.dup(1), "w") as supervisor:
        os.dup2(2, 1)
        try:
            # Ray would try for minutes.
            if found := re.fullmatch(r"(?:ray://)?\[?(.+?)\]?:(\d+)", address):
                socket.create_connection((found[1], int(found[2])), timeout=10).close()
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:
            print(json.dumps({"error": str(error).strip().split("\n")[-1]}), file=supervisor)
            return
        folder, listener = tempfile.TemporaryDirectory(prefix="ramet-"), socket.socket(socket.AF_UNIX)
        listener.bind(f"{folder.name}/bridge")
        listener.listen(1024)
        print(json.dumps({"socket": listener.getsockname(), "nodes": _nodes()}), file=supervisor)
    with folder, listener:
        while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
            threading.Thread(target=_serve, args=(listener.accept()[0],), daemon=True).start()
    ray.shutdown()
    os._exit(0)


def _nodes(needs: dict[str, float] | None = None) -> dict[str, str]:
    """Names by id, of those that are alive and large enough."""
    nodes: list[Any] = ray.nodes()
    return {
        node["NodeID"]: f"{node['NodeManagerHostname']}-{node['NodeID'][:4]}"
        for node in nodes
        if node["Alive"]
        and all(node["Resources"].get(name, 0) >= least for name, least in (needs or {"CPU": 1e-3}).items())
    }


def _serve(connection: socket.socket) -> None:
    with connection, connection.makefile("rb", buffering=0) as lines, suppress(OSError):
        request = json.loads(lines.readline() or "{}")
        try:
            if "needs" in request:
                _reserve(connection, request["needs"], request["avoid"])
            elif "node" in request:
                _connect(connection, request["node"])
        except Exception as error:
            _answer(connection, error=str(error).strip().split("\n")[-1])


def _answer(connection: socket.socket, **fields: str) -> None:
    connection.sendall(json.dumps(fields).encode() + b"\n")


def _reserve(connection: socket.socket, needs: dict[str, float], avoid: list[str]) -> None:
    selector = [{"ray.io/node-id": f"!in({','.join(avoid)})"}] if avoid else None
    group, possible = placement_group([needs], bundle_label_selector=selector), time.monotonic()
    try:
        while not group.wait(1):
            if select.select([connection], [], [], 0)[0]:
                return
            possible = time.monotonic() if _nodes(needs).keys() - {*avoid} else possible
            if time.monotonic() - possible > _AUTOSCALER_SECONDS:
                _answer(connection, error="no working node has room for task_cpus and task_memory")
                return
        node = placement_group_table(group)["bundles_to_node_id"][0]
        _answer(connection, node=node, name=_nodes().get(node, node[:8]))
        connection.recv(1)
    finally:
        remove_placement_group(group)


def _connect(connection: socket.socket, node: str) -> None:
    there = NodeAffinitySchedulingStrategy(node, soft=False)
    actor: Any = ray.remote(Pipe).options(num_cpus=0, max_concurrency=3, scheduling_strategy=there).remote()
    ray.get(actor.send.remote(b""))
    _answer(connection, node=node)

    def from_the_node() -> None:
        with suppress(Exception):
            while data := ray.get(actor.receive.remote()):
                connection.sendall(data)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    threading.Thread(target=from_the_node, daemon=True).start()
    with suppress(Exception):
        while data := connection.recv(1 << 20):
            ray.get(actor.send.remote(data))
        ray.get(actor.close.remote(), timeout=30)
    connection.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    main(sys.argv[1])
