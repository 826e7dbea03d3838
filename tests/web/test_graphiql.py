import json

from browsers import page as page
from browsers import watch
from playwright.async_api import expect


async def run_tab(page, name):
    """Opens an example and runs it, as a person would. Returns its first field."""
    editor = page.get_by_role("region", name="Operation Editor")
    await expect(editor).to_contain_text("# Example")
    await page.get_by_role("button", name=name, exact=True).click()
    await expect(editor).to_contain_text(f" {name}")
    async with page.expect_response(lambda response: '"# Example' in (response.request.post_data or "")) as sent:
        await page.get_by_role("button", name="Run operation").click()
    answer = await (await sent.value).json()
    assert "errors" not in answer
    field, value = next(iter(answer["data"].items()))
    await expect(page.get_by_role("region", name="Result Window")).to_contain_text(f'"{field}"')
    return value


async def reload_once_saved(page, active_tab):
    """GraphiQL saves its tabs half a second after they change."""
    saved = "tab => JSON.parse(sessionStorage['graphiql:tabState'] ?? '{}').activeTabIndex === tab"
    await page.wait_for_function(saved, arg=active_tab)
    await page.reload()


async def test_the_examples_walk_a_task_to_completion_with_no_typing_and_no_outside_network(page, served):
    requested, complaints = watch(page)
    await page.goto(f"{served.url}/graphiql#token={served.token}")

    created = await run_tab(page, "Create")
    assert await run_tab(page, "Create") == {**created, "replayed": True}
    assert [task["id"] for task in (await run_tab(page, "Find"))["nodes"]] == [created["task"]["id"]]
    claimed = (await run_tab(page, "Claim"))["task"]
    assert claimed["status"] == "IN_PROGRESS"
    await reload_once_saved(page, active_tab=2)
    assert (await run_tab(page, "Renew"))["task"]["claim"]["expiresAt"] > claimed["claim"]["expiresAt"]
    assert (await run_tab(page, "Complete"))["task"]["status"] == "COMPLETED"
    [attempt] = (await run_tab(page, "History"))["attempts"]["nodes"]
    assert (attempt["state"], attempt["outcome"]) == ("COMPLETED", {"body": "Published the release notes."})
    assert (await run_tab(page, "Create"))["task"]["id"] != created["task"]["id"]

    assert [url for url in requested if not url.startswith((f"{served.url}/", "data:"))] == []
    assert complaints == []


async def test_the_link_signs_in_and_leaves_no_token_behind(page, served):
    response = await page.goto(f"{served.url}/graphiql#token={served.token}")
    assert "default-src 'none'; script-src 'self';" in response.headers["content-security-policy"]

    await page.get_by_role("button", name="Show Documentation Explorer").click()
    await expect(page.get_by_role("region", name="Documentation Explorer")).to_contain_text("Mutation")
    assert page.url == f"{served.url}/graphiql"
    assert served.token not in json.dumps(await page.context.storage_state())
    kept = await page.evaluate("Object.entries(sessionStorage)")
    assert [key for key, value in kept if served.token in value] == ["claimboard:token"]

    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_label("Token")).to_be_visible()
    assert served.token not in await page.evaluate("JSON.stringify(sessionStorage)")


async def test_a_refused_token_leads_to_the_sign_in_form(page, served):
    await page.goto(f"{served.url}/graphiql#token=mistyped")
    await expect(page.get_by_text("That token was not accepted")).to_be_visible()

    await page.get_by_label("Token").fill(served.token)
    await page.get_by_role("button", name="Sign in").click()
    assert (await run_tab(page, "Find"))["totalCount"] == 0


async def test_only_built_assets_are_served(page, served):
    for name in ("missing.js", "..%2F..%2Fpages.py"):
        assert (await page.request.get(f"{served.url}/assets/{name}")).status == 404
