"""Running a call: compiled where it can be, interpreted otherwise."""
