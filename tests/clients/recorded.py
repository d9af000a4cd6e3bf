"""Payloads recorded from the real clients, moved into a sandbox."""

import json
from pathlib import Path

from agentstate import clients
from agentstate.base.record import freeze
from tests.support import PAYLOADS


def payloads(box, client):
    if client == "claude":
        files = sorted(PAYLOADS.glob("[A-Z]*.json"))
        found = {file.stem: json.loads(file.read_text()) for file in files}
        text = json.dumps({**found, "SessionStart": found["SessionStart.startup"]})
    else:
        text = (Path(__file__).with_name("payloads") / f"{client}.json").read_text()
    return json.loads(text.replace("/home/user", str(box.home)))


class Recorded:
    """Plays one client's part."""

    def __init__(self, box, client):
        self.box, self.client, self.payloads = box, client, payloads(box, client)
        first = self.payloads["SessionStart"]
        named = first if "transcript_path" in first else self.payloads["Stop"]
        self.session_id, self.transcript = first["session_id"], Path(named["transcript_path"])

    def payload(self, name, **changes):
        session = {"session_id": self.session_id, "transcript_path": str(self.transcript)}
        return {**self.payloads[name], **session, **changes}

    def parse(self, name, **changes):
        return clients.load(self.client).parse(freeze(self.payload(name, **changes)), {}, "/")

    def hook(self, name, **changes):
        return self.box.hook(self.payload(name, **changes), client=self.client)

    def log(self, *entries, to=None):
        path = to or self.transcript
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.writelines(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries)
