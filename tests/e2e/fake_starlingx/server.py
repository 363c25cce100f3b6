"""HTTPS for the fake subclouds, with their latency and faults."""
import asyncio
import json
import socket
import ssl
import threading
from collections.abc import Coroutine
from functools import partial
from pathlib import Path
from typing import Any

from .eras import ERAS, Era
from .request import Request
from .routes import answer
from .subcloud import Subcloud, tls_with


async def read_request(reader: asyncio.StreamReader, service: str) -> Request:
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    method, target, _ = first.split()
    headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
    body = await reader.readexactly(int(headers.get("content-length", 0)))
    return Request(service, method, target, headers, body)


async def exchange(subcloud: Subcloud, service: str, reader: asyncio.StreamReader,
                   writer: asyncio.StreamWriter) -> bool:
    """Take one request, and return whether it was answered."""
    request = await read_request(reader, service)
    subcloud.requests.append((request.method, request.path))
    if subcloud.dead or request.path in subcloud.hanging:
        await reader.read()  # Until the client gives up.
        return False
    while request.path in subcloud.paused:
        subcloud.waiting += 1
        await asyncio.sleep(0.01)
        subcloud.waiting -= 1
    await asyncio.sleep(subcloud.latency_s)
    status, body, headers = answer(subcloud, request)
    if (request.method, request.path) in subcloud.lose_reply:
        subcloud.lose_reply.remove((request.method, request.path))
        return False
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    writer.write(f"HTTP/1.1 {status} -\r\nContent-Length: {len(data)}\r\n{head}\r\n"
                 .encode() + data)
    return True


class Cloud:
    """Its subclouds are of `era` and serve the PEM file `chain`, unless they have their own."""

    def __init__(self, chain: Path, era: Era = ERAS["22.12"]) -> None:
        self.tls, self.era = tls_with(chain), era
        self.servers: list[asyncio.Server] = []
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    def run(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def reload(self, chain: Path) -> None:
        self.tls = tls_with(chain)

    def add(self, name: str, **attributes: Any) -> Subcloud:
        subcloud = Subcloud(name, **{"era": self.era, **attributes})
        self.run(self.listen(subcloud))
        return subcloud

    def listener_tls(self, subcloud: Subcloud) -> ssl.SSLContext:
        """A listener keeps its context, so this one only picks another at each handshake."""
        def pick(connection: Any, _name: Any, _listener: Any) -> None:
            connection.context = subcloud.tls or self.tls
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.num_tickets = 0
        tls.sni_callback = pick
        return tls

    async def listen(self, subcloud: Subcloud) -> None:
        tls = self.listener_tls(subcloud)
        family = socket.AF_INET6 if ":" in subcloud.address else socket.AF_INET
        for service in subcloud.services:
            listener = socket.create_server((subcloud.address, 0), family=family)
            subcloud.ports[service] = listener.getsockname()[1]
            self.servers.append(await asyncio.start_server(
                partial(self.serve, subcloud, service), sock=listener, ssl=tls))

    async def serve(self, subcloud: Subcloud, service: str, reader: asyncio.StreamReader,
                    writer: asyncio.StreamWriter) -> None:
        try:
            subcloud.connections += 1
            while await exchange(subcloud, service, reader, writer):
                if subcloud.drops_kept_connections:
                    await reader.read(1)
                    break
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            pass
        finally:
            writer.transport.abort()

    async def stop(self) -> None:
        for server in self.servers:
            server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def close(self) -> None:
        self.run(self.stop())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()
