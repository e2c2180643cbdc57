import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from lxml import etree

from paperway.core import limits
from paperway.core.document import Document
from paperway.core.errors import DocumentError, PassingFault
from paperway.stages.http.reader import Reader
from paperway.stages.http.soap_writer import SoapWriter
from paperway.stages.writers.rss_channel import RssChannel
from tests.delivery.tickets import context_for, run, streamed

SOAP_11, SOAP_12 = "http://schemas.xmlsoap.org/soap/envelope/", "http://www.w3.org/2003/05/soap-envelope"


def test_reader_replaces_the_body_with_a_file_or_a_download(tmp_path, service):
    (tmp_path / "Prüfung.xml").write_bytes(b"<a/>")
    old = Document(b"old", encoding="cp037", attributes={"name": "Prüfung"})
    read = run(Reader(file=f"file://{tmp_path}/{{{{ name }}}}.xml"), old)
    assert (read.body, read.media_type, read.encoding, read.attributes) == (
        b"<a/>",
        "application/xml",
        None,
        old.attributes,
    )
    service.answer(body=b"\xfc", Content_Type="text/plain; charset=latin-1")
    stage = Reader(file=service.url + "/{{ name }}")
    assert (run(stage, b"", {"name": "a?b"}).text, service.requests[0].path) == ("ü", "/a%3Fb")
    stage.close()


@pytest.mark.parametrize("name", ["x" * 300, "loop"], ids=["too long", "a link to itself"])
def test_a_name_that_can_never_be_read_is_not_retried(tmp_path, name):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(DocumentError) as caught:
        run(Reader(file="{{ name }}"), b"", {"name": name}, workdir=tmp_path)
    assert caught.value.kind == "read"


@pytest.mark.parametrize("name", ["../secret", "/secret", "link", "pipe", "missing", "a\0"])
def test_reader_stays_in_its_folder(tmp_path, name):
    (tmp_path / "in").mkdir()
    (tmp_path / "secret").write_text("secret")
    (tmp_path / "in/link").symlink_to(tmp_path / "secret")
    os.mkfifo(tmp_path / "in/pipe")
    with pytest.raises(DocumentError) as caught:
        run(Reader(file="in/{{ name }}"), b"", {"name": name}, workdir=tmp_path)
    assert type(caught.value) is DocumentError


def test_a_value_cannot_turn_readers_path_into_a_url(tmp_path, service):
    with pytest.raises(DocumentError):
        run(Reader(file="{{ name }}"), b"", {"name": service.url}, workdir=tmp_path)
    assert not service.requests


def publish(folder, titles, first=1, **options):
    stage = RssChannel(channel_file="feeds/news.xml", item_title="{{ title }}", **options)
    documents = [Document(attributes={"title": title}) for title in titles]
    contexts = [context_for(it, ticket, workdir=folder) for ticket, it in enumerate(documents, first)]
    return stage.process_all(documents, contexts)


def published(folder, field="title"):
    return etree.parse(folder / "feeds/news.xml").xpath(f"/rss/channel/item/{field}/text()")


def test_a_channel_keeps_its_newest_items_once_and_values_stay_text(tmp_path):
    for _ in range(2):
        results = publish(tmp_path, ["a", "\x0b", "<b>"], item_description="<p>{{ title }}</p>")
    assert [type(it) for it in results] == [Document, DocumentError, Document]
    assert published(tmp_path, "description") == ["<p>&lt;b&gt;</p>", "<p>a</p>"]
    assert isinstance(publish(tmp_path, ["javascript:x"], 8, item_link="{{ title }}")[0], DocumentError)
    publish(tmp_path, ["c"], 9, channel_size=2)
    assert published(tmp_path) == ["c", "<b>"]


@pytest.mark.parametrize("title", ["a & b ]]> </item>", "ü\r\n\t😀", "<!--x-->&amp;"])
def test_a_title_is_read_back_as_it_was_given(tmp_path, title):
    publish(tmp_path, [title], channel_title=title)
    assert published(tmp_path) == published(tmp_path, "../title") == [title]


@pytest.mark.parametrize("character", ["\0", "\x1f", "\ud800", "\ufffe", "\uffff"])
def test_a_character_that_xml_forbids_fails_only_its_own_item(tmp_path, character):
    assert "XML forbids" in str(publish(tmp_path, [character, "a"])[0])
    assert published(tmp_path) == ["a"]


def test_a_channel_that_someone_else_made_keeps_all_but_its_oldest_items(tmp_path):
    (file := tmp_path / "feeds/news.xml").parent.mkdir()
    file.write_text(
        '<?xml version="1.0" encoding="ISO-8859-1"?><?xml-stylesheet href="a.xsl"?><rss><channel><!--ours-->'
        "<title>Büro</title><item><title>b</title></item><item><title>a</title></item><ttl>5</ttl></channel></rss>",
        "latin-1",
    )
    publish(tmp_path, ["ç"], channel_size=2)
    assert (published(tmp_path), published(tmp_path, "../*[not(*)]")) == (["ç", "b"], ["Büro", "5"])
    assert [it.text for it in etree.parse(file).xpath("//comment()")] == ["ours"]
    assert "a.xsl" in file.read_text()


def test_writers_of_one_channel_lose_no_item(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: publish(tmp_path, [str(number)], number, channel_size=99), range(1, 41)))
    assert sorted(map(int, published(tmp_path))) == list(range(1, 41))


def test_another_file_is_not_overwritten_by_a_channel(tmp_path):
    (tmp_path / "feeds").mkdir()
    (tmp_path / "feeds/news.xml").write_text("<order/>")
    assert "no /rss/channel" in str(publish(tmp_path, ["a"])[0])
    assert (tmp_path / "feeds/news.xml").read_text() == "<order/>"


def envelope(content, namespace=SOAP_11):
    return (
        f'<soap:Envelope xmlns:soap="{namespace}"><soap:Body>{content}</soap:Body></soap:Envelope>'.encode()
    )


def call(service, body=b"<a/>", **options):
    stage = SoapWriter(soap_url=service.url, **options)
    try:
        return run(stage, body)
    finally:
        stage.close()


def test_soap_wraps_a_document_and_leaves_an_envelope_as_it_is(service):
    service.answer(body=envelope("<id>7</id>"))
    service.answer(202)
    latin = '<?xml version="1.0" encoding="ISO-8859-1"?><a>ü</a>'.encode("latin-1")
    result = call(service, latin, soap_action="urn:put", response_doc=True, username="ann", password="secret")
    assert (result.body, etree.fromstring(result.attributes["soap_response"]).text) == (latin, "7")
    call(service, envelope("<a/>", SOAP_12), soap_action="urn:put")
    first, second = service.requests
    assert (first.body, first.headers["SOAPAction"], first.headers["Authorization"]) == (
        envelope("<a>ü</a>"),
        '"urn:put"',
        "Basic YW5uOnNlY3JldA==",
    )
    assert (second.body, second.headers["Content-Type"]) == (
        envelope("<a/>", SOAP_12),
        'application/soap+xml; charset=utf-8; action="urn:put"',
    )


@pytest.mark.parametrize(
    ("status", "answer", "kind", "words"),
    [
        (
            500,
            envelope(
                "<soap:Fault><faultcode>soap:Client.Bad</faultcode><faultstring>no id</faultstring></soap:Fault>"
            ),
            DocumentError,
            "no id",
        ),
        (
            200,
            envelope(
                "<soap:Fault><faultcode>soap:Server</faultcode><faultstring>busy</faultstring></soap:Fault>"
            ),
            PassingFault,
            "busy",
        ),
        (
            400,
            envelope(
                "<soap:Fault><soap:Code><soap:Value>soap:Sender</soap:Value></soap:Code></soap:Fault>",
                SOAP_12,
            ),
            DocumentError,
            "Sender",
        ),
        (200, b"<html>Sign in</html>", DocumentError, "no SOAP result"),
        (500, b"oops", PassingFault, "no SOAP result"),
    ],
)
def test_soap_faults_are_told_apart(service, status, answer, kind, words):
    service.answer(status, answer)
    with pytest.raises(kind, match=words) as caught:
        call(service)
    assert (type(caught.value), caught.value.evidence.body) == (kind, answer)


def test_the_answer_goes_on_to_the_result_stage(embedded, service):
    service.answer(body=envelope("<id>7</id>"))
    embedded.deploy(
        send=f"""
        stages:
          call: {{type: SoapWriter, soapUrl: "{service.url}", resultStage: keep, nextStage: null}}
          keep: {{type: FileWriter, outputFile: answer.xml}}
        """
    )
    embedded.feed("send", "<a/>")
    embedded.drain()
    assert etree.parse(embedded.folder / "answer.xml").getroot().text == "7"


LONG = "<a>" + "<b><c>ü</c> </b>" * 9000 + "</a>"


@pytest.mark.parametrize(
    "text", [LONG, f'\ufeff<?xml version="1.0" encoding="UTF-8"?>\n{LONG}', envelope(LONG).decode()]
)
def test_a_large_soap_message_is_never_held_whole(service, monkeypatch, text):
    monkeypatch.setattr(limits, "SMALL_BODY", 100_000)
    service.answer(202)
    call(service, streamed(text.encode()))
    assert [it.body for it in service.requests] == [envelope(LONG)]


@pytest.mark.parametrize(
    "document",
    [
        Document(LONG.encode("latin-1"), encoding="latin-1"),
        Document(f'<!DOCTYPE a [<!ENTITY u "ü">]>{LONG.replace("ü", "&u;")}'.encode()),
        Document(f"{LONG}<?print?>".encode()),
    ],
)
def test_a_large_soap_message_leaves_its_encoding_dtd_and_instructions_behind(service, monkeypatch, document):
    monkeypatch.setattr(limits, "SMALL_BODY", 100_000)
    service.answer(202)
    call(service, document)
    assert [it.body for it in service.requests] == [envelope(LONG)]


def test_a_large_document_cannot_end_its_soap_envelope(service, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BODY", 100_000)
    with pytest.raises(DocumentError, match="not well-formed"):
        call(service, f"{LONG}</soap:Body><soap:Body>".encode())
    assert not service.requests
