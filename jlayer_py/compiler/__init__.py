MISS = object()


class Plan: ...


def plan_method(*a):
    raise NotImplementedError


def plan_program(*a):
    raise NotImplementedError
