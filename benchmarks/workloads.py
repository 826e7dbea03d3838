"""The same work, in each server's schema. A request is (tokens, expected text, query, variables)."""

import random
from itertools import product

from .stand import TASK, seeded_id

_FIELDS = "id number revision title status priority dueAt createdAt"
_ATTEMPT = "id number state claimedAt endedAt"
_CLAIMED = "... on TaskPayload { task { taskId: id revision status claim { claimId: id expiresAt } } }"

OUR_TASK = f"""{_FIELDS} links {{ record {{ id type name }} }}
    attempts {{ nodes {{ {_ATTEMPT} owner {{ id name }} }} }}"""
PEER_TASK = f"""{_FIELDS.replace("id", "id: rowId", 1)}
    links: taskLinksByWorkspaceIdAndTaskId {{
        nodes {{ record: recordByWorkspaceIdAndRecordId {{ id: rowId type name }} }}
    }}
    attempts: attemptsByWorkspaceIdAndTaskId(first: 20, orderBy: NUMBER_DESC) {{
        nodes {{ {_ATTEMPT.replace("id", "id: rowId", 1)} owner: agentByWorkspaceIdAndOwnerId {{ id: rowId name }} }}
    }}"""

OUR_GET = f"query ($id: ID!) {{ task(id: $id) {{ description {OUR_TASK} }} }}"
PEER_GET = f"""query ($workspace: UUID!, $id: UUID!) {{
    task: taskByWorkspaceIdAndRowId(workspaceId: $workspace, rowId: $id) {{ description {PEER_TASK} }}
}}"""

OUR_PAGE = f"""query ($status: TaskStatus!, $priority: Priority!) {{
    tasks(filter: {{status: [$status], priority: [$priority]}}, first: 50) {{ nodes {{ {OUR_TASK} }} }}
}}"""
PEER_PAGE = f"""query ($workspace: UUID!, $status: String!, $priority: String!) {{
    tasks: allTasks(
        condition: {{workspaceId: $workspace, status: $status, priority: $priority, archivedAt: null}}
        orderBy: [TITLE_KEY_ASC, ROW_ID_ASC], first: 50
    ) {{ nodes {{ {PEER_TASK} }} }}
}}"""


def get(workspaces, peer):
    chosen = random.Random(1)
    for workspace in chosen.choices(workspaces, [w["size"] for w in workspaces], k=20_000):
        variables = {"id": seeded_id(workspace, TASK, chosen.randint(1, workspace["size"]))}
        variables |= {"workspace": workspace["workspaceId"]} if peer else {}
        yield workspace["token"], '"attempts":', PEER_GET if peer else OUR_GET, variables


def page(workspaces, peer):
    for workspace, status, priority in product(workspaces[:3], ["COMPLETED", "OPEN"], ["LOW", "NORMAL", "HIGH"]):
        variables = {"status": status, "priority": priority} | ({"workspace": workspace["workspaceId"]} if peer else {})
        yield workspace["token"], '"attempts":', PEER_PAGE if peer else OUR_PAGE, variables


def lifecycle(workspaces, peer):
    """Connections take the workspaces in turn."""
    tokens = ",".join(workspace["token"] for workspace in workspaces)
    held = {"id": "<task>", "claimId": "<claim>"}
    outcome = {"taskId": "<task>"} if peer else {"taskIds": ["<task>"], "type": "TASK_OUTCOME"}
    steps = [
        ("taskCreate", '"OPEN"', {"title": "Benchmark task <key>", "description": "Some words about the work. " * 10}),
        ("taskClaim", '"revision":2', {"id": "<task>", "expectedRevision": 1}),
        ("taskClaimRenew", '"revision":3', held | {"expectedRevision": 2}),
        ("activityAppend", '"outcomeId"', outcome | {"body": "It is done"}),
        ("taskComplete", '"COMPLETED"', held | {"expectedRevision": 3, "outcomeId": "<outcome>"}),
    ]
    for name, expected, given in steps:
        if name == "activityAppend":
            selection = (
                "result { outcomeId: rowId }" if peer else "... on ActivityPayload { activity { outcomeId: id } }"
            )
        elif peer:
            selection = "result { taskId: rowId revision status claimId claimExpiresAt }"
        else:
            selection = _CLAIMED
        yield tokens, expected, *_mutation(name, selection, given)


def drain(tokens):
    done = {"id": "<task>", "claimId": "<claim>", "expectedRevision": 2, "outcome": {"body": "It is done"}}
    yield (
        ",".join(tokens),
        '"IN_PROGRESS"',
        *_mutation("taskClaimNext", f"{_CLAIMED} ... on MutationError {{ code }}", {}),
    )
    yield ",".join(tokens), '"COMPLETED"', *_mutation("taskComplete", _CLAIMED, done)


def _mutation(name, selection, given):
    query = f"mutation ($input: {name[0].upper()}{name[1:]}Input!) {{ {name}(input: $input) {{ {selection} }} }}"
    return query, {"input": given | {"idempotencyKey": "<key>"}}
