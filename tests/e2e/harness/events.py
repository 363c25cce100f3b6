"""Making events, and following their stream."""
import http.client
import json

from .waiting import DEADLINE_S


class Stream:
    def __init__(self, controller, query="", token=None, last_id=None):
        headers = {"Authorization": f"Bearer {token or controller.token}"}
        if last_id is not None:
            headers["Last-Event-ID"] = str(last_id)
        self.connection = http.client.HTTPConnection("127.0.0.1", controller.api_port, DEADLINE_S)
        self.connection.request("GET", f"/api/v1/events/stream?{query}", headers=headers)
        self.reply = self.connection.getresponse()

    def close(self):
        self.reply.close()
        self.connection.close()

    def message(self):
        """{field: value}; empty at the end of the stream."""
        fields = {}
        while line := self.reply.readline().decode().rstrip("\n"):
            name, value = line.split(": ", 1)
            fields[name] = value
        return fields

    def event(self):
        while "data" not in (message := self.message()):
            assert message, "the stream ended"
        event = json.loads(message["data"])
        assert "event" not in message and int(message["id"]) == event["seq"]
        return event


def add(controller, name):
    assert controller.api("POST", "/subclouds", {"name": name}).ok
    return controller.get("/events", order="desc", limit=1)["items"][0]
