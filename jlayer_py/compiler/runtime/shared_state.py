"""The integers that threads read and write to share a call: their places in three arrays, and their limits.

The thread that calls a kernel is the leader. It cuts the units into one range for each thread, posts that
job in the pool's state, and claims chunks of each range in turn. A worker that sees the job starts on its own
range, whose data its cache may still hold, and then goes through the others. The leader never waits for a
worker to arrive.
"""

# The pool's state. Words that different threads write lie a cache line apart.
#: `JOB` is odd while a job is open. `LIMIT` is the turn of its earliest unit that has failed.
JOB, ENTRY, FRAME, THREADS, LIMIT = range(5)
#: How many workers are at work on the job, and the nanoseconds that they have spent.
INSIDE, BUSY = 8, 9
#: Whether a leader holds the pool, when the last job ended, and the earliest times to share or wake again.
TAKEN, LAST_END, NEXT_SHARE, NEXT_WAKE = range(16, 20)
#: The most threads to use, the least nanoseconds of work that two should share, and those saved of late.
MOST_THREADS, WORTH, SAVED = range(20, 23)
#: From `WORKERS` on, each thread has a cache line for its range, then one that says whether it is awake.
WORKERS, WORKER_WORDS, AWAKE = 24, 16, 8
MOST_WORKERS = 256

#: A range, whose address a kernel gets as `team`: its next unit, the size of a chunk, and its end.
NEXT, CHUNK, STOP = range(3)

# A kernel's pace: what earlier calls have shown of its speed.
#: The least work (units plus links) that is worth the leader's attention, and the picoseconds for each, or 0.
THRESHOLD, RATE = 0, 1
#: The entry points of the leader and of the kernel, the id of the pool, and the address of its state.
LEADER, KERNEL, POOL, STATE = range(2, 6)

#: How long a worker spins for another job before it sleeps. It outlasts a step of Python between two calls.
LINGER_NS = 1_000_000
#: Waking a worker takes tens of microseconds. A job pays for that if it is this many times worth sharing.
WORTH_WAKING = 8
#: Briefer jobs wake workers if they follow each other this closely, and at most this often.
STREAM_GAP_NS, WAKE_INTERVAL_NS = 150_000, 1_000_000
