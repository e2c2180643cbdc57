from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paperway.core.context import Context
from paperway.core.document import Document
from paperway.core.errors import DocumentError
from paperway.core.options import Loading
from paperway.core.templates import (
    CommandTemplate,
    Condition,
    PathTemplate,
    SqlTemplate,
    Template,
    UrlTemplate,
)
from paperway.core.ticket import Ticket, Trip
from paperway.stages.flow.deduplicate import Deduplicate
from paperway.stages.flow.velocity_templatize import VelocityTemplatize

VELOCITY = Loading(templates="velocity", env=("OUT",))
ATTRIBUTES = {
    "file_name": "Order.XML",
    "n": "99.50",
    "i": 7,
    "empty": "",
    "tags": ["a", "b"],
    "a.b": "dotted",
}


def given_to(**attributes):
    document = Document(b"body", "text/plain", attributes=ATTRIBUTES | attributes)
    return document, Context(Ticket(42, document, "p.s", trip=Trip(workdir="/base")))


def fill(source, kind=Template, **attributes):
    return kind(source, VELOCITY).render(*given_to(**attributes))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("$document.get(\"a.b\") ${document.get('i')}x $document.i", "dotted 7x 7"),
        (
            "$document $document.toString() $document.name $document.getMimeType()",
            "body body Order.XML text/plain",
        ),
        ("$ticket.Value-${ticket.getValue()}.xml", "42-42.xml"),
        ('$system.getProperty("user.dir") $system.get("none", "else")', "/base else"),
        ('$document.get("no") ${no} $!no $!{document.no.trim()}|', '$document.get("no") ${no}  |'),
        (
            r"$5 # #1 $ #iffy \$ticket \\$ticket \$no \#end c:\a",
            r"$5 # #1 $ #iffy $ticket \42 \$no #end c:\a",
        ),
        ("a## note\nb#* note *#c#[[$ticket #end]]#", "abc$ticket #end"),
        ("#if($document.empty)set#end #if($no)a#elseif(!$no && 1 < 2)b#{else}c#end", "set b"),
        ("#if($document.n > 100)more#{else}less#end #if($document.i == '7')same#end", "less same"),
        ("#if(true)\n  a\n#else\n  b\n#end\n  #set($x = 1)\nc", "  a\nc"),
        ('#set($a = -7 / 2)#set($b = 2 + 3 * 4 % 5)#set($c = "$a/" + $b)#set($c = $no)$c', "-3/4"),
        (
            "#foreach($t in $document.tags)$velocityCount$t#if($foreach.hasNext),#end#end $document.tags",
            "1a,2b [a, b]",
        ),
        ("#foreach($i in [3..1])#if($i == 1)#break#end$i#end#stop never", "32"),
        ('#set($m = {"k": [1, 2]})$m.k[1] $m.get("k").size() $m.k.contains(2)', "2 2 true"),
        ("#macro(twice $x)$x$x#end#twice('a') #twice($ticket.Value) $x", "aa 4242 $x"),
        ('$document.name.substring(0, $document.name.lastIndexOf(".")).toUpperCase().concat("!")', "ORDER!"),
        (
            '$document.name.equalsIgnoreCase("order.xml") $document.name.matches("O.*") $document.name.length()',
            "true true 9",
        ),
        (
            r"""$document.name.replaceAll("(?<stem>\w+)\Q.\E(\w+)", '$2\$$1') $document.name.replace(".", "")""",
            "XML$Order OrderXML",
        ),
        (
            """#set($s = "a,b,,")$s.split(",") $s.split(",", -1).size() $s.charAt(2) $s.indexOf("z")""",
            "[a, b] 4 b -1",
        ),
        (
            "$document.__class__ $document.name.__len__ $document.content",
            "$document.__class__ $document.name.__len__ $document.content",
        ),
    ],
)
def test_a_template_gives_what_velocity_would(source, expected):
    assert fill(source) == expected


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("$document.name.substring(0, 99)", "has no characters from 0 to 99"),
        ("$document.name.getClass()", "there is no method getClass"),
        ("$document.name.startsWith()", "cannot take"),
        ("#set($a = 1 / 0)", "division by zero"),
        ("#foreach($i in [1..999999999])#end", "at most"),
        ("#foreach($i in [1..99])#foreach($j in [1..99])#end#end", "at most"),
        ("#set($a = 'xx')#foreach($i in [1..99])#set($a = $a + $a)#end", "at most"),
        ("#set($a = [1])#foreach($i in [1..60])#set($a = [$a, $a])#end$a", "at most"),
        ("#macro(again)#again()#end#again()", "calls itself"),
        ('#include("a.txt")', "reads no file"),
        ("#if(" + "(" * 5000, "nested too deeply"),
        ("a\n#if($a", r'line 2, column 7: "\)" is missing'),
    ],
)
def test_a_document_that_is_a_bad_template_fails_with_the_cause(source, cause, monkeypatch):
    monkeypatch.setattr("paperway.core.templates.velocity.run.STEPS", 3000)
    document, context = given_to()
    with pytest.raises(DocumentError, match=cause):
        VelocityTemplatize().process(document.replace(text=source), context)


def test_a_condition_is_trimmed_and_one_that_cannot_hold_is_refused():
    assert fill("#if($document.i)\n true \n#end", Condition) is True
    assert fill('$document.get("no")', Condition) is False
    with pytest.raises(ValueError, match="never true"):
        Condition("country != 'DE'", VELOCITY)


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        (PathTemplate, "out/$no"),
        (UrlTemplate, "http://h/$document.no"),
        (CommandTemplate, 'ls $document.get("no")'),
    ],
)
def test_an_unresolved_reference_fails_where_it_would_name_something(kind, source):
    with pytest.raises(DocumentError, match="has no value"):
        fill(source, kind)


def test_an_unresolved_reference_does_not_make_documents_duplicates():
    stage = Deduplicate.model_validate({"key": '$document.get("no")'}, context=VELOCITY)
    document, context = given_to()
    [result] = stage.process_all([document], [context])
    assert "has no value" in str(result)


@pytest.mark.parametrize(
    "source",
    [
        'out/$document.get("v")',
        '#set($a = "out/$document.v")$a',
        '#set($a = "out/" + $document.v)$a',
        '#set($a = "")out/$a.concat($document.v)',
        '#set($a = "x")out/$a.replaceAll("x", $document.v)',
        "#foreach($a in [$document.v])out/$a#end",
    ],
)
def test_data_stays_data_however_it_is_passed_around(source):
    with pytest.raises(DocumentError, match="could leave the folder"):
        fill(source, PathTemplate, v="../x")


def test_only_the_author_chooses_a_property_or_a_variable(monkeypatch):
    monkeypatch.setenv("OUT", "/srv")
    assert fill("${env:OUT}/$document.i", PathTemplate) == Path("/srv/7")
    assert fill("$!env.HOME$!env.get($document.v)", v="OUT") == ""
    with pytest.raises(DocumentError):
        fill("$system.get($document.v)/a", PathTemplate, v="user.dir")


@given(st.text())
def test_any_value_is_bound_in_a_statement_and_printed_as_it_is(value):
    template = SqlTemplate("""select '$document.get("v")'#if($document.v), $document.i#end""", VELOCITY)
    [statement] = template.statements(*given_to(v=value), "postgresql")
    assert (statement.text.split(), statement.values) == (["select", "$1,", "$2"], [value, 7])
    assert (
        fill('<$document.get("v")>', v=value) == fill("#set($v = $document.v)<$v>", v=value) == f"<{value}>"
    )


@given(st.text().filter(lambda it: "]]#" not in f"{it}]]"))
def test_unparsed_text_and_text_without_marks_come_out_unchanged(text):
    plain = text.replace("$", "").replace("#", "")
    assert (fill(f"#[[{text}]]#"), fill(plain)) == (text, plain)


_PIECES = r"""$ ${ } $a $document $system $env .name .get( .split( .replaceAll( ( ) [ ] .. , " ' \ # ## #* #if( #else #end
#set($a= #foreach($a #macro(m #m( #break in 1 -2.5 + / % < == ! && { : true"""


@given(st.lists(st.sampled_from([*_PIECES.split(), " ", "\n"]), max_size=14).map("".join))
def test_any_source_is_filled_in_or_refused_with_a_message(source):
    document, context = given_to()
    try:
        assert VelocityTemplatize().process(document.replace(text=source), context).encoding == "utf-8"
    except DocumentError as error:
        assert error.kind in ("template", "limit")


_SUMS = st.recursive(
    st.integers(-9, 9).map(lambda it: (str(it), it)),
    lambda inner: st.builds(
        lambda a, b, c: (f"({a[0]} - {b[0]} * {c[0]})", a[1] - b[1] * c[1]), inner, inner, inner
    ),
    max_leaves=9,
)


@given(_SUMS)
def test_operators_bind_as_in_arithmetic(case):
    assert fill(f"#set($a = {case[0]})$a") == str(case[1])


def test_a_variable_is_escaped_in_html(monkeypatch):
    monkeypatch.setenv("OUT", "R&D <1>")
    assert Template("<p>${env:OUT}</p>", VELOCITY).html(Document(), Context()) == "<p>R&amp;D &lt;1&gt;</p>"
