"""The words through which threads share a call: the places in each array, and the times that steer them.

The caller of a kernel leads. It cuts the units into one range for each thread, posts that job on the board,
and claims chunks of each range in turn. A helper that sees the job starts on its own range, whose data its
cache may still hold, and then goes through the others. The leader never waits for a helper to arrive.
"""

# The board. Words that different threads write lie a cache line apart.
#: `JOB` is odd while a job is open. `LIMIT` is the turn of its earliest unit that has failed.
JOB, ENTRY, FRAME, THREADS, LIMIT = range(5)
#: How many helpers are at work on the job, and the nanoseconds that they have spent.
INSIDE, BUSY = 8, 9
#: Whether a leader holds the board, when the last job ended, and the earliest times to share or wake again.
TAKEN, LAST_END, NEXT_SHARE, NEXT_WAKE = range(16, 20)
#: The most threads to use, the least nanoseconds of work that two should share, and those saved of late.
MOST_THREADS, WORTH, SAVED = range(20, 23)
#: From `SEATS` on, each thread has a line for its team words, then one that says whether it is awake.
SEATS, SEAT_WORDS, AWAKE = 24, 16, 8
MOST_SEATS = 256

#: A thread's team words: the next unit of a range, the size of a chunk, the range's end, and the address of
#: the addresses of the snapshots.
NEXT, CHUNK, STOP, SNAPSHOTS = range(4)

# A kernel's pace.
#: The least work (units plus links) that is worth the leader's attention, and the picoseconds for each, or 0.
THRESHOLD, RATE = 0, 1
#: The entry points of the leader and of the kernel, the id of the crew, and the address of the board.
LEADER, KERNEL, CREW, BOARD = range(2, 6)

#: How long a helper spins for another job before it sleeps. It outlasts a step of Python between two calls.
LINGER_NS = 1_000_000
#: Waking a helper takes tens of microseconds. A job pays for that if it is this many times worth sharing.
WORTH_WAKING = 8
#: Briefer jobs wake helpers if they follow each other this closely, and at most this often.
STREAM_GAP_NS, WAKE_INTERVAL_NS = 150_000, 1_000_000
