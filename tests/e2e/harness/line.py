"""A slow, lossy or cut line between agents and their controller, in user space on loopback.

    with Line(controller.agent_port, rate=4000, delay_s=0.3) as line:
        agent = line.agent(controller, "berlin")
        line.cut()
        line.restore()
"""
import asyncio
import contextlib
import random
import socket
import threading

from .agent import Agent
from .wire import alter_token

PACKET_BYTES = 1400
QUEUE_S = 0.2  # What the line itself buffers. The rest waits in the sender's kernel.
RESEND_S = 0.2  # The least that TCP waits before it sends a lost packet again.


class Way:
    """One direction of a line, which all its connections share."""

    def __init__(self, line):
        self.line = line
        self.carried = 0  # Bytes.
        self.free_at = 0.0

    def book(self, length, now):
        """When a packet that is sent now arrives."""
        rate = self.line.rate
        self.free_at = max(self.free_at, now) + (length / rate if rate else 0)
        return self.free_at + self.line.delay_s


class Line:
    """Carries TCP from `address` to a loopback port.

    `rate` (bytes a second each way, or None), `delay_s` (one way) and `loss` (the share of packets)
    may be changed at any time. A lost packet comes late, and holds up those behind it. `up` is the
    way to the controller, `down` the way back.
    """

    def __init__(self, port, rate=None, delay_s=0.0, loss=0.0):
        self.port = port
        self.rate, self.delay_s, self.loss = rate, delay_s, loss
        self.up, self.down = Way(self), Way(self)
        self.connections = 0  # So far.
        self.dice = random.Random(1)
        self.carriers = set()
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever)

    def __enter__(self):
        self.thread.start()
        self.run(self.open())
        return self

    def __exit__(self, *_):
        self.run(self.close())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()

    def agent(self, controller, subcloud, name="host-1", *args, **options):
        """Start an agent behind this line, and wait until its host is available."""
        token = alter_token(controller.join_token(subcloud), addresses=[self.address])
        agent = Agent(controller.lab, token, name, *args, **options).start()
        controller.wait_host(subcloud, name, "available")
        return agent

    def cut(self):
        """Carry nothing until restore(), and tell neither end."""
        self.loop.call_soon_threadsafe(self.whole.clear)

    def restore(self):
        """Connections that neither end has given up go on where they stopped."""
        self.loop.call_soon_threadsafe(self.whole.set)

    def hang_up(self):
        """Close both ends of every connection, as a firewall may."""
        self.run(self.end_connections())

    def run(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def loses(self):
        return self.dice.random() < self.loss

    async def open(self):
        self.whole = asyncio.Event()
        self.whole.set()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.setblocking(False)
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.accepting = asyncio.create_task(self.accept())

    async def close(self):
        await end_tasks([self.accepting])
        await self.end_connections()
        self.listener.close()

    async def end_connections(self):
        await end_tasks(list(self.carriers))

    async def accept(self):
        while True:
            near, _ = await self.loop.sock_accept(self.listener)
            self.connections += 1
            carrier = asyncio.create_task(self.carry(near))
            self.carriers.add(carrier)
            carrier.add_done_callback(self.carriers.discard)

    async def carry(self, near):
        with near, socket.socket() as far, contextlib.suppress(OSError):
            for end in near, far:
                end.setblocking(False)
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self.whole.wait()
            await self.loop.sock_connect(far, ("127.0.0.1", self.port))
            tasks = []
            for source, sink, way in (near, far, self.up), (far, near, self.down):
                packets = asyncio.Queue(1000)
                tasks += [asyncio.create_task(self.take(source, way, packets)),
                          asyncio.create_task(self.deliver(packets, way, sink))]
            try:
                await asyncio.gather(*tasks)
            finally:
                await end_tasks(tasks)

    async def take(self, source, way, packets):
        data = True
        while data:
            await asyncio.sleep(way.free_at - QUEUE_S - self.loop.time())
            try:
                data = await self.loop.sock_recv(source, PACKET_BYTES if self.rate else 65536)
            except ConnectionError:
                data = b""
            due = way.book(len(data), self.loop.time())
            if self.loses():
                due += RESEND_S + 2 * self.delay_s
            await packets.put((due, data))

    async def deliver(self, packets, way, sink):
        data = True
        while data:
            due, data = await packets.get()
            await asyncio.sleep(due - self.loop.time())
            await self.whole.wait()
            await self.loop.sock_sendall(sink, data)
            way.carried += len(data)
        sink.shutdown(socket.SHUT_WR)


async def end_tasks(tasks):
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
