"""Receiving the streams of all the processes of one traced command."""

import os
import selectors
from collections.abc import Callable
from pathlib import Path

from perfatlas.locality.tracers.stream import (
    ANNOUNCE_PIPE,
    PROCESS_ID,
    RECORD_BYTES,
    Decoder,
    Frame,
    GarbledStream,
    Kind,
    Process,
)
from perfatlas.locality.tracers.supervisor import Ending, Limits, Program, Supervisor, open_pipe
from perfatlas.workloads.ranks import is_launcher


class Receiver:
    """Is given the accesses as they arrive. This one drops them."""

    def accesses(self, process: Process, thread: int, records: memoryview) -> None:
        """`records` is packed as `tools/stream.h` says, and is overwritten after the call."""

    def thread_ended(self, process: Process, thread: int) -> None:
        pass

    def process_ended(self, process: Process) -> None:
        pass


class _Streams:
    def __init__(self, supervisor: Supervisor, session: Path, receiver: Receiver) -> None:
        self.supervisor, self.session, self.receiver = supervisor, session, receiver
        self.decoders: dict[Decoder, int] = {}
        """The open streams, each with its process's id."""
        self.replaced: dict[int, str] = {}
        """The processes that called exec and whose new program has not reported yet."""
        self.succeeded: set[Decoder] = set()
        """Open streams whose process has already announced its next program."""
        self.lost: list[str] = []

    def expecting(self) -> bool:
        waiting = self.replaced.keys() - {self.supervisor.process_id}
        return bool(self.decoders or waiting)

    def admit_process(self, announcements: int) -> None:
        (process_id,) = PROCESS_ID.unpack(os.read(announcements, PROCESS_ID.size))
        decoder, pipe = Decoder(), self.session / str(process_id)
        self.supervisor.selector.register(open_pipe(pipe), selectors.EVENT_READ, decoder)
        pipe.unlink()
        self.succeeded.update(older for older, its_id in self.decoders.items() if its_id == process_id)
        self.decoders[decoder] = process_id
        self.replaced.pop(process_id, None)

    def read(self, descriptor: int, decoder: Decoder) -> None:
        try:
            count = os.readv(descriptor, [decoder.space()])
            if not count:
                self._close(
                    descriptor, decoder, "" if decoder.is_whole else "was killed before it could report"
                )
            elif (frame := decoder.advance(count)) and decoder.process:
                self._deliver(decoder.process, frame)
        except BlockingIOError:
            pass
        except GarbledStream as error:
            self._close(descriptor, decoder, f"sent {error}, which is not part of a stream")

    def _deliver(self, process: Process, frame: Frame) -> None:
        if is_launcher(process.program):
            return
        if frame.kind is Kind.THREAD_END:
            self.receiver.thread_ended(process, frame.thread)
        elif frame.kind is Kind.ACCESSES and (
            count := self.supervisor.admit(len(frame.payload) // RECORD_BYTES)
        ):
            self.receiver.accesses(process, frame.thread, frame.payload[: count * RECORD_BYTES])

    def _close(self, descriptor: int, decoder: Decoder, trouble: str) -> None:
        self.supervisor.close_pipe(descriptor)
        process_id = self.decoders.pop(decoder)
        program = decoder.process.program if decoder.process else "a process"
        if trouble and not is_launcher(program):
            self.lost.append(f"{program} {trouble}")
        elif decoder.last_kind is Kind.EXEC and decoder not in self.succeeded:
            self.replaced[process_id] = program
        self.succeeded.discard(decoder)
        if decoder.process:
            self.receiver.process_ended(decoder.process)


def receive_streams(
    program: Program,
    session: Path,
    limits: Limits,
    receiver: Receiver | None = None,
    progress: Callable[[int], None] | None = None,
) -> Ending:
    """Run `program`, which starts a tool that reports to the folder `session`, until all its streams end."""
    os.mkfifo(session / ANNOUNCE_PIPE)
    # Open for writing too, so that it does not end each time that a process has announced itself.
    announcements = os.open(session / ANNOUNCE_PIPE, os.O_RDWR | os.O_NONBLOCK)
    supervisor = Supervisor(program, session, limits, progress)
    supervisor.selector.register(announcements, selectors.EVENT_READ)
    with supervisor:
        streams = _Streams(supervisor, session, receiver or Receiver())
        for key in supervisor.readable(streams.expecting):
            if key.fd == announcements:
                streams.admit_process(announcements)
            else:
                streams.read(key.fd, key.data)
        untraced = [
            f"{name} started a program that could not be traced" for name in streams.replaced.values()
        ]
        return supervisor.ending(streams.lost + untraced)
