"""What people do on the board."""

import json

from browsers import button, card, region, titles, visit
from browsers import page as page
from clients import Client, holding
from playwright.async_api import expect


async def test_a_task_is_created_opened_and_annotated_by_keyboard(page, admin):
    await visit(page, admin)
    await expect(page.get_by_text("No tasks yet")).to_be_visible()

    await page.keyboard.press("n")
    await page.keyboard.type("Write the notes")
    await page.keyboard.press("Tab")
    await page.keyboard.type("For the release")
    await page.get_by_label("Due", exact=True).fill("2040-01-02T09:00")
    await page.get_by_label("Waits for").fill("#99")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("Blocked by:")
    await page.get_by_label("Waits for").clear()
    await page.keyboard.press("Enter")
    await expect(titles(page, "Open")).to_have_text(["Write the notes"])
    await expect(button(page, "New task")).to_be_focused()

    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await page.get_by_label("Note").fill("Mention the fix")
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(region(page, "Timeline").get_by_role("listitem").first).to_contain_text("Mention the fix")
    await expect(page.get_by_label("Note")).to_be_empty()
    assert await admin.read("{ tasks { nodes { description dueAt } } }") == {
        "nodes": [{"description": "For the release", "dueAt": "2040-01-02T00:00:00+00:00"}]
    }


async def test_a_conflict_keeps_what_was_typed_and_the_other_writers_changes(page, admin, agent, task):
    await visit(page, admin, f"/tasks/{task['number']}")
    await button(page, "Edit").click()
    await page.get_by_label("Title").fill("My title")
    await agent.update(task, title="Their title", priority="HIGH")
    await expect(page.locator("h1")).to_contain_text("Their title")

    await button(page, "Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("Someone changed this task")
    await expect(page.get_by_label("Title")).to_have_value("My title")
    await expect(page.get_by_text("They changed it to: Their title")).to_be_visible()
    await expect(page.get_by_label("Priority")).to_have_value("HIGH")

    await page.get_by_label("Replace it with mine").check()
    await button(page, "Save").click()
    await expect(page.get_by_role("heading", level=1)).to_contain_text("My title")
    assert await admin.task(task, "title priority") == {"title": "My title", "priority": "HIGH"}


async def test_requests_are_approved_and_rejected_from_the_inbox(page, admin, agent):
    deploy, wipe = [await agent.claim(await admin.create(title)) for title in ("Deploy", "Wipe")]
    for task in (deploy, wipe):
        await agent.do("taskRequestApproval", **holding(task), reason="May I?")
    await visit(page, admin)
    await page.get_by_role("link", name="Inbox 2").click()

    await button(card(page, "Wipe"), "Reject").click()
    await expect(page.get_by_role("alert")).to_contain_text("Say why")
    await card(page, "Wipe").get_by_label("Your answer").fill("Too risky")
    await button(card(page, "Wipe"), "Reject").click()
    await expect(card(page, "Wipe")).to_contain_text("You rejected it")
    await button(card(page, "Deploy"), "Approve").click()

    await expect(page.get_by_text("Nothing to decide")).to_be_visible()
    await button(page, "Clear those that are done").click()
    await expect(page.get_by_role("article")).to_have_count(0)
    assert (await admin.task(deploy))["status"] == "OPEN"
    assert await admin.task(wipe, "status failureReason") == {"status": "REJECTED", "failureReason": "Too risky"}


async def test_a_claim_is_revoked_with_a_reason(page, admin, claimed):
    await visit(page, admin, f"/tasks/{claimed['number']}")
    await button(page, "Revoke claim").click()
    await page.get_by_label("Reason").fill("Wrong approach")
    await page.get_by_label("Leave the task").select_option("BLOCKED")
    await button(page.get_by_role("dialog"), "Revoke claim").click()

    await expect(region(page, "Timeline").get_by_role("listitem").first).to_contain_text("Admin revoked attempt 1")
    assert await admin.task(claimed, "status attempts { nodes { reason } }") == {
        "status": "BLOCKED",
        "attempts": {"nodes": [{"reason": "Wrong approach"}]},
    }


async def test_an_admin_issues_replaces_and_revokes_a_token(page, admin, http):
    async def copied(name):
        await button(region(page, name), "Copy").click()
        await expect(button(region(page, name), "Copied")).to_be_visible()
        return await page.evaluate("navigator.clipboard.readText()")

    async def status_of(token):
        return (await Client(http, token, None, None).post("{ viewer { id } }")).status

    await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await visit(page, admin, "/agents")
    await button(page, "New agent").click()
    await page.keyboard.type("Reviewer\n")
    first, url = await copied("Token"), str(http.make_url(""))
    assert await status_of(first) == 200
    assert json.loads(await copied("MCP over HTTP"))["mcpServers"] == {
        "claimboard": {"type": "http", "url": f"{url}/mcp", "headers": {"Authorization": f"Bearer {first}"}}
    }
    environment = {"CLAIMBOARD_URL": url, "CLAIMBOARD_TOKEN": first}
    assert json.loads(await copied("MCP over stdio"))["mcpServers"] == {
        "claimboard": {"command": "claimboard", "args": ["mcp"], "env": environment}
    }
    await page.keyboard.press("Escape")

    await button(page, "Replace token").click()
    await button(page.get_by_role("dialog"), "Replace token").click()
    second = await copied("Token")
    assert (await status_of(first), await status_of(second)) == (401, 200)
    await button(page, "Done").click()

    await button(page, "Revoke").click()
    await button(page.get_by_role("dialog"), "Revoke").click()
    await expect(page.get_by_role("listitem")).to_have_count(1)
    assert await status_of(second) == 401
