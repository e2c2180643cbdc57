"""How time and memory grow when the input is ten times as large."""

import sys
from collections.abc import Iterator

from benchmarks import engine
from benchmarks.bench import Bench
from benchmarks.processes import CORES
from benchmarks.report import Row, at_most, figure, ratio
from benchmarks.run import Run
from benchmarks.shapes import features, inputs
from benchmarks.shapes.trial import Case, Trial

_WARM_UP = 2


def _runs(bench: Bench, case: Case, usual: int, embedded: bool) -> tuple[Run, Run]:
    # Embedded, each command starts its own workers.
    project, processes = engine.pipeline(engine.KEEP), 0 if embedded else CORES
    with engine.started(bench, project, embedded=embedded, processes=processes) as installation:
        trials = [Trial(bench, installation, size) for size in (_WARM_UP, usual, 10 * usual)]
        for trial in trials:
            case.job(trial)
    for trial in trials[1:]:
        used = f"{trial.run.seconds:.2f} s, {sum(trial.run.cpu.values()):.2f} s of CPU"
        print(f"  {case.title.format(figure(trial.size))} in {used}", file=sys.stderr, flush=True)
    return trials[1].run, trials[2].run


def _rows(bench: Bench, embedded: bool) -> Iterator[Row]:
    for case in (it for it in (*inputs.CASES, *features.CASES) if bench.wants(it.title)):
        size = bench.scaled(case.usual, _WARM_UP + 1)
        usual, large = zip(*(_runs(bench, case, size, embedded) for _ in range(bench.repeat)), strict=True)
        name, tenth = (case.title.format(figure(it)) + ", embedded" * embedded for it in (10 * size, size))
        bench.history += [(tenth, list(usual)), (name, list(large))]
        times = [it.seconds for it in large], [it.seconds for it in usual]
        yield ratio(f"{name}: time", "A tenth of it", *times, " s", at_most(11))
        memory = [it.figures["memory"] for it in large], [it.figures["memory"] for it in usual]
        goal = at_most(2 if case.streams else 10)
        yield ratio(f"{name}: peak memory of any process", "A tenth of it", *memory, " MB", goal)


def cluster(bench: Bench) -> Iterator[Row]:
    """Odd inputs and each feature, at ten times a usual size: growth of time and memory. Takes --only."""
    return _rows(bench, embedded=False)


def embedded(bench: Bench) -> Iterator[Row]:
    """The cases of `shapes`, embedded."""
    return _rows(bench, embedded=True)
