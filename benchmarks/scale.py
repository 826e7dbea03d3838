"""What each read and write costs in a workspace of a million tasks, against one of ten thousand."""

import asyncio
from datetime import UTC, datetime
from itertools import count, product
from uuid import uuid4

import aiohttp

from . import stand
from .calls import Caller, at, holding
from .stand import AGENT, RECORD, TEAM, say, seeded_id
from .workloads import OUR_GET, OUR_TASK

# The first runs of a prepared statement can be planned differently from the rest.
WARM_UP, RUNS = 7, 25

LIST = """query ($filter: TaskFilter, $order: TaskOrder, $after: String, $offset: Int) {
    tasks(filter: $filter, orderBy: $order, after: $after, offset: $offset) {
        nodes { id number title status priority } pageInfo { endCursor }
    }
}"""
COUNT = "query ($filter: TaskFilter) { tasks(filter: $filter) { totalCount } }"
BRIEF = """query ($id: ID!) {
    brief(recordId: $id) { outstandingTasks { nodes { id title } } activities { nodes { body } } }
}"""
PAGE = f"query ($first: Int!) {{ tasks(first: $first) {{ nodes {{ {OUR_TASK} }} }} }}"


def filters(workspace):
    """Each filter, with a common and a rare value where the data has both."""

    def both(name, common, rare):
        return {f"{name}, common": {name: common}, f"{name}, rare": {name: rare}}

    def ids(kind):
        return seeded_id(workspace, kind, 1), seeded_id(workspace, kind, 0)

    cases = both("query", "billing", "zeppelin") | both("labels", ["label1"], ["rare"])
    cases |= both("customFields", {"area": "area1"}, {"area": "rare"}) | both("intent", "area1", "rare")
    cases |= both("status", ["OPEN"], ["FAILED"]) | both("priority", ["HIGH"], ["EMERGENCY"])
    cases |= both("assignedAgentId", *ids(AGENT)) | both("requesterId", *ids(AGENT)) | both("teamId", *ids(TEAM))
    cases |= both("record", *({"type": "PROJECT", "id": id_} for id_ in ids(RECORD)))
    today = datetime.now(UTC).date().isoformat()
    cases |= both("dueFrom", today, "2999-01-01") | both("dueTo", today, "2001-01-01")
    switches = ["unassigned", "routed", "hasParent", "claimable", "claimExpired", "attemptsExhausted", "outstanding"]
    cases |= {f"{name}: {on}".lower(): {name: on} for name, on in product([*switches, "overdue"], (True, False))}
    single = {
        "ids": [5, 50, 500],
        "parentId": 1,
        "claimOwnerId": seeded_id(workspace, AGENT, 4),
        "includeArchived": True,
    }
    return cases | {name: {name: value} for name, value in single.items()}


async def flat_reads(caller, workspace):
    reads = {f"filter {name}": (LIST, {"filter": given}) for name, given in filters(workspace).items()}
    for sort, direction in product(["TITLE", "CREATED_AT", "UPDATED_AT", "DUE_AT", "PRIORITY"], ["ASC", "DESC"]):
        given = {"order": {"sort": sort, "direction": direction}}
        given |= {"filter": {"outstanding": True}} if sort in ("DUE_AT", "PRIORITY") else {}
        deep = await caller.call("", LIST, **given, offset=workspace["size"] // (5 if "filter" in given else 2))
        reads[f"order {sort} {direction}, first page"] = LIST, given
        reads[f"order {sort} {direction}, deep page"] = LIST, given | {"after": deep["pageInfo"]["endCursor"]}
    reads["all tasks by due time"] = LIST, {"order": {"sort": "DUE_AT", "direction": "DESC"}}
    reads["all tasks by priority"] = LIST, {"order": {"sort": "PRIORITY"}}
    reads["totalCount"] = COUNT, {}
    reads["totalCount of outstanding tasks"] = COUNT, {"filter": {"outstanding": True}}
    reads["totalCount of one priority"] = COUNT, {"filter": {"priority": ["HIGH"]}}
    reads["taskCounts"] = "{ taskCounts { count } }", {}
    reads["brief of a small project"] = BRIEF, {"id": seeded_id(workspace, RECORD, 5)}
    reads["brief of a project with half the tasks"] = BRIEF, {"id": seeded_id(workspace, RECORD, 1)}
    reads["handoff"] = "{ task(id: 500) { handoff } }", {}
    return reads


async def growing_reads(_caller, workspace):
    return {
        "totalCount of a common word": (COUNT, {"filter": {"query": "billing"}}),
        "offset to the middle": (LIST, {"offset": workspace["size"] // 2}),
        "by priority, archived too": (LIST, {"order": {"sort": "PRIORITY"}, "filter": {"includeArchived": True}}),
        "two common filters that rarely meet": (
            LIST,
            {
                "filter": {
                    "query": "billing",
                    "status": ["OPEN"],
                    "intent": "area1",
                    "labels": ["label1"],
                    "priority": ["LOW"],
                }
            },
        ),
        "two letters that no title has": (LIST, {"filter": {"query": "zq"}}),
    }


async def every_mutation(admin, agent):
    record = await admin.do("recordCreate", type="PROJECT", name="New")
    record = await admin.do("recordUpdate", **at(record), changes={"name": "Renamed"})
    record = await admin.do("recordRestore", **at(await admin.do("recordArchive", **at(record))))
    await admin.do("taskCreateMany", tasks=[{"title": "A", "ref": "a"}, {"title": "B", "blockedByRefs": ["a"]}])
    task = await admin.do("taskCreate", title="New", links=[{"type": "PROJECT", "id": record["id"]}])
    task = await admin.do("taskUpdate", **at(task), changes={"title": "Renamed", "parentId": 7})
    task = await admin.do("taskUpdate", **at(task), changes={"parentId": None})
    task = await admin.do("taskRestore", **at(await admin.do("taskArchive", **at(task))))
    task = await agent.do("taskClaimRenew", **holding(await agent.do("taskClaim", **at(task))))
    task = await admin.do("taskClaimTakeOver", id=task["id"], claimId=task["claim"]["id"], reason="r")
    task = await admin.do("taskClaimRevoke", id=task["id"], claimId=task["claim"]["id"], reason="r", status="OPEN")
    task = await agent.do(
        "taskClaimRelease", **holding(await agent.do("taskClaim", **at(task))), status="OPEN", reason="r"
    )
    for decision in ("taskApprove", "taskReject"):
        task = await agent.do("taskRequestApproval", **holding(await agent.do("taskClaim", **at(task))), reason="r")
        task = await admin.do(decision, **at(task), reason="r")
    note = await agent.do("activityAppend", type="NOTE", body="b", taskIds=[task["id"]])
    await agent.do("activityRedact", id=note["id"], reason="r")
    await agent.do("usageRecord", taskId=task["id"], costUsd="0.1")
    await admin.do("taskDelete", **at(task))
    await agent.do("taskComplete", **holding(await agent.do("taskClaimNext")), outcome={"body": "Done"})
    await agent.do("taskFail", **holding(await agent.do("taskClaimNext")), reason="r")

    member = (await admin.do("agentCreate", name="New"))["agent"]
    await admin.do("teamUpdate", **await admin.do("teamCreate", name="New"), changes={"memberIds": [member["id"]]})
    await admin.do("agentUpdate", **member, changes={"name": "Renamed"})
    await admin.do("agentTokenReplace", **member)
    await admin.do("agentRevoke", **member)
    await admin.do("customFieldRegister", key="new", type="TEXT")
    await admin.do("customFieldRemove", key="new")
    await admin.do("workspaceUpdate", changes={"name": str(uuid4())})


async def filtered_claims(admins, agents):
    for _, (admin, agent) in product(range(WARM_UP + RUNS), list(zip(admins, agents, strict=True))):
        await admin.do("taskCreate", title="At the back", priority="LOW", labels=["seldom"])
        for name, label in (("common", "label1"), ("rare", "seldom")):
            await agent.do("taskClaimNext", filter={"labels": [label]})
            agent.timings[f"taskClaimNext by a {name} label"].append(agent.timings["taskClaimNext"].pop())


def table(title, small, large, skip):
    say(f"| {title} | 10,000 tasks, ms | 1,000,000 | Ratio |\n" + "| --- " * 4 + "|")
    rows = [(name, small.milliseconds(name, skip), large.milliseconds(name, skip)) for name in large.timings if name]
    for name, few, many in sorted(rows, key=lambda row: -row[2] / row[1]):
        say(f"| {name} | {few:.2f} | {many:.2f} | {many / few:.2f} |")
    say("")
    for caller in (small, large):
        caller.timings.clear()


async def compare(callers, workspaces, cases, runs):
    reads = [await cases(caller, workspace) for caller, workspace in zip(callers, workspaces, strict=True)]
    for name, _ in product(reads[0], range(runs)):
        for caller, own in zip(callers, reads, strict=True):
            await caller.call(name, own[name][0], **own[name][1])


async def shapes_of_request(caller, workspace):
    task = seeded_id(workspace, stand.TASK, 500)
    fragments = f"query ($id: ID!) {{ task(id: $id) {{ ...T }} }} fragment T on Task {{ description {OUR_TASK} }}"
    included = OUR_GET.replace("$id: ID!", "$id: ID!, $on: Boolean! = true").replace("links", "links @include(if: $on)")
    documents = {"plain": OUR_GET, "aliases": OUR_GET.replace("title", "a: title").replace("links", "b: links")}
    for run, (name, document) in product(
        range(200), (documents | {"fragments": fragments, "@include": included}).items()
    ):
        await caller.call(name, document, id=task)
        await caller.call("never seen before", f"{OUR_GET} # {run} {name}", id=task)
    say("One task, by kind of document: " + ", ".join(f"{n} {caller.milliseconds(n):.2f} ms" for n in caller.timings))

    for _, size in product(range(RUNS), (50, 2_000)):
        await caller.call(size, PAGE, first=size)
    say(
        "A page, for each task: "
        + ", ".join(f"{caller.milliseconds(n) / n * 1000:.0f} µs in {n:,}" for n in (50, 2_000))
    )

    async def long_pages():
        for _ in range(RUNS):
            await caller.call("", PAGE, first=2_000)

    serving = asyncio.create_task(long_pages())
    for _ in count():
        await caller.call("meanwhile", OUR_GET, id=task)
        if serving.done():
            break
    worst = max(caller.timings["meanwhile"]) * 1000
    say(f"One task, beside pages of 2,000: {caller.milliseconds('meanwhile'):.1f} ms, at worst {worst:.0f} ms\n")


async def measure(servers, workspaces):
    async with aiohttp.ClientSession() as http:
        admins = [Caller(http, server.url, w["token"]) for server, w in zip(servers, workspaces, strict=True)]
        await compare(admins, workspaces, flat_reads, WARM_UP + RUNS)
        table("Read", *admins, WARM_UP)
        agents = [await admin.add_agent() for admin in admins]
        for _, (admin, agent) in product(range(WARM_UP + RUNS), list(zip(admins, agents, strict=True))):
            await every_mutation(admin, agent)
        await filtered_claims(admins, agents)
        table("Write", *admins, WARM_UP)
        await compare(admins, workspaces, growing_reads, 4)
        table("Read that may grow", *admins, 1)
        await shapes_of_request(admins[1], workspaces[1])


def run(cluster_url, _directory, _options):
    small_url, (small,) = asyncio.run(stand.database(cluster_url, "small", [10_000]))
    large_url, (large,) = asyncio.run(stand.database(cluster_url, "large", [1_000_000], in_front=100_000))
    with stand.claimboard(small_url) as small_server, stand.claimboard(large_url) as large_server:
        asyncio.run(measure([small_server, large_server], [small, large]))
