"""The two kernels that share a call among threads. See `shared_state.py` for the protocol."""

import functools

from jlayer_py.compiler import ir
from jlayer_py.compiler.ir import FUEL, Expr, Operand, load, op, select
from jlayer_py.compiler.runtime import shared_state as at
from jlayer_py.compiler.runtime.protocol import FAILED, POLL, RAISE, WAKE

#: A chunk takes at least this long, so that claiming it costs little.
_CHUNK_NS = 8_000
_POLL_NS = 5_000_000
#: Waiting for a worker that has lost its core costs time. Once that outweighs what sharing has lately saved,
#: brief jobs run alone for this many times as long.
_REST, _MOST_SAVED_NS = 16, 10_000_000

_NOW = op("clock")
_min, _max = functools.partial(op, "min"), functools.partial(op, "max")


class _Writer(ir.Builder):
    """Indexing it reads and writes the pool's state."""

    state: ir.Var

    def __getitem__(self, index: Operand) -> Expr:
        return load(self.state, index)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        self.store(self.state, index, value)

    def words(self, hint: str, address: Expr) -> ir.Var:
        return self.variable(hint, ir.convert(address, ir.WORDS))

    def atomic(self, name: str, index: Operand, value: Operand) -> Expr:
        return self.variable("held", op(name, self.state, index, value))

    def run(self, entry: Expr, frame: Expr, team: Expr, fuel: ir.Var) -> None:
        self.assign(fuel, op("call", entry, frame, ir.NOTES, team, fuel, gives=ir.INT))

    def range_of(self, worker: Expr) -> Expr:
        return ir.address(self.state) + _line(worker) * 8


def _line(worker: Expr) -> Expr:
    return worker * at.WORKER_WORDS + at.WORKERS


class _Leader(_Writer):
    """Runs a kernel over `count` units, in chunks of a given size or else up to `pieces` for each thread.

    Those are then a multiple of `grain` long.
    """

    def __init__(self) -> None:
        super().__init__()
        self.pace = pace = self.words("pace", load(ir.FRAME, 1))
        names = enumerate(("inputs", "count", "work", "most", "chunk", "pieces", "grain"), 2)
        self.inputs, self.count, work, most, self.chunk, pieces, self.grain = (
            self.variable(name, load(ir.FRAME, slot)) for slot, name in names
        )
        self.state, self.start = self.words("state", load(pace, at.STATE)), self.variable("start", _NOW)
        worth, rate = self.variable("worth", self[at.WORTH]), self.variable("rate", load(pace, at.RATE))
        expected = self.variable("expected", select(rate.ne(0), work * rate // 1000, work))
        brief = self.variable("brief", expected < worth * at.WORTH_WAKING)
        self.size = size = self.variable("size", _min(most, _min(self.count, self[at.MOST_THREADS])))
        with self.if_(rate.ne(0)):
            self.assign(size, _max(_min(size, expected * 2 // _max(worth, 1)), 1))
            self.assign(pieces, _min(pieces, expected // (size * _CHUNK_NS) + 1))
        self.busy = self.name("busy")
        resting = brief & (self.start < self[at.NEXT_SHARE])
        with self.if_(ir.any_in_turn(size < 2, resting, op("swap", self.state, at.TAKEN, 1).ne(0))) as shared:
            self.alone()
        with self.into(shared):
            self.post(pieces)
            interrupted = self.wake(brief)
            self.take_part(interrupted)
            self.wait(interrupted)
        with self.if_(FUEL >= 0):
            self.store(pace, at.RATE, self.busy * 1000 // work + 1)
            # Work of half the worth is still timed, so that one quick call does not end the sharing for good.
            self.store(pace, at.THRESHOLD, _max(worth * 500 // load(pace, at.RATE), 2))
        self.add(ir.Return(FUEL))

    def fill_range(self, words: Expr, line: Expr, first: Operand, stop: Expr, chunk: Expr) -> None:
        for word, value in {at.NEXT: first, at.STOP: stop, at.CHUNK: chunk}.items():
            self.store(words, line + word, value)

    def alone(self) -> None:
        words = self.variable("words", op("stack", 3, gives=ir.WORDS))
        self.fill_range(words, ir.expr(0), 0, self.count, select(self.chunk.ne(0), self.chunk, self.count))
        self.run(load(self.pace, at.KERNEL), self.inputs, ir.address(words), FUEL)
        self.assign(self.busy, _NOW - self.start)

    def post(self, pieces: Expr) -> None:
        count, chunk, size = self.count, self.chunk, self.size
        with self.if_(chunk.eq(0)):
            self.assign(chunk, (count - 1) // (size * pieces) + 1)
            self.assign(chunk, chunk + select(chunk > 512, -chunk % 64, 0))
            self.assign(chunk, chunk + -chunk % self.grain)
        chunks = self.variable("chunks", (count - 1) // chunk + 1)
        with self.for_(worker := self.name("worker"), 0, size, hint=ir.Hint.SCALAR):
            stop = _min((worker + 1) * chunks // size * chunk, count)
            self.fill_range(self.state, _line(worker), worker * chunks // size * chunk, stop, chunk)
        self[at.ENTRY], self[at.FRAME], self[at.THREADS] = load(self.pace, at.KERNEL), self.inputs, size
        self[at.LIMIT], self[at.BUSY] = count, 0
        self.atomic("fetch_add", at.JOB, 1)

    def wake(self, brief: Expr) -> ir.Var:
        """Wake the workers if that pays. The variable says whether Ctrl-C came meanwhile."""
        asleep, interrupted = self.variable("asleep", False), self.variable("interrupted", False)
        with self.for_(worker := self.name("worker"), 1, self.size, hint=ir.Hint.SCALAR):
            self.assign(asleep, asleep | self[_line(worker) + at.AWAKE].eq(0))
        frequent = (self.start - self[at.LAST_END] < at.STREAM_GAP_NS) & (self.start > self[at.NEXT_WAKE])
        with self.if_(asleep & (frequent | ~brief)):
            self[at.NEXT_WAKE] = self.start + at.WAKE_INTERVAL_NS
            self.assign(interrupted, op("ask", WAKE) < 0)
            self.assign(self.start, _NOW)
        return interrupted

    def take_part(self, interrupted: ir.Var) -> None:
        """Going in order, the leader sees to it that every unit before a failure is run."""
        worker = self.name("worker")
        with self.labelled("failed") as failed, self.for_(worker, 0, select(interrupted, 0, self.size)):
            self.run(load(self.pace, at.KERNEL), self.inputs, self.range_of(worker), FUEL)
            with self.if_(FUEL < 0):
                self.assign(interrupted, op("ask", FAILED) < 0)
                self.add(ir.Leave(failed))
        self.atomic("fetch_add", at.JOB, 1)

    def wait(self, interrupted: ir.Var) -> None:
        """The workers use memory that the caller is about to free, so not even Ctrl-C may cut this short."""
        polled = self.variable("polled", _NOW)
        own = self.variable("own", polled - self.start)
        with self.while_(op("fetch_add", self.state, at.INSIDE, 0).ne(0)):
            with self.if_(interrupted) as otherwise:
                self[at.LIMIT] = -1
            with self.into(otherwise), self.if_(_NOW > polled + _POLL_NS):
                self.assign(interrupted, op("ask", POLL) < 0)
                self.assign(polled, _NOW)
            self.evaluate(op("give_way"))
        self[at.LAST_END] = end = self.variable("end", _NOW)
        self.assign(self.busy, own + self[at.BUSY])
        gain = _min(self.busy, self.size * own) - (end - self.start)
        saved = self.variable("saved", _min(self[at.SAVED] + gain, _MOST_SAVED_NS))
        self[at.SAVED] = _max(saved, 0)
        with self.if_(saved < 0):
            self[at.NEXT_SHARE] = end + _min(-saved, _MOST_SAVED_NS) * _REST
        with self.if_(interrupted) as otherwise:
            self.assign(FUEL, -1)
        with self.into(otherwise), self.if_(self[at.LIMIT] < self.count):
            self.assign(FUEL, op("ask", RAISE))
        self.atomic("swap", at.TAKEN, 0)


class _Worker(_Writer):
    """Helps with each job that is posted, until there has been none for a while. `team` is its number."""

    def __init__(self) -> None:
        super().__init__()
        self.state, awake = self.words("state", load(ir.FRAME, 1)), _line(ir.TEAM) + at.AWAKE
        seen, until = self.variable("seen", 0), self.variable("until", _NOW + at.LINGER_NS)
        with self.while_(op("swap", self.state, awake, 1).eq(0)):
            with self.while_(waiting := self.variable("waiting", True)):
                self.evaluate(op("give_way"))
                job, start = self.variable("job", self[at.JOB]), self.variable("start", _NOW)
                with self.if_(job.ne(seen) & (job & 1).ne(0)):
                    self.assign(seen, job)
                    self.atomic("fetch_add", at.INSIDE, 1)
                    with self.if_(self.atomic("fetch_add", at.JOB, 0).eq(job) & (ir.TEAM < self[at.THREADS])):
                        self.take_part()
                        self.atomic("fetch_add", at.BUSY, _NOW - start)
                        self.assign(until, _NOW + at.LINGER_NS)
                    self.atomic("fetch_add", at.INSIDE, -1)
                self.assign(waiting, start < until)
            self.atomic("swap", awake, 0)
            # A leader that has just seen this thread awake will not wake it.
            latest = self.atomic("fetch_add", at.JOB, 0)
            with self.if_(latest.eq(seen) | (latest & 1).eq(0)):
                self.add(ir.Return(ir.expr(0)))
        self.add(ir.Return(ir.expr(0)))

    def take_part(self) -> None:
        size, left, turn = (
            self.variable("size", self[at.THREADS]),
            self.variable("left", FUEL),
            self.name("turn"),
        )
        with self.labelled("failed") as failed, self.for_(turn, ir.TEAM, ir.TEAM + size):
            self.run(self[at.ENTRY], self[at.FRAME], self.range_of(turn % size), left)
            with self.if_(left < 0):
                self.evaluate(op("ask", FAILED))
                self.add(ir.Leave(failed))


def leader() -> ir.Body:
    return ir.frozen(_Leader().body)


def worker() -> ir.Body:
    return ir.frozen(_Worker().body)
