"""State in a module of its own."""

COUNT = 0


def tick():
    global COUNT
    COUNT += 1
    return COUNT


def reset():
    global COUNT
    COUNT = 0
