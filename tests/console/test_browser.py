"""What people do in the console, in headless Chromium."""

import subprocess

import httpx

from paperway.core.document import Document
from tests.console.desk import NOTES, TOKENS, orders


def sees(page, text, within="main"):
    page.locator(within).get_by_text(text).first.wait_for()


def listening(server):
    return server.stdout.readline().split()[2].removesuffix(".")


def tab_to(page, text):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent").startswith(text):
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
            return
    raise AssertionError(f"the keyboard does not reach {text}")


def enter(page):
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_someone_on_call_finds_fixes_and_resends_an_invoice_by_keyboard(either, page):
    either.run("orders", orders(4710, 4711, 4712, broken=[4711]))
    (ticket,) = either.failed()
    either.serve(**TOKENS)

    page.goto(either.url)
    page.get_by_label("Token").fill("ana-long-and-secret")
    enter(page)
    page.keyboard.press("/")
    page.keyboard.type("4711")
    enter(page)
    assert page.locator("tbody tr").count() == 1
    tab_to(page, f"#{ticket}")
    enter(page)
    sees(page, "/order/country", "#notices")
    tab_to(page, "Correct and resubmit")
    enter(page)
    body = page.get_by_role("textbox", name="Body", exact=True)
    body.fill(body.input_value().replace("<total>", "<country>AT</country><total>"))
    tab_to(page, "Resubmit")
    enter(page)
    sees(page, "queued", "h1")
    either.installation.drain()
    sees(page, "done", "h1")

    assert "<country>AT</country>" in (either.folder / "out/AT/4711.xml").read_text()
    page.get_by_role("link", name="Changes").nth(2).click()
    sees(page, "<country>AT</country>", ".diff .added")
    page.get_by_role("link", name="Audit").click()
    assert page.locator("tbody td").all_inner_texts()[1:4] == [
        "ana",
        "edit",
        f"ticket {ticket}, with corrected body",
    ]


def test_an_upload_to_serve_is_watched_until_it_has_passed(either, page):
    server = either.installation.start(
        "serve", "--port", 0, "--processes", 1, stdout=subprocess.PIPE, text=True
    )
    url = listening(server)
    page.goto(f"{url}/pipelines/orders")
    page.get_by_role("button", name="Pause", exact=True).click()
    sees(page, "paused", "h1")
    page.get_by_role("link", name="Upload a document").click()
    page.get_by_label("Files").set_input_files(
        {"name": "a.xml", "mimeType": "text/xml", "buffer": orders(1, 2).encode()}
    )
    page.get_by_label("Attributes").fill("customer = ACME\n")
    page.get_by_role("button", name="Upload and watch").click()
    sees(page, "orders is paused", "#notices")

    assert page.request.post(f"{url}/v1/pipelines/orders/resume").ok
    sees(page, "All its forks are done.")
    assert page.locator("#forks tbody tr").count() == 2
    assert page.locator("#attributes dd").all_inner_texts() == ["a.xml", "ACME"]
    assert sorted(it.name for it in (either.folder / "out/DE").iterdir()) == ["1.xml", "2.xml"]
    server.terminate()
    assert server.wait(60) == 0


def test_a_group_of_failures_is_previewed_replayed_and_followed(desk, page):
    desk.run("orders", orders(1, 2, 3, broken=[1, 2, 3]))
    desk.run("notes", "no name")
    path = desk.folder / "pipelines/orders.yaml"
    desk.installation.deploy(orders=path.read_text().replace("/order/country", "/order/total"))
    desk.serve()

    page.goto(f"{desk.url}/failures")
    page.get_by_role("link", name="Replay…").first.click()
    page.get_by_role("button", name="Preview the outcome").click()
    sees(page, "out/9.50/3.xml")
    assert page.get_by_text("would be done").count() == 3
    assert not (desk.folder / "out").exists()
    page.get_by_role("button", name="Replay 3 tickets").click()
    sees(page, "3 queued")
    desk.installation.drain()
    sees(page, "All of them are done.")
    assert len(desk.failed()) == 1


def test_the_console_role_serves_pages_and_the_api(embedded):
    embedded.deploy(notes=NOTES)
    server = embedded.start("console", "--port", 0, stdout=subprocess.PIPE, text=True)
    with httpx.Client(base_url=listening(server), trust_env=False) as http:
        ticket = http.post("/v1/pipelines/notes/documents", content="hello").json()["ticket"]
        assert "hello" in http.get(f"/tickets/{ticket}").text
    server.terminate()
    assert server.wait(60) == 0


def test_markup_in_a_document_is_shown_as_text(desk, page):
    markup = "</textarea><svg onload=\"document.title='ran'\"><script>document.title='ran'</script></svg>"
    ticket = desk.run("notes", Document(markup.encode(), "image/svg+xml"), remark=markup)
    desk.serve()
    for path in ("", "/steps/0", "/steps/0/correct"):
        page.goto(f"{desk.url}/tickets/{ticket}{path}")
        assert page.locator("main svg, main script").count() == 0
        assert page.locator("pre, textarea").text_content() == markup
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the original").click()
    assert download.value.path().read_text() == markup
    assert page.title() != "ran"


def test_a_form_that_is_sent_unchanged_changes_nothing(desk, page):
    attributes = {"count": 7, "lines": "a\nb", "list": ["x", {"y": None}], "padded": " 007 "}
    ticket = desk.run("notes", Document("\nGrüße\n\n".encode("latin-1"), "text/plain", "latin-1", attributes))
    desk.serve()
    page.goto(f"{desk.url}/tickets/{ticket}/steps/0/correct")
    page.get_by_role("button", name="Resubmit").click()
    sees(page, "Replayed from")
    step = desk.installation.ticket(ticket)["steps"][-1]
    assert step["document"]["attributes"] == attributes
    assert "corrected" not in step["note"]
