"""What can come between a feeder's look at the journal and its commit."""

import asyncio

import pytest

from paperway.core.document import Document
from paperway.feeders import intake
from paperway.feeders.http.commits import Commits
from paperway.feeders.intake import Arrival, Intake, UnknownPipeline
from paperway.journal.checking import Check

ENDING = "stages: {%s: {type: Null}}"


def test_a_deploy_counts_at_once_for_a_feeder_that_remembers_the_revision(cluster, monkeypatch):
    monkeypatch.setattr(intake, "_FRESH", 600)
    cluster.deploy(p=ENDING % "old")
    feeder = Intake(cluster.services())
    remembered = feeder.revision().id
    deployed = cluster.deploy(p=ENDING % "new")
    assert feeder.revision().id == remembered
    [receipt] = feeder.accept("p", [Arrival(Document(b"a"), "key")])
    [ticket] = cluster.tickets()
    assert (int(ticket["ticket"]), ticket["stage"], receipt.duplicate) == (receipt.ticket, "p.new", False)
    assert feeder.revision().id == deployed
    assert not list(Check(cluster.journal, deep=True).run())

    cluster.deploy(p=ENDING % "newer")
    with pytest.raises(UnknownPipeline):
        feeder.accept("p.new", [Arrival(Document(b"b"))])
    assert len(cluster.tickets()) == 1


def test_a_key_that_a_rival_took_since_it_was_asked_for_is_a_duplicate(installation):
    installation.deploy(p=ENDING % "end")
    feeder = Intake(installation.services())
    [rival] = feeder.accept("p", [Arrival(Document(b"a"), "a")])
    offered = [Arrival(Document(key.encode()), key) for key in "ab"]
    again, new = feeder.accept("p", offered, unknown=True)
    assert (again.ticket, again.duplicate, new.duplicate) == (rival.ticket, True, False)
    assert len(installation.tickets()) == 2


def test_a_request_that_cannot_be_journaled_costs_its_neighbour_no_body(installation):
    installation.deploy(p="stages: {write: {type: FileWriter, outputFile: out.txt}}")
    commits = Commits(Intake(installation.services()))
    documents = Document(b"good"), Document(b"bad", attributes={"file_name": "\ud800"})

    async def share_a_commit():
        return await asyncio.gather(
            *(commits.accept("p", [Arrival(it)]) for it in documents), return_exceptions=True
        )

    [receipt], refusal = asyncio.run(share_a_commit())
    assert isinstance(refusal, UnicodeEncodeError)
    installation.drain()
    assert installation.ticket(receipt.ticket)["state"] == "done"
    assert (installation.folder / "out.txt").read_text() == "good"
