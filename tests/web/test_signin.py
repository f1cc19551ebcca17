"""A real daemon behind nginx, from an alert's link to a verdict."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from kmwatch.demo.simulation import Fault, simulate
from kmwatch.web import signin
from tests.commands import run_here
from tests.servers import Server, free_port, wait_for
from tests.web.canned import AWKWARD, Canned, alert, summary

TOKEN = {"Authorization": "Bearer the-token"}
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log access.log;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        location /water/ {{ proxy_pass {daemon}/; proxy_set_header X-Forwarded-Proto $scheme; }}
        location /other {{
            default_type text/html;
            return 200 '<form method=post action="$arg_to"><button name=order value=ack>Win</button></form>';
        }}
    }}
}}
"""


def command(service, *words):
    options = ["--config", service.config_file, "--state", service.state]
    done = run_here(*words, *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_from_an_alert_to_a_verdict_behind_a_proxy(program, running, tmp_path, mosquitto, daemon, page):
    port = free_port()
    site = f"http://127.0.0.1:{port}/water/"
    service = daemon(f"http.url = '{site}'\nvariables.do.min = 4")
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, daemon=service.url))
    running(Server([program("nginx"), "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"], port, tmp_path))
    heard, record = (
        running(mosquitto.collect("kmwatch/alerts/#")),
        simulate("river", 60, faults=[Fault("step", "do", 50, 10, -7)]),
    )
    mosquitto.publish([("stations/weir/readings", [record.message(row) for row in range(60)])])
    opened = wait_for(heard.json, "the alert")[0]
    answers = []
    page.on("response", lambda response: answers.append((response.url, response.status)))

    page.goto(opened["url"])
    expect(page.locator(".involved path.line")).to_be_visible()
    expect(page.get_by_role("button", name="Acknowledge")).to_be_disabled()
    words = page.locator(".hint code").text_content().split()[1:]
    link = command(service, *words, "--name", "Ann", "--listen", service.listen).split()[-1]
    page.goto(link)
    assert page.url == opened["url"]
    assert [(each["path"], each["httpOnly"]) for each in page.context.cookies()] == [("/water", True)]

    page.get_by_label("Note").fill("Called <b>the works</b>.\nThey know.")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("#now")).to_contain_text("By Ann")
    expect(page.locator("#story q")).to_have_text("Called <b>the works</b>. They know.")
    for pressed in ("true", "false", "true"):
        page.get_by_role("button", name="It is real").click()
        expect(page.get_by_role("button", name="It is real")).to_have_attribute("aria-pressed", pressed)
    page.locator("summary", has_text="Maintenance").click()
    page.get_by_role("button", name="Start maintenance").click()
    expect(page.locator("#now")).to_contain_text("Closed for maintenance")
    page.get_by_role("button", name="End now").click()
    expect(page.locator(".notice.maintenance")).to_have_count(0)
    done = [(each["action"], each["by"]) for each in reversed(service.get("/api/actions").json())]
    assert done == [(action, "Ann") for action in ("ack", "real", "unlearn", "real", "maintenance", "resume")]

    page.get_by_role("link", name="weir", exact=True).click()
    with page.expect_download() as readings:
        page.get_by_role("link", name="Download these readings").click()
    assert len(readings.value.path().read_text("utf-8").splitlines()) == 1 + 60
    with page.expect_download() as report:
        page.get_by_role("link", name="Report on this period").click()
    command(service, "report", "weir", "--out", tmp_path / "report.html")
    for text in (report.value.path().read_text("utf-8"), (tmp_path / "report.html").read_text("utf-8")):
        assert re.search(r"at least 4</td>\s*<td>2\.5</td>", text)
        assert "Verdict: real" in text
    assert all(url.startswith(site) and status < 400 for url, status in answers), answers

    # Another application on the same host shares the cookies' site, and must still be refused.
    page.goto(f"http://127.0.0.1:{port}/other?to=/water/station")
    page.get_by_role("button").click()
    expect(page.locator("#refusal")).to_contain_text("did not come from a current page")

    page.goto(site)
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator(".who")).to_have_count(0)
    assert page.goto(link).status == 403
    assert (service.state / "token").read_text().strip() not in (tmp_path / "access.log").read_text()


@pytest.fixture
def site(serve):
    daemon = Canned([summary(AWKWARD)], [alert(AWKWARD, id="i")])
    daemon.submit = lambda *commands: client.orders.extend(commands)
    client = serve(daemon)
    client.orders = []
    return client


def invitation(site):
    return "/" + site.post("/api/login", json={"name": "Ann"}, headers=TOKEN).json()["path"]


def proof_on(site):
    return re.search(r'name="proof" value="(.*?)"', site.get("/incident?id=i").text)[1]


def test_a_form_needs_the_cookie_and_its_own_proof_from_our_own_origin(site):
    def press(order="ack", headers=None, **fields):
        return site.post(
            "/incident?id=i", data={"order": order, "incident": "i", **fields}, headers=headers
        ).status_code

    assert site.post("/api/login", json={"name": "Eve"}).status_code == 401
    assert press() == 403
    site.get(invitation(site))
    earlier = proof_on(site)
    site.get(invitation(site))
    proof = proof_on(site)
    assert [press(), press(proof=earlier), press(proof="é")] == [403] * 3
    assert press(proof=proof, headers={"Sec-Fetch-Site": "same-site"}) == 403
    assert press("forget", proof=proof) == 400
    assert site.post("/api/ack", json={"incident": "i"}).status_code == 401
    assert site.orders == []
    assert press(proof=proof, by="someone else") == 303
    assert [(order.action, order.by) for order in site.orders] == [("ack", "Ann")]


def test_a_link_expires_and_a_cookie_cannot_be_made_up(site, monkeypatch):
    answer = site.get(invitation(site), headers={"X-Forwarded-Proto": "https"})
    assert "; Secure" in answer.headers["set-cookie"]
    ((name, value),) = site.cookies.items()
    for cookie, signed_in in ((value, True), (f"X{value[1:]}", False)):
        text = httpx.get(site.base_url, headers={"Cookie": f"{name}={cookie}"}, trust_env=False, verify=False).text
        assert ("Signed in as Ann" in text) == signed_in
    site.cookies.clear()
    monkeypatch.setattr(signin, "LINK_SECONDS", -1)
    assert site.get(invitation(site)).status_code == 403


def test_any_name_survives_a_form_and_a_note_being_typed_survives_a_refresh(site, page):
    page.clock.install()
    page.goto(f"{site.base_url}{invitation(site)}")
    page.locator(".stations a").click()
    page.get_by_label("Note").fill("100% fouled")
    page.locator("h1").click()
    with page.expect_response("**/station?*"):
        page.clock.fast_forward(6000)
    with page.expect_navigation():
        page.get_by_role("button", name="Add note").click()
    assert [(order.station, order.note) for order in site.orders] == [(AWKWARD, "100% fouled")]
