"""The two kernels that share a call among threads. `board.py` has the protocol, `threads.py` their host."""

from typing import Any

from jlayer_py.compiler import board as at
from jlayer_py.compiler.native.calls import ask, call_kernel_on, clock, give_way
from jlayer_py.compiler.native.memory import address, cells, fetch_add, stack, swap
from jlayer_py.compiler.vocabulary import FAILED, POLL, RAISE, WAKE

#: A chunk takes at least this long, so that claiming it costs little.
_CHUNK_NS = 8_000
_POLL_NS = 5_000_000
#: Waiting for a helper that has lost its core costs time. Once that outweighs what sharing has lately saved,
#: brief jobs run alone for this many times as long.
_REST, _MOST_SAVED_NS = 16, 10_000_000


def lead(frame: Any, notes: int, team: int, fuel: int) -> int:
    """Run a kernel over `count` units, in chunks of a given size or else up to `pieces` for each thread."""
    pace, inputs, count, work = cells(frame[1], "int64", 0), frame[2], frame[3], frame[4]
    most, chunk, pieces = frame[5], frame[6], frame[7]
    board, start = cells(pace[at.BOARD], "int64", 0), clock()
    worth = board[at.WORTH]
    expected = work * pace[at.RATE] // 1000 if pace[at.RATE] else work
    brief = expected < at.WORTH_WAKING * worth
    size = min(most, min(count, board[at.MOST_THREADS]))
    if pace[at.RATE]:
        size = max(min(size, 2 * expected // max(worth, 1)), 1)
        pieces = min(pieces, expected // (size * _CHUNK_NS) + 1)
    busy = 0

    if size < 2 or (brief and start < board[at.NEXT_SHARE]) or swap(board, at.TAKEN, 1):
        words = stack(4, "int64", 0)
        words[at.NEXT], words[at.CHUNK], words[at.STOP] = 0, chunk if chunk else count, count
        words[at.SNAPSHOTS] = address(frame) + 64
        fuel = call_kernel_on(pace[at.KERNEL], inputs, notes, address(words), fuel)
        busy = clock() - start
    else:
        if not chunk:
            chunk = (count - 1) // (size * pieces) + 1
            chunk += -chunk % 64 if chunk > 512 else 0
        chunks = (count - 1) // chunk + 1
        for seat in range(size):
            line = at.SEATS + seat * at.SEAT_WORDS
            board[line + at.NEXT] = seat * chunks // size * chunk
            board[line + at.STOP] = min((seat + 1) * chunks // size * chunk, count)
            board[line + at.CHUNK], board[line + at.SNAPSHOTS] = chunk, address(frame) + 64
        board[at.ENTRY], board[at.FRAME], board[at.THREADS] = pace[at.KERNEL], inputs, size
        board[at.LIMIT], board[at.BUSY] = count, 0
        fetch_add(board, at.JOB, 1)

        asleep = 0
        for seat in range(1, size):
            asleep |= 1 - board[at.SEATS + seat * at.SEAT_WORDS + at.AWAKE]
        frequent = start - board[at.LAST_END] < at.STREAM_GAP_NS and start > board[at.NEXT_WAKE]
        interrupted = False
        if asleep and (frequent or not brief):
            board[at.NEXT_WAKE] = start + at.WAKE_INTERVAL_NS
            interrupted = ask(frame, notes, WAKE, (0,)) < 0
            start = clock()
        # Going in order, the leader sees to it that every unit before a failure is run.
        for seat in range(0 if interrupted else size):
            team = address(board) + 8 * (at.SEATS + seat * at.SEAT_WORDS)
            fuel = call_kernel_on(pace[at.KERNEL], inputs, notes, team, fuel)
            if fuel < 0:
                interrupted = ask(frame, notes, FAILED, (0,)) < 0
                break
        fetch_add(board, at.JOB, 1)

        # The helpers use memory that the caller is about to free, so not even Ctrl-C may cut this wait short.
        polled = clock()
        own = polled - start
        while fetch_add(board, at.INSIDE, 0):
            if interrupted:
                board[at.LIMIT] = -1
            elif clock() > polled + _POLL_NS:
                interrupted, polled = ask(frame, notes, POLL, (0,)) < 0, clock()
            give_way()
        board[at.LAST_END] = end = clock()
        busy = own + board[at.BUSY]
        saved = min(board[at.SAVED] + min(busy, size * own) - (end - start), _MOST_SAVED_NS)
        board[at.SAVED] = max(saved, 0)
        if saved < 0:
            board[at.NEXT_SHARE] = end + _REST * min(-saved, _MOST_SAVED_NS)
        if interrupted:
            fuel = -1
        elif board[at.LIMIT] < count:
            fuel = ask(frame, notes, RAISE, (0,))
        swap(board, at.TAKEN, 0)

    if fuel >= 0:
        pace[at.RATE] = 1000 * busy // work + 1
        # Work of half the worth is still timed, so that one quick call does not end the sharing for good.
        pace[at.THRESHOLD] = max(500 * worth // pace[at.RATE], 2)
    return fuel


def serve(frame: Any, notes: int, seat: int, fuel: int) -> int:
    """Help with each job that is posted, until there has been none for a while."""
    board, awake = cells(frame[1], "int64", 0), at.SEATS + seat * at.SEAT_WORDS + at.AWAKE
    seen, until = 0, clock() + at.LINGER_NS
    while not swap(board, awake, 1):
        waiting = True
        while waiting:
            give_way()
            job = board[at.JOB]
            if job == seen or job % 2 == 0:
                waiting = clock() < until
                continue
            seen, start = job, clock()
            fetch_add(board, at.INSIDE, 1)
            if fetch_add(board, at.JOB, 0) == job and seat < board[at.THREADS]:
                size, left = board[at.THREADS], fuel
                for turn in range(seat, seat + size):
                    team = address(board) + 8 * (at.SEATS + turn % size * at.SEAT_WORDS)
                    left = call_kernel_on(board[at.ENTRY], board[at.FRAME], notes, team, left)
                    if left < 0:
                        ask(frame, notes, FAILED, (0,))
                        break
                fetch_add(board, at.BUSY, clock() - start)
                until = clock() + at.LINGER_NS
            fetch_add(board, at.INSIDE, -1)
            waiting = start < until
        swap(board, awake, 0)
        # A leader that has just seen this thread awake will not wake it.
        job = fetch_add(board, at.JOB, 0)
        if job == seen or job % 2 == 0:
            break
    return 0
