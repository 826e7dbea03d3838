import asyncio
from datetime import datetime, timedelta
from decimal import Decimal

import pytest
from clients import at, holding, problem_fields
from coordination import archive, ask_approval, event_types, reasons, release, spend, team_of

TOTALS = """query ($by: UsageGrouping, $since: DateTime, $until: DateTime) { workspace {
    usageTotals(groupBy: $by, since: $since, until: $until) { agent { id } team { id } model usage { costUsd } }
} }"""


async def cost(client, task, subtasks=False):
    return (await client.task(task, f"usage(includeSubtasks: {str(subtasks).lower()}) {{ costUsd }}"))["usage"][
        "costUsd"
    ]


async def totals(client, **arguments):
    rows = (await client.read(TOTALS, **arguments))["usageTotals"]
    return [((row["agent"] or row["team"] or {}).get("id", row["model"]), row["usage"]["costUsd"]) for row in rows]


async def test_usage_is_the_exact_sum_and_leaves_the_task_alone(agent, task):
    await spend(agent, task, costUsd="0.1", elapsedMs=5, inputTokens=2**31, workflowRunId="r1", sessionId="s")
    await spend(agent, task, costUsd="0.2", elapsedMs=7, outputTokens=3, workflowRunId="r2", sessionId="s")
    await spend(agent, task, costUsd="0.000000000000000000000000000001")
    select = "usage { costUsd elapsedMs inputTokens outputTokens tokens workflowRunIds sessionIds }"
    usage = (await agent.task(task, select))["usage"]
    assert usage.pop("costUsd") == "0.300000000000000000000000000001"
    assert (usage.pop("workflowRunIds"), usage.pop("sessionIds")) == (["r1", "r2"], ["s"])
    amounts = {name: int(amount) for name, amount in usage.items()}
    assert amounts == {"elapsedMs": 12, "inputTokens": 2**31, "outputTokens": 3, "tokens": 2**31 + 3}
    assert await agent.task(task) == task


async def test_usage_is_one_object_however_many_entries_there_are(agent, task):
    for _ in range(3):
        assert await agent.task(task, "usage { __typename }") == {"usage": {"__typename": "Usage"}}
        await spend(agent, task)


async def test_racing_entries_and_retries_each_count_once(agent):
    plan = await agent.create(budgetUsd="1")
    parts = [await agent.create(parentId=plan["id"]) for _ in range(2)]
    entries = [spend(agent, parts[n % 2], costUsd="0.1", idempotencyKey=str(n % 10)) for n in range(20)]
    assert sum(await asyncio.gather(*entries)) == 2
    assert await cost(agent, plan, subtasks=True) == "1"
    assert await event_types(agent, plan) == ["TASK_CREATED", "BUDGET_WARNING", "BUDGET_EXHAUSTED"]


async def test_the_alerts_that_an_edit_raises_have_the_status_from_before_it(admin, task):
    await spend(admin, task, costUsd="5")
    await admin.update(task, status="BLOCKED", budgetUsd="1")
    alerts = await admin.read("{ events(filter: {types: [BUDGET_WARNING, BUDGET_EXHAUSTED]}) { nodes { status } } }")
    assert alerts["nodes"] == [{"status": "OPEN"}] * 2


async def test_late_bills_are_accepted_and_rolled_up(agent, task):
    middle = await agent.create(parentId=task["id"])
    leaf = await archive(agent, await agent.complete(await agent.create(parentId=middle["id"])))
    for each, amount in ((task, "1"), (middle, "20"), (leaf, "300")):
        await spend(agent, each, costUsd=amount)
    assert [await cost(agent, each, subtasks=True) for each in (task, middle, leaf)] == ["321", "320", "300"]
    assert await cost(agent, task) == "1"


async def test_an_entry_may_name_any_attempt_of_its_own_task(agent, rival, claimed):
    second = await rival.claim(await release(agent, claimed))
    await spend(rival, claimed, claimId=claimed["claim"]["id"], costUsd="2")
    attempts = (await agent.task(claimed, "attempts { nodes { usage { costUsd } } }"))["attempts"]["nodes"]
    assert [attempt["usage"]["costUsd"] for attempt in attempts] == ["0", "2"]
    refusal = await agent.send("usageRecord", taskId=(await agent.create())["id"], claimId=second["claim"]["id"])
    assert problem_fields(refusal) == ["claimId"]


async def test_negative_amounts_are_refused(agent, task):
    amounts = {"costUsd": "-0.01", "elapsedMs": -1, "inputTokens": -1, "outputTokens": -1}
    assert set(problem_fields(await agent.send("usageRecord", taskId=task["id"], **amounts))) == set(amounts)
    refusal = await agent.send("taskUpdate", **at(task), changes={"budgetUsd": "-1", "budgetTokens": -1})
    assert set(problem_fields(refusal)) == {"changes.budgetUsd", "changes.budgetTokens"}
    assert await cost(agent, task) == "0"


async def test_entries_are_listed_newest_first_in_pages(agent, task):
    for model in "abc":
        await spend(agent, task, model=model)
    await spend(agent, await agent.create(), model="d")
    page = "{ totalCount nodes { model } pageInfo { endCursor } }"
    first = (await agent.task(task, f"usageEntries(first: 2) {page}"))["usageEntries"]
    rest = (await agent.task(task, f'usageEntries(after: "{first["pageInfo"]["endCursor"]}") {page}'))["usageEntries"]
    assert (first["totalCount"], [entry["model"] for entry in first["nodes"] + rest["nodes"]]) == (3, list("cba"))
    everything = (await agent.read(f"{{ workspace {{ usageEntries {page} }} }}"))["usageEntries"]
    assert [entry["model"] for entry in everything["nodes"]] == list("dcba")


async def test_totals_group_by_agent_team_and_model(admin, agent, claimed, new_workspace):
    team, outsider = await team_of(admin), await new_workspace()
    await spend(outsider, await outsider.create(), costUsd="1000")
    await spend(admin, claimed, claimId=claimed["claim"]["id"], costUsd="1", model="small")
    await spend(agent, await admin.create(teamId=team), costUsd="20", model="large")
    await spend(admin, claimed, costUsd="300", model="small")
    assert await totals(admin) == [(None, "321")]
    assert await totals(admin, by="AGENT") == [(admin.id, "300"), (agent.id, "21")]
    assert await totals(admin, by="TEAM") == [(None, "301"), (team, "20")]
    assert await totals(admin, by="MODEL") == [("small", "301"), ("large", "20")]


async def test_adjoining_periods_count_an_entry_once(agent, task):
    for amount in ("1", "20"):
        await spend(agent, task, costUsd=amount)
    latest = (await agent.task(task, "usageEntries { nodes { recordedAt } }"))["usageEntries"]["nodes"][0]["recordedAt"]
    assert await totals(agent, until=latest) == [(None, "1")]
    assert await totals(agent, since=latest) == [(None, "20")]


async def test_the_total_of_no_entries_is_zero(agent):
    assert await totals(agent) == [(None, "0")]
    assert await totals(agent, by="MODEL") == []


@pytest.mark.parametrize(
    ("budget", "almost", "rest"),
    [
        ({"budgetUsd": "0.3"}, {"costUsd": "0.29"}, {"costUsd": "0.01"}),
        ({"budgetTokens": 10}, {"inputTokens": 9}, {"outputTokens": 1}),
    ],
)
async def test_a_budget_is_spent_by_everything_below_it(agent, budget, almost, rest):
    plan = await agent.create(**budget)
    first, second = [await agent.create(parentId=plan["id"]) for _ in range(2)]
    assert not await spend(agent, first, **almost)
    assert await reasons(agent, first) == set()
    assert await spend(agent, second, **rest)
    assert await reasons(agent, first) == await reasons(agent, await agent.create(parentId=plan["id"])) == {"BUDGET"}


@pytest.fixture
async def overspent(agent):
    plan = await agent.create(budgetUsd="1")
    claimed = await agent.claim(await agent.create(parentId=plan["id"]))
    await spend(agent, claimed, costUsd="2")
    return claimed


async def test_a_spent_budget_refuses_renewal_but_lets_the_owner_finish(agent, overspent):
    assert (await agent.send("taskClaimRenew", **holding(overspent)))["code"] == "BUDGET_EXHAUSTED"
    assert (await agent.complete(overspent))["status"] == "COMPLETED"


async def test_a_spent_budget_lets_the_owner_ask_for_approval(agent, overspent):
    assert (await ask_approval(agent, overspent))["status"] == "AWAITING_APPROVAL"


async def test_a_spent_budget_gives_a_reclaim_or_takeover_one_minute(admin, rival, overspent, expire):
    await expire(overspent)
    claim = (await rival.claim(overspent))["claim"]
    taken = await admin.change("taskClaimTakeOver", id=overspent["id"], claimId=claim["id"], reason="Mine")
    attempts = (await admin.task(taken, "attempts(first: 2) { nodes { claimedAt expiresAt } }"))["attempts"]["nodes"]
    leases = [datetime.fromisoformat(a["expiresAt"]) - datetime.fromisoformat(a["claimedAt"]) for a in attempts]
    assert leases == [timedelta(seconds=60)] * 2
    assert await reasons(admin, await release(admin, taken)) == {"BUDGET"}


@pytest.mark.parametrize(("field", "amount"), [("budgetUsd", str), ("budgetTokens", int)])
async def test_only_overseers_and_the_setter_loosen_a_budget(admin, agent, rival, field, amount):
    task = await rival.update(await agent.create(**{field: amount(10)}), **{field: amount(9)})
    for looser in (amount(10), None):
        assert (await rival.send("taskUpdate", **at(task), changes={field: looser}))["code"] == "FORBIDDEN"
    for entitled in (agent, await admin.add_agent(kind="HUMAN"), await admin.add_agent("ADMIN")):
        task = await entitled.update(task, **{field: amount(int(task[field]) + 1)})
    assert Decimal(task[field]) == 12
    assert (await agent.send("taskUpdate", **at(task), changes={field: None}))["code"] == "FORBIDDEN"


async def test_only_they_move_a_task_out_from_under_a_budget(agent, rival):
    plan = await agent.create(budgetUsd="5")
    first, second = [await rival.create(parentId=plan["id"]) for _ in range(2)]
    moved = await rival.update(first, parentId=second["id"])
    assert (await rival.send("taskUpdate", **at(moved), changes={"parentId": None}))["code"] == "FORBIDDEN"
    assert await agent.titles(hasParent=True, parentId=second["id"]) == [first["title"]]
    assert (await agent.update(moved, parentId=None))["revision"] == moved["revision"] + 1


async def test_spending_moves_with_its_task(agent):
    old, new = [await agent.create(budgetUsd="5") for _ in range(2)]
    part = await agent.create(parentId=old["id"])
    await spend(agent, await agent.create(parentId=part["id"]), costUsd="5")
    await agent.update(part, parentId=new["id"])
    assert (await reasons(agent, old), await reasons(agent, new)) == (set(), {"BUDGET", "SUBTASKS"})
    assert (await cost(agent, old, subtasks=True), await cost(agent, new, subtasks=True)) == ("0", "5")


async def test_a_budget_set_later_counts_what_was_already_spent(agent, task):
    await spend(agent, task, costUsd="3")
    assert await reasons(agent, await agent.update(task, budgetUsd="3.00")) == {"BUDGET"}


async def test_tokens_with_no_cost_are_counted_and_alert_a_dollar_budget_once(admin, agent):
    plan = await admin.create(budgetUsd="0.01")
    part = await admin.create(parentId=plan["id"])
    await spend(agent, part, inputTokens=7, costUsd="0")
    await spend(agent, part, elapsedMs=5)
    assert await event_types(admin, plan) == ["TASK_CREATED"]

    for _ in range(2):
        assert not await spend(agent, part, inputTokens=29_000_000, outputTokens=500_000)
    usage = (await admin.task(plan, "usage(includeSubtasks: true) { tokens unpricedTokens }"))["usage"]
    assert usage == {"tokens": 59_000_007, "unpricedTokens": 59_000_000}
    assert await event_types(admin, plan) == ["TASK_CREATED", "BUDGET_UNPRICED"]
    assert "BUDGET_UNPRICED" not in await event_types(admin, part)


async def test_unpriced_tokens_alert_a_budget_that_comes_to_cover_them(admin, agent, task):
    await spend(agent, task, inputTokens=1)
    plan = await admin.create(budgetUsd="1")
    await admin.update(task, parentId=plan["id"], budgetUsd="1")
    for budgeted in (task, plan):
        assert (await event_types(admin, budgeted)).count("BUDGET_UNPRICED") == 1
