import pytest
from pydantic import ValidationError

from paperway.core.context import Context
from paperway.core.document import Document
from paperway.core.errors import DocumentError
from paperway.stages.scripting.scripting import Scripting
from tests.transforming.running import build, run

both = pytest.mark.parametrize("language", ["javascript", "python"])


def script(language, source, **options):
    return build(Scripting, language=language, script=source, **options)


@both
def test_a_script_reads_and_changes_the_document(language):
    source = """document.put("b", [document.get("a"), document.get("none"), document.getAttributes()["big"]]);
document.setBytes(document.toString() + "€"); document.setMimeType("text/plain"); print("saw", document.get("a"))"""
    document = Document("ü\0".encode("latin-1"), encoding="latin-1")
    result = run(script(language, source), document, context := Context(), a="é", big=2**62 + 1)
    assert (result.text, result.media_type, context.notes) == ("ü\0€", "text/plain", "saw é")
    assert result.attributes["b"][:2] == ["é", None] and int(result.attributes["b"][2]) == 2**62 + 1


@both
def test_a_body_is_put_aside_and_brought_back(language):
    original = Document(bytes(range(256)) * 5000, "image/x-raw", "latin-1")
    aside = run(script(language, 'document.put("originalContent", document.getBytes());'), original)
    back = run(
        script(language, 'document.setBytes(document.get("originalContent"));'),
        aside.replace(text="other", media_type="text/plain"),
    )
    assert (back.body, back.media_type, back.encoding) == (original.body, "image/x-raw", "latin-1")


@pytest.mark.parametrize(
    ("language", "source", "options", "message"),
    [
        (
            "javascript",
            "if (document.get('bad')) try { for (;;); } catch (e) {}",
            {"timeLimit": "200ms"},
            "timeLimit",
        ),
        ("python", "while document.get('bad'): pass", {"timeLimit": "1s"}, "time limit"),
        (
            "javascript",
            "let a = []; while (document.get('bad')) a.push(new Array(99999).fill(1))",
            {"memoryLimit": "16MiB"},
            "memoryLimit",
        ),
        (
            "python",
            "a = []\nwhile document.get('bad'): a.append(bytes(999999))",
            {"memoryLimit": "16MiB"},
            "memoryLimit",
        ),
        ("javascript", "function f() { f() }\nif (document.get('bad')) f()", {}, "script:1: .*stack"),
        (
            "javascript",
            "\nif (document.get('bad')) new java.util.Date()",
            {},
            "script:2: .*Java classes cannot",
        ),
        ("python", "\nif document.get('bad'): import java.util", {}, "script:2: .*Java classes cannot"),
        ("javascript", "\nif (document.get('bad')) document.setBytes(null)", {}, "script:2: .*takes bytes"),
        ("javascript", "if (document.get('bad')) document.put('n', 0 / 0)", {}, '"n" is NaN'),
    ],
)
def test_a_fault_fails_one_document_and_the_next_runs(language, source, options, message):
    stage = script(language, source, **options)
    with pytest.raises(DocumentError, match=message):
        run(stage, bad=True)
    assert run(stage).body == b"<a/>"


@both
def test_a_syntax_error_is_found_at_load(language):
    with pytest.raises(ValidationError, match=r"s\.txt:2: "):
        build(Scripting, {"s.txt": "\ufeffa = 1\r\nb = = 2"}, language=language, scriptFile="s.txt")


def test_javascript_keeps_nothing_between_documents_and_has_no_way_out():
    stage = script(
        "javascript",
        "document.put('seen', [typeof last, typeof std, typeof os, typeof require].join()); last = 1",
    )
    assert {run(stage).attributes["seen"] for _ in range(2)} == {",".join(["undefined"] * 4)}


def test_python_does_not_get_the_workers_variables(monkeypatch):
    monkeypatch.setenv("ERP_PASSWORD", "hidden")
    stage = script(
        "python", "import os; document.put('p', os.environ.get('ERP_PASSWORD'))", memoryLimit="99MiB"
    )
    assert run(stage).attributes == {"p": None}


def test_a_failed_document_does_not_have_the_script_compiled_again(monkeypatch):
    stage = script(
        "javascript", "last = typeof last; if (document.get('bad')) throw 1; document.setBytes(last)"
    )
    run(stage)
    monkeypatch.delattr("quickjs.Context")
    with pytest.raises(DocumentError, match="script: 1"):
        run(stage, bad=True)
    assert run(stage).text == "undefined"


def test_python_rewrites_large_documents_within_a_small_limit():
    stage = script("python", "document.setBytes(document.toString().upper())", memoryLimit="16MiB")
    assert [run(stage, it * 300_000).text == it.upper() * 300_000 for it in "aü"] == [True, True]


def test_python_text_that_cannot_be_stored_is_named():
    with pytest.raises(DocumentError, match="D800"):
        run(script("python", "document.setBytes(chr(0xD800))"))
