"""The board stays right while things change and connections fail."""

import asyncio

from browsers import button, heading, intercept, titles, visit
from browsers import page as page
from playwright.async_api import expect


async def test_cards_move_live_and_catch_up_after_a_reconnection(page, admin, agent, task):
    sockets, reachable = [], True

    async def relay(socket):
        if reachable:
            sockets.append(socket)
            socket.connect_to_server()
        else:
            await socket.close()

    await page.route_web_socket("**/graphql", relay)
    await visit(page, admin)
    await expect(titles(page, "Open")).to_have_text(["A task"])
    claimed = await agent.claim(task)
    await expect(titles(page, "In progress")).to_have_text(["A task"])

    reachable = False
    await sockets[0].close()
    await expect(page.get_by_role("status")).to_have_text("Reconnecting")
    await agent.complete(claimed)
    reachable = True
    await expect(page.get_by_role("status")).to_have_text("Live")
    await expect(titles(page, "Finished")).to_have_text(["A task"])
    await admin.create("Afterwards")
    await expect(titles(page, "Open")).to_have_text(["Afterwards"])


async def test_a_hundred_events_during_one_read_cause_one_more(page, admin):
    reads, events, answered, released = [], asyncio.Queue(), asyncio.Event(), asyncio.Event()

    async def hold(route):
        reads.append(route)
        response = await route.fetch()
        answered.set()
        await released.wait()
        await route.fulfill(response=response)

    def count_events(socket):
        socket.on("framereceived", lambda frame: '"next"' in frame and events.put_nowait(frame))

    page.on("websocket", count_events)
    await intercept(page, "Board", hold)
    await visit(page, admin)
    await answered.wait()
    await admin.do("taskCreateMany", tasks=[{"title": "One of many"}] * 100)
    for _ in range(100):
        await events.get()
    released.set()

    await expect(heading(page, "Open")).to_have_text("Open 100")
    assert len(reads) == 2


async def test_a_lost_answer_is_retried_and_its_replay_does_not_rewind_the_page(page, admin, agent, task):
    answers = []

    async def lose_the_first(route):
        response = await route.fetch()
        answers.append((await response.json())["data"]["result"]["task"])
        if len(answers) > 1:
            return await route.fulfill(response=response)
        await agent.update(answers[0], title="Newer")
        await expect(page.locator("h1")).to_contain_text("Newer")
        # From here on, no refetch can put a rewound page right.
        await intercept(page, "Task", lambda route: route.abort())
        return await route.abort()

    await intercept(page, "UpdateTask", lose_the_first)
    await visit(page, admin, f"/tasks/{task['number']}")
    await button(page, "Edit").click()
    await page.get_by_label("Title").fill("Older")
    await button(page, "Save").click()

    await expect(page.get_by_role("dialog")).to_have_count(0)
    assert [(answer["title"], answer["revision"]) for answer in answers] == [("Older", 2)] * 2
    assert "Newer" in await page.get_by_role("heading", level=1).inner_text()


async def test_an_outage_keeps_the_page_and_what_was_typed_and_a_write_still_acts_once(page, admin, task):
    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await visit(page, admin, f"/tasks/{task['number']}")
    await page.get_by_label("Note").fill("Only once")
    await page.route("**/graphql", lose_the_answer)
    await button(page, "Add note").click()
    await expect(page.get_by_role("alert")).to_contain_text(["may be out of date", "cannot be reached"])
    await expect(page.get_by_label("Note")).to_have_value("Only once")

    await page.unroute_all(behavior="wait")
    await button(page, "Add note").click()
    await expect(page.get_by_label("Note")).to_be_empty()
    await expect(page.get_by_role("alert")).to_have_count(0)
    assert await admin.task(task, "activities { totalCount }") == {"activities": {"totalCount": 1}}


async def test_a_revoked_token_leads_to_the_sign_in_form(page, admin, agent):
    await visit(page, agent)
    await admin.do("agentRevoke", id=agent.id)
    await expect(page.get_by_text("That token was not accepted")).to_be_visible()

    await page.get_by_label("Token").fill(admin.token)
    await button(page, "Sign in").click()
    await expect(page.get_by_text("No tasks yet")).to_be_visible()
