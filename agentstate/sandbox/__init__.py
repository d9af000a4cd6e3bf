"""Commands that an agent runs in its client's sandbox, where the home cannot be written.

`inside` leaves the command in the session's `drop_box`. A hook sees that, and by `summoning` starts
the `courier`, which carries out each of the `requests` that `crossing` permits.
"""
