"""What the board shows."""

import gzip
import re
from datetime import UTC, datetime, timedelta

from browsers import button, card, heading, intercept, region, titles, visit, watch
from browsers import page as page
from clients import holding
from playwright.async_api import expect

MARKUP = "<img src=x onerror=alert(1)> <b>bold</b>"


async def test_columns_count_exactly_put_emergencies_first_and_keep_their_filters_in_the_url(page, admin, agent):
    drafts = [{"title": f"Chore {number:02}"} for number in range(30)]
    await admin.do("taskCreateMany", tasks=[{"title": "Zero hour", "priority": "EMERGENCY"}, *drafts])
    await agent.complete(await admin.create("Shipped", labels=["ops"]))
    await admin.create("Dropped", status="CANCELLED")
    await visit(page, admin)

    await expect(heading(page, "Open")).to_have_text("Open 31")
    await expect(titles(page, "Open").first).to_have_text("Zero hour")
    await page.get_by_label("Sort").select_option("title")
    await button(page, "Show more (6 left)").click()
    await expect(titles(page, "Open")).to_have_text(["Zero hour", *(draft["title"] for draft in drafts)])
    await button(page, "Cancelled 1").click()
    await expect(titles(page, "Finished")).to_have_text(["Dropped"])

    await page.keyboard.press("/")
    await page.keyboard.type("chore 1")
    await expect(heading(page, "Open")).to_have_text("Open 10")
    await page.reload()
    await expect(page.get_by_label("Search by title")).to_have_value("chore 1")
    await expect(titles(page, "Open")).to_have_text([f"Chore {number}" for number in range(10, 20)])
    await page.get_by_label("Priority").select_option("LOW")
    await page.get_by_role("link", name="Show all tasks").click()
    await page.get_by_label("Label").fill("ops")
    await expect(page.get_by_role("article")).to_have_text([re.compile("Shipped")])


async def test_cards_show_holders_leases_and_trouble_whatever_the_browsers_clock_says(page, admin, agent, expire):
    held = await agent.claim(await admin.create("Held"), leaseSeconds=600)
    await expire(await agent.claim(await admin.create("Abandoned")))
    await admin.create("Late", dueAt="2020-01-01T00:00:00Z")
    plan = await admin.create("Plan", blockedByIds=[held["id"]])
    await admin.create("Dependent", parentId=plan["id"])
    await page.clock.install(time=datetime.now(UTC) + timedelta(hours=5))
    await visit(page, admin)

    await expect(card(page, "Held")).to_contain_text("An agent")
    await expect(card(page, "Held").get_by_role("timer")).to_have_text(re.compile(r"^[89]:\d\d"))
    await expect(card(page, "Abandoned")).to_contain_text("Interrupted")
    await expect(card(page, "Late")).to_contain_text("Overdue")
    await expect(card(page, "Dependent")).to_contain_text(f"Waits for #{held['number']}")
    await page.clock.fast_forward("10:05")
    await expect(card(page, "Held")).to_contain_text("Interrupted")


async def test_a_card_can_wait_for_a_time_that_is_not_its_own(page, admin):
    await admin.create("Own", notBefore="2100-01-01T00:00:00Z")
    await admin.create("None")
    await admin.create("Past", notBefore="2020-01-01T00:00:00Z")

    async def hold_all_back(route):
        answer = await (await route.fetch()).json()
        for task in answer["data"]["open"]["nodes"]:
            task["unclaimableReasons"] = ["NOT_BEFORE"]
        await route.fulfill(json=answer)

    await intercept(page, "Board", hold_all_back)
    await visit(page, admin)
    await expect(card(page, "Own")).to_contain_text("Claimable in")
    await expect(card(page, "None")).to_contain_text("Its plan starts later")
    await expect(card(page, "Past")).to_contain_text("Its plan starts later")


async def test_agents_beyond_the_first_page_can_be_chosen(page, admin):
    agents = [await admin.add_agent(name=f"Agent {number}") for number in range(201)]
    await admin.create("Theirs", assignedAgentId=agents[-1].id)
    await admin.create("Nobody's")
    await visit(page, admin)

    await page.get_by_label("Agent", exact=True).select_option(label="Assigned to Agent 200")
    await expect(titles(page, "Open")).to_have_text(["Theirs"])
    await admin.add_agent(name="Newcomer")
    await expect(page.get_by_role("option", name="Assigned to Newcomer")).to_be_attached()


async def test_a_tasks_page_tells_its_story_and_leads_to_its_records_brief(page, admin, agent):
    record = await admin.record("Billing")
    blocker = await agent.complete(await admin.create("Design"))
    links = [{"type": "PROJECT", "id": record["id"]}]
    task = await admin.create(
        "Build", description="The details", blockedByIds=[blocker["id"]], links=links, budgetUsd=2
    )
    await admin.create("Launch", blockedByIds=[task["id"]])
    released = await agent.change("taskClaimRelease", **holding(await agent.claim(task)), status="OPEN", reason="Stuck")
    await agent.do("usageRecord", taskId=task["id"], costUsd="1.5")
    await agent.do("taskRequestApproval", **holding(await agent.claim(released)), reason="May I?")
    await visit(page, admin)

    await card(page, "Build").click()
    await expect(page.get_by_text("The details")).to_be_visible()
    await expect(page.get_by_role("list", name="Waits for")).to_contain_text("Design")
    await expect(page.get_by_role("list", name="Holds up")).to_contain_text("Launch")
    await expect(region(page, "Cost")).to_contain_text("$1.50 of $2.00")
    story = ["May I?", "began attempt 2", "Stuck", "began attempt 1", "requested this task"]
    await expect(region(page, "Timeline").get_by_role("listitem")).to_contain_text(story)

    await page.get_by_role("link", name="Billing").click()
    await expect(titles(page, "Outstanding tasks")).to_have_text(["Build"])
    await page.get_by_text("As an agent reads it").click()
    await expect(region(page, "Markdown")).to_contain_text("Build")
    await page.get_by_role("link", name="Records").click()
    await expect(page.get_by_role("listitem")).to_have_text([re.compile("Billing")])


async def test_every_view_keeps_text_as_text_fits_a_phone_and_leaks_no_token(page, admin):
    text = MARKUP + "W" * 300
    agent, record = await admin.add_agent(name=text), await admin.record(text)
    task = await admin.create(text, description=text, labels=[MARKUP], links=[{"type": "PROJECT", "id": record["id"]}])
    await admin.create(text, blockedByIds=[task["id"]])
    await agent.do("activityAppend", type="NOTE", body=text, sourceRefs=[text], taskIds=[task["id"]])
    await agent.do("taskRequestApproval", **holding(await agent.claim(task)), reason=text)
    await page.set_viewport_size({"width": 360, "height": 740})
    requested, complaints = watch(page)

    for path in ("/", f"/tasks/{task['number']}", "/inbox", "/records", f"/records/{record['id']}", "/agents"):
        await visit(page, admin, path)
        main = page.get_by_role("main")
        await expect(main).to_contain_text(text)
        await expect(main.locator("img, b")).to_have_count(0)
        assert await main.evaluate("main => Math.max(main.scrollWidth, document.body.scrollWidth)") == 360, path
        assert page.url == str(admin.http.make_url(path))
    assert [url for url in requested if admin.token in url or not url.startswith(str(admin.http.make_url("/")))] == []
    assert complaints == []


async def test_readers_and_requesters_are_offered_only_what_they_may_do(page, admin, task):
    await visit(page, await admin.add_agent("READER", "HUMAN"), f"/tasks/{task['number']}")
    await expect(region(page, "Timeline")).to_be_visible()
    await expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)

    await visit(page, await admin.add_agent("REQUESTER", "HUMAN"), f"/tasks/{task['number']}")
    await expect(page.get_by_text("There is no such task")).to_be_visible()
    await expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Board", "Inbox", "GraphiQL"])
    await page.get_by_role("link", name="Back to the board").click()
    await button(page, "New task").click()
    await page.get_by_label("Title", exact=True).fill("Mine")
    await button(page, "Create task").click()
    await card(page, "Mine").click()
    await expect(region(page, "Timeline")).to_contain_text("requested this task")
    await expect(page.get_by_role("alert")).to_have_count(0)


async def test_a_requester_follows_a_task_that_others_work_on(page, admin, agent):
    requester = await admin.add_agent("REQUESTER", "HUMAN")
    claimed = await agent.claim(await requester.create("Mine"))
    released = await agent.change("taskClaimRelease", **holding(claimed), status="OPEN", reason="Stuck")
    await agent.do("taskRequestApproval", **holding(await agent.claim(released)), reason="May I?")
    asked = []
    page.on("request", lambda request: asked.append(request.post_data or ""))

    for path, text in (("/", "Mine"), ("/inbox", "May I?"), ("/tasks/1", "released attempt 1")):
        await visit(page, requester, path)
        await expect(page.get_by_role("main")).to_contain_text(text)
        await expect(page.get_by_role("alert")).to_have_count(0)
    assert [body for body in asked if re.search(r"\b(teams|agents)\b", body)] == []


async def test_the_board_has_a_strict_policy_and_under_250_kb_of_compressed_javascript(http):
    response = await http.get("/")
    policy = response.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "require-trusted-types-for" in policy and "unsafe" not in policy

    scripts = re.findall(r'"(/assets/[^"]+\.js)"', await response.text())
    sent = [await (await http.get(script, auto_decompress=False)).read() for script in scripts]
    assert b"taskCounts" in b"".join(map(gzip.decompress, sent))
    assert sum(map(len, sent)) < 250_000


async def test_json_is_shown_as_text(page, admin):
    task = await admin.create(input={"z_key": "<b>HIGH</b>", "aKey": []})
    await visit(page, admin, f"/tasks/{task['number']}")
    shown = page.get_by_role("group").filter(has_text="Input").locator("pre")
    await expect(shown).to_have_text('{ "z_key": "<b>HIGH</b>", "aKey": [] }')
    await admin.update(task, input=False)
    await expect(shown).to_have_text("false")
    await admin.do("activityAppend", type="NOTE", body="Counted", taskIds=[task["id"]], data=0)
    await expect(region(page, "Timeline").locator("pre")).to_have_text("0")
