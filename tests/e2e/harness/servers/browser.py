"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""
import base64
import json
import os
import select
import shutil
import subprocess

from ..waiting import DEADLINE_S, wait_for

FLAGS = [
    "--headless=new", "--remote-debugging-pipe", "--disable-gpu", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-dev-shm-usage", "--no-proxy-server", "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# The shell moves our pipes to the descriptors that Chromium expects.
LAUNCH = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'


class Browser:
    def __init__(self, folder):
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        assert chromium, "Chromium is not on PATH"
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        self.process = subprocess.Popen(
            ["sh", "-c", LAUNCH, "sh", chromium, *FLAGS, *as_root, f"--user-data-dir={folder}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={**os.environ, "HOME": str(folder)})
        self.unread, self.calls, self.session = b"", 0, None
        self.problems = []  # Exceptions, and refusals by the content security policy.
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call(
            "Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        self.call("Runtime.enable")
        self.call("Log.enable")
        self.resize(1440, 900)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], DEADLINE_S)[0], "Chromium is silent"
            part = os.read(self.process.stdout.fileno(), 1 << 20)
            assert part, "Chromium has ended"
            self.unread += part
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params}
        if self.session:
            request["sessionId"] = self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.calls:
            source = message.get("params", {}).get("entry", {}).get("source")
            if message.get("method") == "Runtime.exceptionThrown" or source == "security":
                self.problems.append(message["params"])
        assert "error" not in message, message
        return message["result"]

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def resize(self, width, height, dark=False):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])

    def open(self, url):
        self.call("Page.navigate", url=url)

    def text(self, selector="body"):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText")

    def wait_text(self, text, selector="body"):
        def shown():
            assert text in self.text(selector)
            return True
        wait_for(shown, f"the page shows {text!r}")

    def click(self, label, within="body"):
        """Press the link or button whose text starts with `label`, once there is one."""
        found = (f"[...document.querySelectorAll('{within} a, {within} button')]"
                 f".find(each => each.innerText.trim().startsWith({json.dumps(label)}))")
        wait_for(lambda: self.evaluate(f"(it => Boolean(it) && (it.click(), true))({found})"),
                 f"something to click named {label!r}")

    def type_and_enter(self, name, text):
        field = f"document.querySelector('[name={name}]')"
        wait_for(lambda: self.evaluate(f"(it => it && (it.select(), it.focus(), true))({field})"))
        self.call("Input.insertText", text=text)
        self.call("Input.dispatchKeyEvent", type="keyDown", key="Enter", text="\r",
                  windowsVirtualKeyCode=13)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def close(self):
        self.process.stdin.close()  # It leaves when its pipe closes.
        try:
            self.process.wait(DEADLINE_S)
        finally:
            self.process.kill()
            self.process.stdout.close()
