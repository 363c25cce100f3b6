"""The agent protocol, written from docs/internals/protocol.md, for playing either end by hand."""
import base64
import hashlib
import json
import select
import socket
import ssl
import struct
import subprocess
import threading

from .vault import ROOTS, read_sealed
from .waiting import DEADLINE_S

MESSAGE, PULSE, ECHO, CHUNK, PART, MARK, RECEIPT = range(1, 8)


def alter_token(token, secret=None, addresses=None):
    """A well-formed token like this one, but for the parts given."""
    body = base64.urlsafe_b64decode(token.split(".")[1] + "==")
    own_secret, *own_addresses = body[32:].decode().split(" ")
    body = body[:32] + " ".join([secret or own_secret, *(addresses or own_addresses)]).encode()
    text = "muster1." + base64.urlsafe_b64encode(body).decode().rstrip("=")
    return f"{text}.{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def agent_credentials(agent):
    """The files of a joined agent's certificate chain and key."""
    identity = json.loads((agent.state / "identity.json").read_text())
    chain = agent.folder / "chain.pem"
    chain.write_text(identity["certificate"] + identity["ca"])
    return chain, agent.state / "key.pem"


def controller_credentials(controller, uri="urn:muster:controller", days=1):
    """The files of a server certificate chain and key, signed by this controller's CA."""
    chain, key = controller.folder / "chain.pem", controller.folder / "key.pem"
    extensions = controller.folder / "extensions"
    extensions.write_text(f"extendedKeyUsage=serverAuth\nsubjectAltName=URI:{uri}\n")

    def openssl(*args, stdin=b""):
        return subprocess.run(["openssl", *map(str, args)], input=stdin, capture_output=True,
                              check=True).stdout

    request = openssl("req", "-new", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                      "-noenc", "-keyout", key, "-subj", "/CN=stand-in")
    ca_key = controller.folder / "ca.key"
    ca_key.write_text(read_sealed(controller, ROOTS)["current"]["key"])
    leaf = openssl("x509", "-req", "-CA", controller.data / "ca.pem", "-CAkey",
                   ca_key, "-days", days, "-extfile", extensions, stdin=request)
    chain.write_bytes(leaf + (controller.data / "ca.pem").read_bytes())
    return chain, key


class Wire:
    """One TLS connection that carries frames."""

    def __init__(self, tls):
        self.tls = tls
        self.input = tls.makefile("rb")

    @classmethod
    def dial(cls, port, credentials=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        if credentials:
            context.load_cert_chain(*credentials)
        return cls(context.wrap_socket(socket.create_connection(("127.0.0.1", port), DEADLINE_S)))

    @classmethod
    def answer(cls, listener, credentials):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*credentials)
        listener.settimeout(DEADLINE_S)
        connection, _ = listener.accept()
        connection.settimeout(DEADLINE_S)
        return cls(context.wrap_socket(connection, server_side=True))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.input.close()
        self.tls.close()

    def send_frame(self, frame_type, payload, announce=None):
        self.tls.sendall(struct.pack(">IB", announce or len(payload), frame_type) + payload)

    def send(self, message_type, **fields):
        self.send_frame(MESSAGE, json.dumps({"type": message_type, **fields}).encode())

    def receive_frame(self):
        """(type, payload), or None once the other end has closed."""
        header = self.input.read(5)
        if not header:
            return None
        length, frame_type = struct.unpack(">IB", header)
        return frame_type, self.input.read(length)

    def expect(self, *message_types):
        """The next message, which must be of one of these types. Pulses are passed over."""
        while (frame := self.receive_frame()) and frame[0] != MESSAGE:
            pass
        assert frame, f"closed before any of {message_types}"
        message = json.loads(frame[1])
        assert message["type"] in message_types, message
        return message


def greet(controller, agent, port=None, **hello):
    """A connection that the controller has admitted in the place of this stopped agent."""
    wire = Wire.dial(port or controller.agent_port, agent_credentials(agent))
    wire.send("hello", protocol=1, **hello)
    wire.expect("welcome")
    wire.expect("configure")
    return wire


class Relay:
    """Forwards connections to a loopback port, until told to discard."""

    def __init__(self, port):
        self.port = port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.partners = {}
        self.discarding = set()
        self.closed = set()  # The sockets whose far end has closed.
        self.refusing = False  # New connections are closed, and the open ones go on.
        self.running = True
        self.thread = threading.Thread(target=self.serve)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.running = False
        self.thread.join()
        for each in [self.listener, *self.partners]:
            each.close()

    def discard(self):
        """From now on, drop what the open connections carry and close neither side of them."""
        self.discarding = {end for end, partner in list(self.partners.items())
                           if not {end, partner} & self.closed}

    def serve(self):
        while self.running:
            watched = [self.listener, *(self.partners.keys() - self.closed)]
            for ready in select.select(watched, [], [], 0.05)[0]:
                if ready is self.listener and self.refusing:
                    self.listener.accept()[0].close()
                elif ready is self.listener:
                    near = self.listener.accept()[0]
                    far = socket.create_connection(("127.0.0.1", self.port))
                    self.partners.update({near: far, far: near})
                else:
                    self.forward(ready)

    def forward(self, source):
        data = b""
        try:
            data = source.recv(65536)
            if source not in self.discarding and data:
                self.partners[source].sendall(data)
            elif source not in self.discarding:
                self.partners[source].shutdown(socket.SHUT_WR)
        except OSError:
            pass  # One side has gone, and the other will notice.
        if not data:
            self.closed.add(source)
