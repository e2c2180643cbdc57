"""Statements that are merged, and values that are cut up, do what they would have done as written."""

import random

import pytest

from paperway.connectors.sql import merging
from paperway.connectors.sql.resource import SqlResource
from paperway.core.context import Context
from paperway.core.document import Document
from paperway.core.templates import SqlTemplate
from paperway.stages.sql.sql_writer import SqlWriter
from tests.connectors.databases import only
from tests.connectors.test_sql_stages import AWKWARD, context, each, value


def merged(source, values, dialect="postgresql"):
    template = SqlTemplate(source)
    jobs = (template.statements(Document(attributes={"x": it}), Context(), dialect) for it in values)
    return [(it.text, it.values) for it in merging.merged([it for job in jobs for it in job])]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (
            'insert into s."T"(a, b)\nvalues({{ x }}::text, now()); -- why',
            'insert into s."T"(a, b) values( $1::text, now()),( $2::text, now())',
        ),
        (
            "UPDATE t SET a = 'b c', d=1 WHERE e = 0 AND id={{ x }} AND f = TRUE",
            "UPDATE t SET a = 'b c', d=1 WHERE e = 0 AND id IN ($1,$2) AND f = TRUE",
        ),
        ("DELETE FROM t WHERE id = {{ x }}", "DELETE FROM t WHERE id IN ($1,$2)"),
    ],
)
def test_plain_statements_are_merged(source, text):
    assert merged(source, [1, 2]) == [(text, [1, 2])]


@pytest.mark.parametrize(
    ("source", "values"),
    [
        ("INSERT INTO t VALUES ((SELECT max(id) + 1 FROM t), {{ x }})", [1, 2]),
        ("INSERT INTO t VALUES (next_number(), {{ x }})", [1, 2]),
        ("INSERT INTO t VALUES ({{ x }}) ON CONFLICT (a) DO UPDATE SET b = 1", [1, 2]),
        ("INSERT INTO t VALUES ({{ x }}, '$1')", [1, 2]),
        ("INSERT INTO t VALUES ({{ x }}); INSERT INTO u VALUES (lastval())", [1, 2]),
        ("UPDATE t SET a = a + 1 WHERE id = {{ x }}", [1, 2]),
        ("UPDATE t SET a = {{ x }} WHERE id = {{ x }}", [1, 2]),
        ("DELETE FROM t WHERE a = 1 OR id = {{ x }}", [1, 2]),
        ("DELETE FROM t WHERE id = {{ x }} LIMIT 1", [1, 2]),
        ("DELETE FROM t WHERE id >= {{ x }}", [1, 2]),
        ("DELETE FROM t WHERE id = {{ x }}", [1, 1]),
        ("DELETE FROM t WHERE id = {{ x }}", [1, "2"]),
    ],
)
def test_others_run_one_by_one(source, values):
    assert merged(source, values) == merged(source, values[:1]) + merged(source, values[1:])


def test_a_merged_batch_keeps_its_order_and_fails_only_its_bad_rows(database, monkeypatch):
    monkeypatch.setattr(merging, "MOST_VALUES", 12)
    database.run("CREATE TABLE t (id KEY, n bigint NOT NULL UNIQUE, name varchar(50), body BYTES)")
    rows = [(9**at, name, name.encode()) for at, name in enumerate(AWKWARD * 2)]
    given = [*rows[:3], (None, "empty", b""), *rows[3:9], (1, "taken", b""), *rows[9:]]
    documents = [Document(body, attributes={"n": n, "name": name}) for n, name, body in given]
    sql = "INSERT INTO t (n, name, body) VALUES ({{ n }}, {{ name }}, :body)"
    results = each(database, SqlWriter, documents, sql=sql)
    assert [at for at, it in enumerate(results) if isinstance(it, Exception)] == [3, 10]
    assert database.run("SELECT n, name, body FROM t ORDER BY id") == rows


@only("mariadb")
def test_a_lax_server_still_refuses_a_null_in_a_batch(database):
    database.run("CREATE TABLE t (n int NOT NULL)")
    database.run("SET GLOBAL sql_mode = ''")
    try:
        results = each(database, SqlWriter, [{"n": 1}, {"n": None}], sql="INSERT INTO t VALUES ({{ n }})")
    finally:
        database.run("SET GLOBAL sql_mode = DEFAULT")
    assert (database.run("SELECT n FROM t"), "cannot be null" in str(results[1])) == ([(1,)], True)


@only("mariadb")
@pytest.mark.parametrize("immediate", [True, False])
def test_long_values_arrive_whole_or_are_refused(database, immediate):
    database.run("CREATE TABLE t (body BYTES, words longtext)")
    with context(database).resource("db", SqlResource).session(None) as session:
        session.immediate, session._packet = immediate, 2**21
    body, words = random.Random(1).randbytes(2**20 + 1), "请'\\😀" * 70_000
    documents = [Document(it, attributes={"words": words}) for it in (body, body * 2, b"")]
    _, refused, _ = each(database, SqlWriter, documents, sql="INSERT INTO t VALUES (:body, {{ words }})")
    assert "max_allowed_packet" in str(refused)
    assert database.run("SELECT * FROM t") == [(body, words), (b"", words)]
    assert value(database, "SELECT count(*) FROM t WHERE words = {{ words }}", words=words) == 2
    with context(database).resource("db", SqlResource).session(None) as session:
        (query,) = SqlTemplate("SELECT length(:body)").statements(documents[0], Context(), "mariadb")
        assert [row for _, row in session.rows(query)] == [(len(body),)]
        assert session.alive()
