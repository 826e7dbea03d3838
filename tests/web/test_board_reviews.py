"""Reviews, questions and progress on the board."""

from browsers import button, card, region, titles, visit, watch
from browsers import page as page
from clients import holding
from coordination import instruct
from playwright.async_api import expect


async def press(within, name):
    await expect(within.locator("[aria-disabled=true]")).to_have_count(0)
    await button(within, name).click()


async def test_work_is_sent_back_from_the_inbox_and_accepted_on_its_page(page, admin, agent, rival):
    _, complaints = watch(page)
    task = await agent.claim(await admin.create("Parser", review="ANYONE"))
    await agent.do("taskComplete", **holding(task), outcome={"body": "It parses", "sourceRefs": ["commit 4f2a"]})
    await visit(page, admin, "/inbox")
    request = card(page, "Parser")
    await expect(request).to_contain_text("It parsescommit 4f2a")
    await expect(request.get_by_role("button")).to_have_text(["Reject", "Request changes", "Accept"])
    await request.get_by_label("Your answer").fill("Add a test")
    await press(request, "Request changes")
    await expect(request).to_contain_text("You requested changes")

    await rival.claim(await agent.complete(await admin.task(task), "Now with a test"))
    await instruct(rival, task, "Check the totals")
    await page.get_by_role("link", name="Board", exact=True).click()
    await expect(card(region(page, "Awaiting approval"), "Parser")).to_contain_text("In review")
    await expect(titles(page, "In progress")).to_have_count(0)
    await page.get_by_role("link", name="Parser").click()
    review = region(page, "Approval")
    for text in ("Now with a test", "Check the totals"):
        await expect(review).to_contain_text(text)
    await press(review, "Accept")
    await expect(region(page, "Timeline")).to_contain_text("approved the work")
    done = await admin.task(task, "status outcome { body }")
    assert (done, complaints) == ({"status": "COMPLETED", "outcome": {"body": "Now with a test"}}, [])


async def test_a_requester_answers_a_question_with_one_of_its_options(page, admin, agent):
    requester = await admin.add_agent("REQUESTER", "HUMAN")
    task = await agent.claim(await requester.create("Invoice"))
    await agent.do("taskAsk", **holding(task), question="Which currency?", options=["Euro", "Yen"])
    await visit(page, requester, "/inbox")
    request = card(page, "Invoice")
    await expect(request).to_contain_text("Which currency?")
    await expect(request.get_by_role("button")).to_have_text(["Euro", "Yen", "Answer"])
    await button(request, "Yen").click()
    await press(request, "Answer")
    await expect(request).to_contain_text("You answered it")
    answered = await admin.task(task, "status approvals { nodes { decision } }")
    assert answered == {"status": "OPEN", "approvals": {"nodes": [{"decision": "Yen"}]}}


async def test_progress_is_shown_live_with_no_reads(page, admin, agent, claimed):
    async def report(progress):
        await agent.do("attemptReport", id=claimed["id"], claimId=claimed["claim"]["id"], progress=progress)
        await expect(card(page, "A task")).to_contain_text(progress)

    await visit(page, admin)
    await report("Step 1")
    await page.wait_for_load_state("networkidle")
    requested, _ = watch(page)
    for step in (2, 3, 4):
        await report(f"Step {step}")
    assert [url for url in requested if url.endswith("/graphql")] == []
