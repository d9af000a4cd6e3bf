"""Real homes whose messages the test carries, so that it chooses their order and their timing."""

import json
import os
import time
from collections import deque
from functools import cached_property

from agentstate.relay import clearance, intake, membership, outbox, records, status
from agentstate.settings import Settings
from agentstate.store.connection import Store
from tests.support.nats import Machine


class Node(Machine):
    @cached_property
    def settings(self):
        return Settings(None, self.env, os.getcwd())

    @cached_property
    def store(self):
        self.ready_database()
        return Store(self.settings.home)

    def join(self):
        membership.join(self.store, self.host)
        outbox.queue_everything(self.store, time.time())
        return self

    def agent(self, **options):
        return self.session(inline=True, **options)

    def send(self, limit=1 << 20):
        """Empty the outbox."""
        messages = []
        while not outbox.is_empty(self.store):
            batch = outbox.take(self.store, limit, time.time())
            messages += batch.messages
            outbox.mark_sent(self.store, batch)
        return messages

    def report(self):
        clearance.report(self.store, self.settings, time.time())

    def beat(self):
        record = outbox.heartbeat(self.store, time.time())
        return [(records.subject(record.name), records.encode(record))]

    def receive(self, messages, stored_at=None):
        """Returns what was wrong with the bad ones."""
        read_to = status.this_machine(self.store).read_to or 0
        stored_at = stored_at or max(time.time(), read_to + 1e-5)
        unread = deque(
            intake.Message(*each, stored_at + place * 1e-6) for place, each in enumerate(messages)
        )
        faults = []
        while unread:
            faults += intake.apply(self.store, self.settings, unread, time.time(), "read_to")
        return faults

    def states(self, entry):
        return {receipt.agent.key: receipt.state for receipt in self.state.receipts(entry.id)}

    def close(self):
        super().close()
        self.store.close()


class Wire:
    def __init__(self, root):
        self.root, self.nodes = root, []

    def node(self, host, *, join=True):
        self.nodes.append(node := Node(self.root / f"n{len(self.nodes)}", host))
        return node.join() if join else node

    def sync(self):
        """Carry everything to everyone, its sender included, until nobody has more to say."""
        carried = []
        while messages := [message for node in self.nodes for message in node.send()]:
            carried += messages
            assert len(carried) < 5000, "the machines are echoing each other"
            for node in self.nodes:
                assert node.receive(messages) == []
        return carried

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.close()


def altered(message, /, **changes):
    subject, payload = message
    return subject, json.dumps({**json.loads(payload), **changes}).encode()
