"""How often Python hunts for cycles. Nearly everything here is freed by its reference count."""

import gc

# Imports make a few hundred thousand objects and no garbage. Searching them is a tenth of a short command.
_OBJECTS_BEFORE_THE_FIRST = 400_000
# At Python's own 700, hunting is a tenth of a worker's work. Workers are forks, and inherit this.
_OBJECTS_BETWEEN = 50_000


def collect_rarely() -> None:
    def after_the_first(*_: object) -> None:
        gc.set_threshold(_OBJECTS_BETWEEN)
        gc.callbacks.remove(after_the_first)

    gc.set_threshold(_OBJECTS_BEFORE_THE_FIRST)
    gc.callbacks.append(after_the_first)
