"""Starting a hook or a command as a fork of a process that has already imported agentstate.

It is still a process of its own that can be killed at any point, at a fifth of the cost.
"""

import marshal
import os
import signal
import socket
import subprocess

SERVER = """
import _socket, marshal, os, sys
def serve_forks(main):
    channel = _socket.socket(fileno=0)
    while True:
        data, extra, _, _ = channel.recvmsg(1 << 16, 256)
        if not data:
            os._exit(0)
        request = marshal.loads(data)
        if isinstance(request, int):
            answer = os.waitstatus_to_exitcode(os.waitpid(request, 0)[1])
        else:
            streams = list(memoryview(extra[0][2]).cast("i"))
            if not (answer := os.fork()):
                channel.detach()
                for number, stream in enumerate(streams):
                    os.dup2(stream, number)
                    os.close(stream)
                sys.argv[1:] = request
                return main()
            for stream in streams:
                os.close(stream)
        channel.send(marshal.dumps(answer))
"""


class Forker:
    """For one thread. `argv` must run `SERVER` and then call `serve_forks`."""

    def __init__(self, argv, **options):
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            # Python decides at its start whether stdout can seek, and a fork's cannot.
            self._server = subprocess.Popen(argv, stdin=theirs, stdout=subprocess.PIPE, **options)

    def close(self):
        self._channel.close()
        self._server.communicate()

    def ask(self, request, streams=()):
        socket.send_fds(self._channel, [marshal.dumps(request)], streams)
        return marshal.loads(self._channel.recv(64))

    def start(self, arguments, stdin=b"", stdout=subprocess.PIPE):
        source, errors = os.memfd_create("stdin"), os.memfd_create("stderr")
        os.pwrite(source, stdin, 0)
        reader, writer = os.pipe()
        output = writer if stdout == subprocess.PIPE else stdout
        pid = self.ask(list(arguments), (source, output, errors))
        os.close(source)
        os.close(writer)
        return Fork(self, pid, reader, errors)


class Fork:
    """The part of `Popen` that the soak uses. It is reaped only on request, so its id stays its."""

    def __init__(self, forker, pid, stdout, stderr):
        self._forker, self.pid, self.stdout, self._stderr = forker, pid, stdout, stderr

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)

    def communicate(self):
        with open(self.stdout, "rb") as stdout, open(self._stderr, "rb") as stderr:
            output = stdout.read()
            self.returncode = self._forker.ask(self.pid)
            stderr.seek(0)
            return output, stderr.read()
