"""Each feature, through the command line."""

import re
from pathlib import Path

from benchmarks.engine import KEEP, PIPELINE, pipeline
from benchmarks.shapes.inputs import many_pipelines
from benchmarks.shapes.trial import Case, Trial, require
from benchmarks.workloads import orders

_SPLIT = """\
  split:
    type: XpathSplitter
    xpath: /orders/order
    attributes: {id: /order/@id, country: /order/customer/country, customer: /order/customer/name}
"""
_SHAKY = """\
from pathlib import Path
from paperway import PassingFault, stage

@stage
def shaky(document):
    if not (seen := Path("seen", document.attributes["id"])).exists():
        seen.touch()
        raise PassingFault("not the first time")
    return document
"""


def _orders(trial: Trial) -> Path:
    return trial.file("orders.xml", "<orders>", orders.each(f"N{trial.size}", trial.size), "</orders>")


def _through(trial: Trial, *stages: str, head: str = "", tickets_each: int = 1) -> None:
    trial.deploy({name: head + text for name, text in pipeline(_SPLIT, *stages, KEEP).items()})
    file = _orders(trial)
    with trial.timed():
        trial.process(file, done=tickets_each * trial.size + 1)


def _each_order_is_kept(trial: Trial, *stages: str, head: str = "", tickets_each: int = 1) -> None:
    _through(trial, *stages, head=head, tickets_each=tickets_each)
    require(len(set(trial.stored())), trial.size)


def _gather(trial: Trial) -> None:
    _through(trial, "  join: {type: Gather}\n")
    numbers = re.findall(rb'<order id="N\d+-(\d+)"', max(trial.stored(), key=len))
    require(list(map(int, numbers)), list(range(trial.size)))


def _router(trial: Trial) -> None:
    routes = ", ".join(f"{it}: country == '{it}'" for it in orders.COUNTRIES)
    ends = (f"  {it}: {{type: 'Null', nextStage: keep}}\n" for it in orders.COUNTRIES)
    choose = f"  choose: {{type: Router, routes: {{{routes}}}, nextStage: null}}\n"
    _each_order_is_kept(trial, choose, *ends, tickets_each=2)


def _call(trial: Trial) -> None:
    trial.write_project(many_pipelines(1))
    _each_order_is_kept(trial, "  call: {type: CallStage, callStage: p0}\n")


def _deduplicate(trial: Trial) -> None:
    _through(trial, "  once: {type: Deduplicate, key: '{{ id[:-1] }}'}\n")
    require(len(list(trial.stored())), -(-trial.size // 10))


def _retries(trial: Trial) -> None:
    trial.write_project({"plugins/shaky.py": _SHAKY, "seen/.keep": ""})
    _each_order_is_kept(trial, "  send: {type: shaky}\n")


def _fail(trial: Trial) -> None:
    trial.deploy(pipeline(_SPLIT, "  check: {type: Fail, message: 'order {{ id }} is wrong'}\n", KEEP))
    trial.process(_orders(trial), failed=trial.size)


def _replay(trial: Trial) -> None:
    _fail(trial)
    trial.deploy(pipeline(_SPLIT, "  check: {type: 'Null'}\n", KEEP))
    with trial.timed():
        trial.expect("replay", "--state", "failed", "--yes", replayed=trial.size, done=trial.size + 1)


def _cancel(trial: Trial) -> None:
    trial.deploy(pipeline(KEEP))
    files = [trial.file(f"{at}.xml", it) for at, it in enumerate(orders.each("C", trial.size))]
    trial.command("pause", PIPELINE)
    trial.expect("process", "-p", PIPELINE, "-f", files[0].parent, "--no-wait", queued=trial.size)
    with trial.timed():
        trial.expect("cancel", "--pipeline", PIPELINE, "--yes", cancelled=trial.size)


def _erase(trial: Trial) -> None:
    """Every other document goes, so the rest must be copied out of the packs that they share."""
    trial.deploy(pipeline("  half: {type: Enrich, attributes: {half: '{{ file_name[0] }}'}}\n", KEEP))
    files = [trial.file(f"{at}/{at % 2}.xml", it) for at, it in enumerate(orders.each("E", 2 * trial.size))]
    trial.process(files[0].parents[1], done=len(files))
    with trial.timed():
        trial.expect("erase", "--attr", "half=1", "--yes", erased=trial.size, finished=True)
    trial.require_stored(it.read_bytes() for it in files[::2])


def _search(trial: Trial) -> None:
    trial.deploy(pipeline(_SPLIT, KEEP))
    trial.process(file := _orders(trial), done=trial.size + 1)
    german = file.read_text().count("<country>DE<")
    with trial.timed():
        listed = trial.command("journal", "-L", "--attr", "country=DE", "--json")
    require(listed.count(f'"N{trial.size}-'), german)


def _project_command(trial: Trial, name: str) -> None:
    trial.write_project(many_pipelines(trial.size))
    with trial.timed():
        trial.command(name)
    require(len(trial.command("pipeline", "-Q").split()), trial.size + 1)


def _browse(trial: Trial, expected: dict[str, str]) -> None:
    """Each page, with some text that it must have. The first visit, which loads code, is not timed."""
    with trial.console() as fetch:
        for path in expected:
            fetch(path)
        with trial.timed():
            pages = {path: fetch(path) for path in expected}
    require([path for path, text in expected.items() if text not in pages[path]], [])


def _browse_failures(trial: Trial) -> None:
    _fail(trial)
    pages = (
        "/failures",
        "/tickets?state=failed",
        f"/tickets?q=N{trial.size}-0000001",
        f"/tickets/{trial.roots[0]}",
    )
    _browse(trial, dict.fromkeys(pages, "is wrong") | {"/": PIPELINE, f"/pipelines/{PIPELINE}": "check"})


def _browse_pipelines(trial: Trial) -> None:
    trial.deploy(many_pipelines(trial.size))
    last = f"p{trial.size - 1}"
    _browse(trial, {"/": last, f"/pipelines/{last}": "invoice", "/v1/status": last, "/metrics": "paperway"})


CASES = [
    Case("Split: {} orders", 4000, _each_order_is_kept),
    Case("Gather: {} parts", 3000, _gather),
    Case("Router: {} orders", 2000, _router),
    Case("CallStage: {} orders", 2000, _call),
    Case("orderBy, 12 keys: {} orders", 2000, lambda it: _each_order_is_kept(it, head="orderBy: country\n")),
    Case(
        "orderBy, many keys: {} orders", 2000, lambda it: _each_order_is_kept(it, head="orderBy: customer\n")
    ),
    Case("Deduplicate: {} orders", 2000, _deduplicate),
    Case("Retries: {} orders", 1000, _retries),
    Case("Bulk replay: {} tickets", 2000, _replay),
    Case("Cancel: {} documents", 2000, _cancel),
    Case("Erase: {} documents", 500, _erase),
    Case("Search: {} tickets", 3000, _search),
    Case("Console: {} failures", 2000, _browse_failures),
    Case("Console: {} pipelines", 50, _browse_pipelines, streams=False),
    Case("Deploy: {} pipelines", 100, lambda it: _project_command(it, "deploy"), streams=False),
    Case("Lint: {} pipelines", 100, lambda it: _project_command(it, "lint"), streams=False),
]
