"""What the operator does while a client runs."""

from agentstate import State


def then(turn, message, **options):
    """A turn that comes just after the operator has published."""

    def publish(_):
        with State() as state:
            state.publish(message, **options)
        return turn

    return publish


def receipts(state, message):
    (entry,) = [entry for entry in state.entries() if entry.message == message]
    return [receipt.state for receipt in state.receipts(entry.id)]
