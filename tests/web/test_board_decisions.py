"""A decision lands only on what the person saw. The page's clock stands still here, unless a test moves it."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from browsers import PATIENCE_MS, button, card, visit
from browsers import page as page
from clients import at, holding
from playwright.async_api import expect

TOO_SOON = "This just changed"


@pytest.fixture(autouse=True)
async def stopped_clock(page):
    await page.set_viewport_size({"width": 1366, "height": 620})
    await page.clock.pause_at(datetime.now(UTC) + timedelta(days=1))


@pytest.fixture
def ask(admin, agent):
    async def request_approval(title, **given):
        task = await agent.claim(await admin.create(title, **given))
        return await agent.change("taskRequestApproval", **holding(task), reason="May I?")

    return request_approval


async def look(page):
    """Lets the time pass that a person takes to see what is there."""
    await page.evaluate("document.fonts.ready")
    await page.clock.run_for(1000)
    # The font's arrival is a move too, which the board finds out about late.
    while await page.locator("[aria-disabled=true]").count():
        await page.clock.run_for(1000)


async def just_as_it_shows(locator):
    """Moves the clock in steps too small to see anything in, since the board rests between its reads."""
    async with asyncio.timeout(PATIENCE_MS / 1000):
        while not await locator.is_visible():
            await locator.page.clock.run_for(200)


async def point_at(locator):
    await locator.scroll_into_view_if_needed()
    box = await locator.bounding_box()
    await locator.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


async def click(page, count=1):
    """Clicks whatever is under the pointer. A count of 2 is the second half of a double click."""
    await page.mouse.down(click_count=count)
    await page.mouse.up(click_count=count)


async def decisions(admin):
    """Each request's state, by its task's title, oldest first."""
    tasks = (await admin.read("{ tasks { nodes { title approvals { nodes { state } } } } }"))["nodes"]
    return {task["title"]: [each["state"] for each in reversed(task["approvals"]["nodes"])] for task in tasks}


async def reject(page, within):
    """A deliberate decision, which also shows that no stray one came before it."""
    await within.get_by_label("Your answer").fill("No")
    await look(page)
    async with page.expect_response(lambda response: '"Reject"' in (response.request.post_data or "")):
        await button(within, "Reject").click()


async def test_a_decided_request_keeps_its_place_so_a_second_click_decides_nothing(page, admin, ask):
    await ask("Deploy")
    await ask("Wipe")
    await visit(page, admin, "/inbox")
    await expect(page.get_by_role("heading", level=2)).to_contain_text(["Deploy", "Wipe"])
    await look(page)
    place = await card(page, "Wipe").bounding_box()

    await point_at(button(card(page, "Deploy"), "Approve"))
    await click(page)
    await just_as_it_shows(page.get_by_role("link", name="Inbox 1"))
    await click(page, count=2)
    await look(page)
    await click(page)

    assert await decisions(admin) == {"Deploy": ["APPROVED"], "Wipe": ["PENDING"]}
    await expect(card(page, "Deploy")).to_contain_text("You approved it")
    assert await card(page, "Wipe").bounding_box() == place
    await reject(page, card(page, "Wipe"))
    assert await decisions(admin) == {"Deploy": ["APPROVED"], "Wipe": ["REJECTED"]}


async def test_requests_that_come_and_go_do_not_move_the_one_under_the_pointer(page, admin, ask):
    withdrawn = await ask("Withdrawn")
    await ask("Deploy")
    await visit(page, admin, "/inbox")
    await point_at(button(card(page, "Deploy"), "Approve"))
    await look(page)

    await admin.update(withdrawn, status="CANCELLED")
    await ask("Wipe")
    await just_as_it_shows(card(page, "Wipe"))
    await click(page)

    await expect(card(page, "Deploy")).to_contain_text("You approved it")
    assert await decisions(admin) == {"Deploy": ["APPROVED"], "Withdrawn": ["WITHDRAWN"], "Wipe": ["PENDING"]}
    await expect(card(page, "Withdrawn")).to_contain_text("No longer waiting")


async def test_a_click_just_after_the_list_moves_is_visibly_not_taken(page, admin, ask):
    # With nothing to scroll, the browser cannot hold the rows still by scrolling.
    await page.set_viewport_size({"width": 1366, "height": 1200})
    await ask("Deploy")
    await ask("Wipe")
    await visit(page, admin, "/inbox")
    await point_at(button(card(page, "Wipe"), "Approve"))
    await look(page)

    await ask("Fire", priority="EMERGENCY")
    await just_as_it_shows(card(page, "Fire"))
    await click(page)

    await expect(card(page, "Deploy").get_by_role("alert")).to_contain_text(TOO_SOON)
    await reject(page, card(page, "Deploy"))
    assert await decisions(admin) == {"Fire": ["PENDING"], "Deploy": ["REJECTED"], "Wipe": ["PENDING"]}


async def test_scrolling_and_typing_cause_no_wait(page, admin, ask):
    for title in ("First", "Second", "Third", "Fourth", "Last"):
        await ask(title)
    await visit(page, admin, "/inbox")
    await expect(card(page, "Last")).to_be_attached()
    await look(page)

    async with page.expect_console_message():
        await page.evaluate("addEventListener('scroll', () => console.log('scrolled'), {capture: true, once: true})")
        await point_at(button(card(page, "Last"), "Approve"))
    await click(page)
    await expect(card(page, "Last")).to_contain_text("You approved it")
    await button(card(page, "Fourth"), "Approve").click()
    await expect(card(page, "Fourth")).to_contain_text("You approved it")

    await card(page, "Third").get_by_label("Your answer").fill("An answer\nthat\nmakes\nits field\ngrow")
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(card(page, "Third")).to_contain_text("You rejected it")


@pytest.mark.parametrize("path", ["/inbox", "/tasks/1"])
async def test_a_request_that_is_replaced_under_the_pointer_is_not_approved(page, admin, agent, ask, path):
    task = await ask("Deploy")
    await visit(page, admin, path)
    await point_at(button(page, "Approve"))
    await look(page)

    # Held back, so that the page goes from one request straight to the next.
    replaced = asyncio.Event()

    async def hold(route):
        await replaced.wait()
        await route.fallback()

    await page.route("**/graphql", hold)
    claimed = await agent.claim(await admin.change("taskApprove", **at(task)))
    await agent.do("taskRequestApproval", **holding(claimed), reason="And wipe?")
    replaced.set()
    await just_as_it_shows(page.get_by_text("And wipe?").first)
    await look(page)
    await click(page)

    await look(page)
    assert await decisions(admin) == {"Deploy": ["APPROVED", "PENDING"]}
    for box in await page.get_by_role("checkbox").all():
        await box.check()
    await reject(page, page.locator("form", has=button(page, "Reject")))
    assert await decisions(admin) == {"Deploy": ["APPROVED", "REJECTED"]}


async def test_a_request_whose_task_changed_has_to_be_read_again(page, admin, ask):
    task = await ask("Deploy")
    await visit(page, admin, "/tasks/1")
    await expect(button(page, "Approve")).to_be_visible()
    await admin.change("taskRestore", **at(await admin.change("taskArchive", **at(task))))
    await admin.do("activityAppend", type="NOTE", body="Restored", taskIds=[task["id"]])
    await just_as_it_shows(page.get_by_text("Restored"))
    await look(page)

    await button(page, "Approve").click()
    await expect(page.get_by_label("I have read it again")).to_be_focused()
    await page.keyboard.press("Space")
    await reject(page, page)
    assert await decisions(admin) == {"Deploy": ["REJECTED"]}


async def test_someone_elses_text_is_replaced_only_after_it_was_in_view_and_given_up(page, admin, agent):
    task = await admin.create(description="A line\n" * 30)
    await visit(page, admin, "/tasks/1")
    await button(page, "Edit").click()
    await page.get_by_label("Title", exact=True).fill("Mine")
    await page.get_by_label("Part of").focus()
    task = await agent.update(task, title="Theirs")
    await just_as_it_shows(page.locator("h1", has_text="Theirs"))
    await look(page)

    await point_at(button(page, "Save"))
    await click(page)
    await expect(page.get_by_text("Someone changed this task")).to_be_in_viewport(ratio=1)
    await click(page, count=2)
    await expect(page.get_by_text("They changed it to: Theirs")).to_be_in_viewport(ratio=1)
    await look(page)
    await click(page)
    await expect(page.get_by_label("Replace it with mine")).to_be_focused()

    # Giving up one text is not giving up the next.
    await page.keyboard.press("Space")
    await agent.update(task, title="Theirs again")
    await button(page, "Save").click()
    await expect(page.get_by_text("They changed it to: Theirs again")).to_be_visible()
    await expect(page.get_by_label("Replace it with mine")).not_to_be_checked()

    await page.get_by_label("Replace it with mine").check()
    await button(page, "Save").click()
    await expect(page.get_by_role("dialog")).to_have_count(0)
    assert await admin.task(task, "title") == {"title": "Mine"}


async def test_a_held_or_repeated_enter_does_not_pass_a_warning(page, admin, agent, task):
    await visit(page, admin, "/tasks/1")
    await button(page, "Edit").click()
    await page.get_by_label("Title", exact=True).fill("Mine")
    await agent.update(task, priority="HIGH")
    warning = page.get_by_text("Someone changed this task")

    await page.keyboard.down("Enter")
    await expect(warning).to_be_visible()
    await look(page)
    await page.keyboard.down("Enter")
    await page.keyboard.up("Enter")
    assert await warning.is_visible()

    await agent.update(await admin.task(task), priority="LOW")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("dialog").get_by_label("Priority")).to_have_value("LOW")
    await expect(warning).to_be_visible()
    for _ in range(5):
        await page.keyboard.press("Enter")
        await page.clock.run_for(300)
    await expect(page.get_by_text(TOO_SOON)).to_be_visible()
    assert await admin.task(task, "title") == {"title": "A task"}

    await look(page)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("dialog")).to_have_count(0)
    assert await admin.task(task, "title priority") == {"title": "Mine", "priority": "LOW"}


@pytest.mark.parametrize("action", ["Revoke", "Replace token"])
async def test_a_confirmation_that_opens_under_the_pointer_takes_no_stray_click(page, admin, agent, action):
    await visit(page, admin, "/agents")
    await button(page, action).click()
    dialog = page.get_by_role("dialog")

    await point_at(button(dialog, action))
    await click(page)
    await expect(dialog.get_by_role("alert")).to_contain_text(TOO_SOON)
    await look(page)
    await click(page, count=2)
    await expect(dialog.get_by_role("alert")).to_contain_text("A double click counts once")
    assert (await agent.post("{ viewer { id } }")).status == 200


async def test_a_stray_click_does_not_close_a_token_that_is_shown_once(page, admin):
    await visit(page, admin, "/agents")
    await button(page, "New agent").click()
    await page.keyboard.type("Reviewer\n")

    await point_at(button(page, "Done"))
    await click(page)
    await expect(page.get_by_role("dialog", name="Token for Reviewer")).to_contain_text(TOO_SOON)
