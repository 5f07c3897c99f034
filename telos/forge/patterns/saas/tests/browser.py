"""Drives Chromium through its DevTools pipe. Run as a program, it saves the product's screenshots/."""

import atexit
import base64
import json
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path
from select import select

from support import DERIVED, ENTITIES, PRODUCT, SPEC, app, call, new_session, scratch

DESKTOP, PHONE = (1280, 800), (390, 844)
SUGGESTED = next(entity for entity in ENTITIES if entity["name"] == SPEC["eval"]["entity"])
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars"),
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
    *("--force-color-profile=srgb", "--remote-debugging-pipe"),
    # As root, Chromium does not start with its own sandbox.
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class Browser:
    def __init__(self):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        assert program, "these checks need `chromium` on PATH: install it"
        folder = scratch()
        self.log, self.events, self.unread, self.session, self.sent = Path(folder, "log"), [], b"", {}, 0
        # Chromium reads its commands on descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >"$0" 2>&1', self.log, program, *FLAGS]
        self.process = subprocess.Popen(
            [*command, f"--user-data-dir={folder}/profile"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        atexit.register(self.process.terminate)
        tab = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Log", "Runtime"):
            self.send(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            assert select([self.process.stdout], [], [], 60)[0], "the page did not answer, or did not load"
            data = os.read(self.process.stdout.fileno(), 1 << 20)
            assert data, f"Chromium ended: {self.log.read_text()}"
            self.unread += data
        message, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def send(self, method, **params):
        self.sent += 1
        self.process.stdin.write(
            json.dumps({"id": self.sent, "method": method, "params": params} | self.session).encode()
        )
        self.process.stdin.write(b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.sent:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def js(self, function, *arguments):
        expression = f"({function})(...{json.dumps(arguments)})"
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, f"{arguments!s:.200}: {reply['result'].get('description')}"
        return reply["result"].get("value")

    def load_by(self, method, **params):
        start = len(self.events)
        self.send(method, **params)
        while not any(event.get("method") == "Page.loadEventFired" for event in self.events[start:]):
            self.receive()

    def open(self, path):
        self.load_by("Page.navigate", url=f"http://127.0.0.1:{app()}{path}")

    def visit(self, path, size=DESKTOP, token=None):
        """Opens the page as a new visitor, or as the holder of a session."""
        self.events.clear()
        self.send("Network.clearBrowserCookies")
        if token:
            self.send("Network.setCookie", name="session", value=token, url=f"http://127.0.0.1:{app()}")
        width, height = size
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.open(path)

    def click(self, selector):
        """Clicks with the mouse, so that a hidden or covered control fails, and waits for the next page."""
        middle = """s => {
            const e = document.querySelector(s); e.scrollIntoView({block: "center", behavior: "instant"});
            const r = e.getBoundingClientRect(); return {x: r.x + r.width / 2, y: r.y + r.height / 2} }"""
        where = self.js(middle, selector) | {"button": "left", "clickCount": 1}
        self.send("Input.dispatchMouseEvent", type="mousePressed", **where)
        self.load_by("Input.dispatchMouseEvent", type="mouseReleased", **where)

    def submit(self, form, values):
        fill = """(form, values) => Object.entries(values).forEach(([name, value]) => {
            const e = document.querySelector(`${form} [name="${name}"]`);
            if (!e.labels.length) throw Error(`${name} has no label`);
            e[e.type == "checkbox" ? "checked" : "value"] = value })"""
        self.js(fill, form, values)
        self.click(f"{form} :is(button:not([type=button]), [type=submit])")

    def problems(self):
        """Uncaught exceptions, breaches of the content security policy, and files that did not load."""
        entries = [e["params"]["entry"] for e in self.events if e.get("method") == "Log.entryAdded"]
        errors = [e for e in entries if e["level"] == "error" and not e.get("url", "").endswith("/favicon.ico")]
        return errors + [e for e in self.events if e.get("method") == "Runtime.exceptionThrown"]

    def screenshot(self):
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])

    def pixels(self, png):
        """The picture, as the mean colours of 40 by 25 cells."""
        shrink = """async data => {
            const blob = new Blob([Uint8Array.from(atob(data), c => c.charCodeAt(0))]);
            const small = await createImageBitmap(blob, {resizeWidth: 40, resizeHeight: 25, resizeQuality: "medium"});
            const canvas = new OffscreenCanvas(40, 25).getContext("2d");
            canvas.drawImage(small, 0, 0);
            return [...canvas.getImageData(0, 0, 40, 25).data] }"""
        data = self.js(shrink, base64.b64encode(png).decode())
        return [tuple(data[n : n + 3]) for n in range(0, len(data), 4)]


browser = cache(Browser)


def screenshots():
    token, plain = new_session(), {"integer": 12, "boolean": False, "date": "2030-01-15", "note": "", "text": "Example"}
    for example in DERIVED["examples"][:6]:
        record = {
            field["name"]: plain.get(field["type"], field.get("choices", [""])[0]) for field in SUGGESTED["fields"]
        }
        record |= {SPEC["eval"]["reads"]: example["text"][:200], SPEC["eval"]["suggests"]: example["label"]}
        call("POST", f"/api/records/{SUGGESTED['name']}", record, token)
    views = {
        "home.png": ("/",),
        "phone.png": ("/", PHONE),
        "records.png": (f"/app/{SUGGESTED['name']}", DESKTOP, token),
    }
    for name, view in views.items():
        browser().visit(*view)
        yield name, browser().screenshot()


if __name__ == "__main__":
    (PRODUCT / "screenshots").mkdir(exist_ok=True)
    for name, png in screenshots():
        (PRODUCT / "screenshots" / name).write_bytes(png)
