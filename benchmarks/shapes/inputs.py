"""Inputs that are unlike the orders job's."""

import csv
import io
import shutil
from functools import partial
from pathlib import Path

from lxml import etree

from benchmarks.baselines import lxml_loop
from benchmarks.engine import KEEP, Project, pipeline
from benchmarks.shapes.trial import Case, Trial, require
from benchmarks.workloads import orders

PUBLIC = Path(__file__).resolve().parents[3] / "shared" / "data"

_ROWS = "  convert: {type: FlatToXml}\n  split: {type: XpathSplitter, xpath: /rows/row}\n"
_WIDE_ROWS, _DEEP_PARTS = 500, 500


def _tiny_files(trial: Trial) -> None:
    trial.deploy(orders.project(first=""))
    files = [trial.file(f"{at}.xml", it) for at, it in enumerate(orders.each("T", trial.size))]
    with trial.timed():
        trial.process(files[0].parent, done=trial.size)
    trial.require_stored(lxml_loop.invoice_of(it.read_bytes())[1] for it in files)


def _wide_rows(trial: Trial) -> None:
    trial.deploy(pipeline(_ROWS, KEEP))
    rows = [[f"{row}, {at}" if at % 9 else "" for at in range(trial.size)] for row in range(_WIDE_ROWS)]
    csv.writer(text := io.StringIO()).writerows([[f"Field {at // 2}" for at in range(trial.size)], *rows])
    file = trial.file("wide.csv", text.getvalue())
    with trial.timed():
        trial.process(file, done=_WIDE_ROWS + 1)
    require(sorted([it.text or "" for it in etree.fromstring(row)] for row in trial.stored()), sorted(rows))


def _deep_xml(trial: Trial) -> None:
    stages = "  split: {type: XpathSplitter, xpath: //part}\n"
    stages += "  read: {type: XpathExtract, xpath: {id: //leaf, depth: count(//n)}}\n"
    trial.deploy(pipeline(stages, "  same: {type: Fail, ignored: id > 0 and depth > 0}\n", KEEP))
    down, up = '<n kind="level">' * (trial.size // 2), "</n>" * (trial.size // 2)
    parts = [f"<part>{down}<leaf>{at + 1}</leaf>{up}</part>" for at in range(_DEEP_PARTS)]
    file = trial.file("deep.xml", down, parts, up)
    with trial.timed():
        trial.process(file, done=_DEEP_PARTS + 1)
    require(sorted(it[it.index(b"<part>") :].decode() for it in trial.stored()), sorted(parts))


def many_pipelines(count: int) -> Project:
    """Each is the orders job, for one order, with a stylesheet of its own."""
    stages, sheet = orders.project(first="").values()
    return {
        f"pipelines/p{at}.{ending}": text
        for at in range(count)
        for ending, text in (("yaml", stages.replace("orders.xsl", f"p{at}.xsl")), ("xsl", sheet))
    }


def _pipelines(trial: Trial) -> None:
    calls = [f"  c{at}: {{type: CallStage, callStage: p{at}, nextStage: null}}\n" for at in range(trial.size)]
    routes = ", ".join(f"c{at}: 'true'" for at in range(trial.size))
    fan = f"  fan: {{type: Router, routes: {{{routes}}}, nextStage: null}}\n"
    trial.deploy({**many_pipelines(trial.size), **pipeline(fan, *calls)})
    files = [trial.file(f"{at}.xml", it) for at, it in enumerate(orders.each("P", 10))]
    with trial.timed():
        trial.process(*files, done=len(files) * (trial.size + 1))


def _public(trial: Trial, patterns: tuple[str, ...], stages: str) -> None:
    """Some are faulty on purpose, so all that is asked is that every copy of a file ends alike."""
    trial.deploy(pipeline(stages.replace("}\n", ", failOnError: false}\n"), KEEP))
    folder, found = trial.file(".keep").parent, [it for each in patterns for it in PUBLIC.glob(each)]
    for copy in range(trial.size):
        for at, file in enumerate(found):
            shutil.copyfile(file, folder / f"{copy}-{at}-{file.name}")
    with trial.timed():
        trial.process(folder, done=trial.size * len(found))
    results = list(trial.stored())
    require({results.count(it) % trial.size for it in set(results)}, {0})


_JSON = "  json: {type: XmlToJson}\n  back: {type: JsonToXml}\n"
_PUBLIC = {
    "XML invoices and statements": (10, ("oasis-ubl-examples/**/*.xml", "iso20022-camt/**/*.xml"), _JSON),
    "CSV": (3, ("csv*/**/*.csv",), "  convert: {type: FlatToXml}\n"),
    "workbooks": (3, ("**/*.xls", "**/*.xlsx"), "  convert: {type: XlsToXml}\n"),
    "HTML": (30, ("**/*.html",), "  tidy: {type: JTidy}\n  text: {type: HtmlToText}\n"),
}

CASES = [
    Case("Tiny files: {}", 2000, _tiny_files),
    Case("Wide rows: {} columns", 500, _wide_rows, streams=False),
    Case("Deep XML: {} levels", 200, _deep_xml, streams=False),
    Case("Many pipelines at work: {}", 50, _pipelines, streams=False),
    *(
        Case(f"Public {kind}: {{}} copies", usual, partial(_public, patterns=patterns, stages=stages))
        for kind, (usual, patterns, stages) in _PUBLIC.items()
        if PUBLIC.is_dir()
    ),
]
