"""Once a person has signed out, the browser keeps nothing of theirs for the next."""

import pytest
from browsers import button, region, titles, visit
from browsers import page as page
from playwright.async_api import expect

SECRET = "Confidential"

# Notes what a page holds as it comes out of the back/forward cache, before any of its own code has run.
REPORT_RESTORED = """
    const notes = localStorage;
    window.restored = () => notes.restored;
    addEventListener("pageshow", ({ persisted }) => {
        if (persisted) notes.restored = document.title + document.getElementById("root").textContent;
    });
"""


@pytest.fixture
async def stranger(new_workspace):
    stranger = await new_workspace()
    await stranger.create("The stranger's")
    return stranger


async def sign_in(page, client):
    await page.get_by_label("Token").fill(client.token)
    await button(page, "Sign in").click()
    await expect(button(page, "Sign out")).to_be_visible()


async def sign_out(page):
    await button(page, "Sign out").click()
    await expect(page.get_by_label("Token")).to_be_visible()


async def travel(page, steps):
    """Goes back or forward, and waits for the page to load afresh."""
    async with page.expect_event("load"):
        await page.evaluate("steps => { setTimeout(() => history.go(steps)) }", steps)


async def stored(page):
    """Read through a frame, whose storage no script of the page has stood in for."""
    return await page.evaluate("""() => {
        const frame = document.body.appendChild(document.createElement("iframe")).contentWindow;
        return JSON.stringify([frame.localStorage, frame.sessionStorage]);
    }""")


async def run_secret_operation(page):
    await expect(region(page, "Operation Editor")).to_contain_text("mutation Create")
    await button(page, "Find").click()
    await expect(region(page, "Operation Editor")).to_contain_text("query Find")
    await region(page, "Operation Editor").click()
    await page.keyboard.press("Control+a")
    await page.keyboard.insert_text(f"query {SECRET} {{ tasks {{ nodes {{ title }} }} }}")
    await expect(button(page, SECRET)).to_be_visible()
    await button(page, "Run operation").click()
    await expect(region(page, "Result Window")).to_contain_text("nodes")


async def test_back_after_signing_out_shows_nothing_of_the_board(page, admin, stranger):
    await admin.create(SECRET)
    await page.add_init_script(REPORT_RESTORED)
    await visit(page, admin, "/tasks/1")
    await expect(page.locator("h1")).to_contain_text(SECRET)
    await page.get_by_role("link", name="GraphiQL").click()
    await sign_out(page)

    await travel(page, -1)
    await expect(page.get_by_label("Token")).to_be_visible()
    assert await page.evaluate("restored()") == "Claimboard"
    await sign_in(page, stranger)
    await expect(page.locator("h1")).to_contain_text("The stranger's")


async def test_forward_after_someone_else_signs_in_shows_their_own_graphiql(page, admin, stranger):
    await admin.create(SECRET)
    await page.add_init_script(REPORT_RESTORED)
    await visit(page, admin)
    await page.get_by_role("link", name="GraphiQL").click()
    await run_secret_operation(page)
    await travel(page, -1)
    await sign_out(page)
    await sign_in(page, stranger)
    await expect(titles(page, "Open")).to_have_text(["The stranger's"])

    await travel(page, 1)
    await expect(button(page, "Find")).to_be_visible()
    assert await page.evaluate("restored()") == "Claimboard GraphiQL"
    assert SECRET not in await stored(page)
    await run_secret_operation(page)
    await expect(region(page, "Result Window")).to_contain_text("The stranger's")


async def test_a_link_left_in_the_tabs_history_does_not_sign_in(page, admin):
    # A page whose script never arrives cannot take the token out of its address.
    await page.route("**/*.js", lambda route: route.abort())
    await page.goto(f"{admin.http.make_url('/inbox')}#token={admin.token}")
    # Keeps it out of the back/forward cache, so that going back runs the script.
    await page.evaluate("addEventListener('unload', () => {})")
    await page.unroute_all()
    await visit(page, admin)
    await sign_out(page)

    await travel(page, -1)
    await expect(page.get_by_label("Token")).to_be_visible()
    history = await (await page.context.new_cdp_session(page)).send("Page.getNavigationHistory")
    assert [entry["url"] for entry in history["entries"] if admin.token in entry["url"]] == []


async def test_after_signing_out_the_link_works_in_no_tab_until_its_token_is_pasted(page, admin):
    await visit(page, admin)
    await page.get_by_role("link", name="GraphiQL").click()
    await sign_out(page)

    # As when it is picked from the browser's history list.
    tab = await page.context.new_page()
    await tab.goto(f"{admin.http.make_url('/')}#token={admin.token}")
    await expect(tab.get_by_role("alert")).to_contain_text("That link was signed out of")
    await sign_in(tab, admin)
    await visit(page, admin)


@pytest.mark.parametrize("leave", ["signs out", "is replaced by a link"])
async def test_graphiql_keeps_nothing_that_was_typed_for_the_next_person(page, admin, stranger, leave):
    url = admin.http.make_url("/graphiql")
    await page.goto(f"{url}#token={admin.token}")
    await run_secret_operation(page)
    await page.get_by_role("button", name="Save operation").click()
    await button(page.get_by_role("dialog"), "Save").click()
    await expect(page.get_by_role("dialog")).to_have_count(0)
    await page.wait_for_function("text => sessionStorage.getItem('graphiql:tabState')?.includes(text)", arg=SECRET)
    assert SECRET not in str(await page.context.storage_state()), "It would outlive the tab."
    await page.reload()
    await expect(button(page, SECRET)).to_be_visible()

    if leave == "signs out":
        await sign_out(page)
        assert SECRET not in await stored(page)
        await sign_in(page, stranger)
    else:
        await page.goto(f"{url}#token={stranger.token}")
    await expect(button(page, "Find")).to_be_visible()
    assert SECRET not in await stored(page)
    for panel in ("History", "Collections"):
        await button(page, f"Show {panel}").click()
        await expect(button(page, f"Hide {panel}")).to_be_visible()
        await expect(page.locator("body")).not_to_contain_text(SECRET)


@pytest.mark.parametrize("path", ["/", "/graphiql"])
async def test_what_graphiql_left_in_local_storage_is_removed(page, admin, path):
    await page.goto(str(admin.http.make_url("/assets/none")))
    for name in ("queries", "tabState", "headers", "variables", "collections"):
        await page.evaluate("([name, text]) => localStorage.setItem(`graphiql:${name}`, text)", [name, SECRET])

    await page.goto(str(admin.http.make_url(path)))
    await expect(page.get_by_label("Token")).to_be_visible()
    assert SECRET not in await stored(page)
