import pytest
from pydantic import ValidationError

from paperway.core.context import Context
from paperway.core.document import Document
from paperway.core.errors import DocumentError
from paperway.core.options import Loading
from paperway.stages.xml.xpath_extract import XpathExtract

ORDER = b'<o id="007"><n>A<!--x--><b>B</b>C</n><e/><p>0.1</p><p>0.2</p><big>12345678901.25</big></o>'


def extract(path, body=ORDER, **options):
    loading = Loading(namespaces={"x": "urn:x"})
    stage = XpathExtract.model_validate({"xpath": {"v": path}, **options}, context=loading)
    return stage.process(Document(body), Context()).attributes["v"]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("/o/@id", "007"),
        ("n", "ABC"),
        ("/o/e", ""),
        ("sum(p)", "0.3"),
        ("count(p)", "2"),
        ("count(q)", "0"),
        ("big * 1", "12345678901.25"),
        ("boolean(q)", False),
        ("(p)[1]", "0.1"),
    ],
)
def test_values_keep_their_digits(path, value):
    assert extract(path) == value


def test_no_match_fails_unless_it_has_a_default():
    with pytest.raises(DocumentError, match=r'/o/q \(for "v"\) matched nothing.*"defaults"'):
        extract("/o/q")
    with pytest.raises(DocumentError, match="not a number"):
        extract("n * 2")
    assert extract("/o/q", defaults={"v": "none"}) == "none"


def test_many_matches_fail_unless_a_list_is_wanted():
    with pytest.raises(DocumentError, match="matched 2 nodes"):
        extract("p")
    assert [extract(path, lists=["v"]) for path in ("p", "e", "q")] == [["0.1", "0.2"], [""], []]


@pytest.mark.parametrize(
    "path", ["/a/c", "string(/a/c)", "count(//c)", "concat('#', c)", "not(c)", "/x:a/x:c"]
)
@pytest.mark.parametrize("options", [{}, {"defaults": {"v": ""}}, {"lists": ["v"]}])
def test_a_miss_because_of_a_namespace_always_fails(path, options):
    with pytest.raises(DocumentError, match="namespace urn:y"):
        extract(path, b'<a xmlns="urn:y"><c>1</c></a>', **options)


def test_an_absent_element_is_not_mistaken_for_its_namesake():
    assert extract("x:c", b'<a xmlns="urn:x"><c xmlns="urn:y"/></a>', defaults={"v": "-"}) == "-"


def test_a_default_for_no_attribute_is_refused():
    with pytest.raises(ValidationError, match='names "w"'):
        extract("p", defaults={"w": ""})


def test_a_prefix_bound_to_another_version_of_the_namespace_names_both():
    with pytest.raises(DocumentError, match=r"namespace urn:y, but .* binds its prefix to urn:x"):
        extract("/x:a/x:c", b'<a xmlns="urn:y"><c>1</c></a>')
