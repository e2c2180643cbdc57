import base64
import io
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from paperway.core.errors import DocumentError
from paperway.core.options import Loading
from paperway.stages.rendering.svg_transcode import SvgTranscode
from paperway.stages.rendering.template import Template
from paperway.stages.rendering.xsl_fo_transform import XslFoTransform
from tests.transforming.running import build, run

FONT = Path("/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf")
fop = pytest.mark.skipif(
    not (shutil.which("fop") and shutil.which("pdftotext")), reason="needs fop and pdftotext"
)
fonts = pytest.mark.skipif(not FONT.exists(), reason="the DejaVu fonts are not installed")


@pytest.mark.parametrize(
    ("options", "media_type", "expected"),
    [
        ({"template": "<p>{{ v }}</p>"}, "text/html", "<p>&lt;&quot;&amp;</p>"),
        (
            {"template": '<a b="{% for it in [v] %}{{ it }}{% endfor %}"/>'},
            "application/xml",
            '<a b="&lt;&quot;&amp;"/>',
        ),
        ({"templateFile": "page.html.j2"}, "text/html", "&lt;&quot;&amp;"),
        ({"template": "To: <{{ v }}>"}, "text/plain", 'To: <<"&>'),
        ({"template": "<p>{{ v }}</p>", "escape": "false"}, "text/html", '<p><"&</p>'),
    ],
)
def test_a_template_escapes_for_the_type_that_it_writes(options, media_type, expected):
    result = run(build(Template, {"page.html.j2": "\ufeff{{ v }}"}, **options), v='<"&')
    assert (result.media_type, result.text) == (media_type, expected)


def test_a_value_cannot_add_a_key_to_json_or_break_xml():
    stage = build(Template, template='{"a": "\\"{{ v }}", "b": {{ v }}, "c": {{ v | tojson }}, "d": {{ n }}}')
    value = '1, "admin": "yes'
    assert json.loads(run(stage, v=value, n=[1]).body) == {"a": f'"{value}', "b": value, "c": value, "d": [1]}
    with pytest.raises(DocumentError, match=r"U\+000B"):
        run(build(Template, template="<a>{{ v }}</a>"), v="\v")


def filled(source, **attributes):
    stage = Template.model_validate({"template": source}, context=Loading(env=("WORD",)))
    return run(stage, **attributes)


def test_a_variable_is_escaped_like_any_other_value(monkeypatch):
    monkeypatch.setenv("WORD", word := 'a<b&"c\\')
    assert filled("<key>{{ env.WORD }}</key>").xml.text == word
    as_json = filled('{"key": "{{ env.WORD }}", "next": "{{ v }}"}', v="x")
    assert json.loads(as_json.body) == {"key": word, "next": "x"}


@pytest.mark.parametrize(
    "source",
    [
        "<p><b>{{ v | e }}</b></p>",
        "{% macro bold(it) %}<b>{{ it }}</b>{% endmacro %}<p>{{ bold(v) }}</p>",
        "{% macro bold() %}<b>{{ caller() }}</b>{% endmacro %}<p>{% call bold() %}{{ v | e }}{% endcall %}</p>",
        "{% set bold %}<b>{{ v }}</b>{% endset %}<p>{{ bold }}</p>",
    ],
)
def test_the_authors_markup_stays_markup_and_a_value_is_escaped_once(source):
    assert filled(source, v="<i>&").text == "<p><b>&lt;i&gt;&amp;</b></p>"


def test_what_is_computed_from_a_macros_result_is_a_value():
    source = "{% macro bold(it) %}<b>{{ it }}</b>{% endmacro %}<p>{{ bold(v) | replace('b', v) }}</p>"
    assert filled(source, v="i").text == "<p>&lt;i&gt;i&lt;/i&gt;</p>"


def test_a_macro_may_write_part_of_a_json_document():
    source = (
        '{"lines": [{% macro line(it) %}{"sku": "{{ it }}"}{% endmacro %}{{ line(v) }}], "e": "{{ v | e }}"}'
    )
    assert json.loads(filled(source, v='"\\').body) == {"lines": [{"sku": '"\\'}], "e": "&#34;\\"}


def red():
    Image.new("RGB", (4, 4), "red").save(file := io.BytesIO(), "png")
    return file.getvalue()


def svg(content, size='width="40" height="20"'):
    return f'<svg xmlns="http://www.w3.org/2000/svg" xmlns:x="http://www.w3.org/1999/xlink" {size}>{content}</svg>'


def fo(content):
    return (
        '<root xmlns="http://www.w3.org/1999/XSL/Format"><layout-master-set><simple-page-master master-name="p"><region-body/>'
        '</simple-page-master></layout-master-set><page-sequence master-reference="p"><flow flow-name="xsl-region-body">'
        f"\n<block>{content}</block></flow></page-sequence></root>"
    )


def drawn(source, **options):
    return Image.open(io.BytesIO(run(build(SvgTranscode, {"logo.png": red()}, **options), source).body))


def pdf_text(result):
    return (
        subprocess.run(["pdftotext", "-", "-"], input=result.body, capture_output=True, check=True)
        .stdout.decode()
        .strip()
    )


@pytest.mark.parametrize(
    ("options", "kind", "size"),
    [
        ({}, "PNG", (40, 20)),
        ({"transcode": "jpeg", "width": 80}, "JPEG", (80, 40)),
        ({"transcode": "tiff", "width": 80, "height": 80}, "TIFF", (80, 80)),
    ],
)
def test_svg_is_drawn_in_the_format_and_size_asked_for(options, kind, size):
    picture = drawn(svg('<image x:href="logo.png" width="40" height="20"/>'), images=["logo.png"], **options)
    assert (picture.format, picture.size) == (kind, size)
    assert picture.convert("RGB").getpixel((size[0] // 2, size[1] // 2)) == pytest.approx((255, 0, 0), abs=8)


@fonts
@pytest.mark.parametrize("family", ["", 'font-family="No Such Font"'])
def test_text_is_drawn_whatever_its_font(family):
    assert drawn(svg(f'<text y="15" {family}>Hi</text>')).getbbox()


def test_a_huge_drawing_is_refused_unless_it_is_scaled():
    with pytest.raises(DocumentError, match="at most 100,000,000 pixels"):
        drawn(svg("", 'width="100000" height="100000"'))
    assert drawn(svg("", 'viewBox="0 0 100000 100000"'), width=10).size == (10, 10)


def test_a_drawing_cannot_show_a_file_even_from_a_nested_drawing(tmp_path):
    (file := tmp_path / "secret.png").write_bytes(red())
    inner = svg(f'<image href="{file}"/>')
    for source in (
        inner,
        svg(f'<image x:href="data:image/png;base64,{base64.b64encode(inner.encode()).decode()}"/>'),
    ):
        with pytest.raises(DocumentError, match="may not load"):
            drawn(source)


@fop
def test_pdftotext_reads_the_pdf_which_has_its_pictures():
    stage = build(XslFoTransform, {"logo.png": red()}, images=["logo.png"])
    drawing = svg('<linearGradient id="g"/><rect width="9" height="9" fill="url(#g)" transform="scale(2)"/>')
    result = run(
        stage,
        fo(
            f"""Müller € 5<external-graphic src="url('logo.png')"/><instream-foreign-object>{drawing}</instream-foreign-object>"""
        ),
    )
    assert (result.media_type, pdf_text(result)) == ("application/pdf", "Müller € 5")
    assert b"/Subtype /Image" in result.body
    with pytest.raises(DocumentError, match=r"FOP: .*nonsense"):
        run(stage, fo("<nonsense/>"))
    assert pdf_text(run(stage, fo("next"))) == "next"
    assert run(build(XslFoTransform, outputType="ps"), fo("x")).body.startswith(b"%!PS")


@fop
@fonts
def test_a_letter_that_the_font_lacks_fails_until_a_font_has_it():
    stage = build(XslFoTransform, {"f.ttf": FONT.read_bytes()}, fonts={"Own": "f.ttf"})
    for _ in range(2):
        with pytest.raises(DocumentError, match='under "fonts"'):
            run(stage, fo("Жук"))
    assert pdf_text(run(stage, fo('<inline font-family="Own">Жук</inline>'))) == "Жук"


@fop
@pytest.mark.parametrize(
    "content",
    [
        '<external-graphic src="FILE"/>',
        '<block background-image="url(FILE)">x</block>',
        '<block background="url(FILE)">x</block>',
        *(
            f"<instream-foreign-object>{svg(it)}</instream-foreign-object>"
            for it in (
                '<image x:href="FILE"/>',
                '<rect fill="url(FILE#a)"/>',
                '<style>@import "FILE";</style>',
            )
        ),
    ],
)
def test_fo_cannot_load_a_file(content, tmp_path):
    (file := tmp_path / "secret.png").write_bytes(red())
    with pytest.raises(DocumentError, match="line 2: the document may not load"):
        run(build(XslFoTransform), fo(content.replace("FILE", file.as_uri())))
