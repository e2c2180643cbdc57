import io
import json
import zipfile

import pytest

from paperway.core.document import XML, Document
from paperway.core.errors import DocumentError
from paperway.core.stage import Gathered
from paperway.stages.flow.gather import Gather
from tests.delivery.tickets import context_for


def join(parts, **options):
    """Each part is a document that arrived, or the state of one that did not."""
    parent = Document(b"whole", attributes={"file_name": "all.xml"})

    def gathered(index, part):
        if isinstance(part, str):
            error = "bad <total>\0\nin line 2" if part == "failed" else None
            return Gathered(100 + index, f"/{index}", part, False, "p.check", error, Document())
        document = part if isinstance(part, Document) else Document(part, XML, None, parent.attributes)
        return Gathered(100 + index, f"/{index}", "done", True, "p.join", None, document)

    lazily = (gathered(index, part) for index, part in enumerate(parts, 1))
    return Gather(**options).join(parent, lazily, context_for(parent))


def test_xml_parts_of_any_encoding_join_in_order_without_the_dropped():
    parts = [
        '<?xml version="1.0" encoding="iso-8859-1"?><o>Müller</o>'.encode("latin-1"),
        "done",
        '<o xmlns="urn:x">€</o>'.encode("utf-16"),
        b'<!DOCTYPE o [<!ENTITY e "entity">]><o>&e;</o>',
    ]
    result = join(parts, root="orders")
    assert result.xml.tag == "orders"
    assert [(it.tag, it.text) for it in result.xml] == [("o", "Müller"), ("{urn:x}o", "€"), ("o", "entity")]
    assert [result.attributes[name] for name in ("file_name", "parts_done", "parts_ended")] == [
        "all.xml",
        3,
        1,
    ]


def test_json_numbers_keep_their_digits():
    parts = [b'\xef\xbb\xbf{"total":\n 99.50}', b"123456789012345678901234567890.10", b"1e400"]
    assert (
        join(parts, format="json").body
        == b'[\n{"total":99.50},\n123456789012345678901234567890.10,\n1e400\n]\n'
    )


def test_each_part_ends_in_one_separator():
    parts = [b"a\r\n", b'<?xml version="1.0"?>\n<b/>', Document(b'{\n"c": 1.0}', "application/json")]
    assert join(parts, format="lines").body == b'a\n<b/>\n{"c":1.0}\n'


def test_a_part_in_json_lines_gives_all_of_its_lines():
    parts = [Document(b'{"a":1}\n{"a":2}\n', "application/x-ndjson"), b'{"a":3}']
    assert join(parts, format="lines").body == b'{"a":1}\n{"a":2}\n{"a":3}\n'


@pytest.mark.parametrize(("kind", "good", "bad"), [("xml", b"<a/>", b"</parts><x>"), ("json", b"1", b"1, 2")])
def test_a_malformed_part_is_named(kind, good, bad):
    with pytest.raises(DocumentError, match=r"part 2 \(ticket 102\)"):
        join([good, bad], format=kind)


def test_no_parts_give_an_empty_but_valid_document():
    assert len(join([]).xml) == 0
    assert json.loads(join([], format="json").body) == []
    assert join([], format="lines").body == b""
    assert zipfile.ZipFile(io.BytesIO(join([], format="zip").body)).namelist() == []


def test_zip_entries_are_safe_and_unique():
    names = ["../../x", "/etc/a.txt", "C:\\b", "a.xml", "A.xml", "a-2.xml", "..", "Prüfung\0.txt"]
    parts = [Document(name.encode(), attributes={"n": name}) for name in names]
    archive = zipfile.ZipFile(io.BytesIO(join(parts, format="zip", entry_name="{{ n }}").body))
    assert archive.namelist() == [
        *("x", "etc/a.txt", "C_/b", "a.xml", "A-2.xml", "a-2-2.xml", "part", "Prüfung_.txt")
    ]
    assert [archive.read(name).decode() for name in archive.namelist()] == names


def test_zip_entries_are_named_by_their_own_file_name_or_number():
    result = join([b"<a/>", Document(b"", attributes={"file_name": "own.pdf"})], format="zip")
    assert zipfile.ZipFile(io.BytesIO(result.body)).namelist() == ["1.xml", "own.pdf"]


def test_a_large_result_goes_to_disk():
    result = join((b"<a>%s</a>" % (b"x" * 9000) for _ in range(1000)), format="xml")
    assert result.content.data is None
    assert len(result.xml) == 1000


def test_a_summary_reports_every_outcome():
    parts = [b"<a/>", "failed", "done", "cancelled", "queued"]
    outcomes = ["done", "failed", "ended", "cancelled", "missing"]
    report = join(parts, summary=True)
    assert [it.get("outcome") for it in report.xml] == outcomes
    assert report.xml[1].get("error") == "bad <total>\ufffd\nin line 2"
    assert report.attributes["parts_failed"] == 1
    assert [it["outcome"] for it in json.loads(join(parts, summary=True, format="json").body)] == outcomes
    lines = join(parts, summary=True, format="lines").text.splitlines()
    assert [line.split("\t")[2] for line in lines] == outcomes
    assert (Gather().waits_for_failures, Gather(summary=True).waits_for_failures) == (True, False)


def test_a_summary_labels_the_parts_that_have_the_attribute():
    parts = [Document(attributes={"sku": "007"}), "queued"]
    assert [it.get("label") for it in join(parts, summary=True, label="sku").xml] == ["007", None]
    with pytest.raises(ValueError, match='needs "summary: true"'):
        Gather(label="sku")


@pytest.mark.parametrize("kind", ["xml", "zip"])
def test_after_the_wait_missing_parts_are_named_and_nothing_partial_leaves(kind):
    with pytest.raises(
        DocumentError, match=r"after 5m without part 2 \(ticket 102, failed at p.check.*3 more"
    ):
        join([b"<a/>", "failed", *["queued"] * 12], wait="5m", format=kind)


def test_the_wait_is_endless_unless_it_or_a_timeout_is_set():
    stages = Gather(), Gather(timeout="2s"), Gather(timeout="2s", wait="1h")
    assert [stage.patience for stage in stages] == [None, 2, 3600]
