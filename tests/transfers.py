"""Files to import, ways to look at what was read from them, and imports and exports on a real server."""

import json
import re

import pytest
from claimboard.client.connection import connect
from claimboard.client.transfer import export, formats, upload
from claimboard.client.transfer.backlog import Options


def read(text, name="backlog", **options):
    return formats.read(text.encode(), name, Options(**options))


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


def bead(id_, *waits_for, parents=(), **fields):
    edges = [(other, "blocks") for other in waits_for] + [(other, "parent-child") for other in parents]
    dependencies = [{"issue_id": id_, "depends_on_id": other, "type": type_} for other, type_ in edges]
    return {"id": id_, "title": id_, "dependencies": dependencies} | fields


def tasks(backlog):
    return {task["title"]: task for _, task in backlog.tasks}


def edges(backlog):
    """Blockers and parents, by title."""
    title = {task["externalId"]: task["title"] for _, task in backlog.tasks}
    blockers = {(task["title"], title[ref]) for _, task in backlog.tasks for ref in task.get("blockedByRefs", ())}
    return blockers, {(task["title"], title[task["parentRef"]]) for _, task in backlog.tasks if "parentRef" in task}


def notes(backlog):
    return [note["body"] for _, note in backlog.entries["activities"]]


def places(backlog, words):
    return [where for message, found in backlog.remarks.items() if words in message for where in found]


def connection_of(client):
    return connect(str(client.http.make_url("")).rstrip("/"), client.token)


async def exported(client):
    async with connection_of(client) as connection:
        return "\n".join([json.dumps(line) async for line in export.lines(connection, lambda _: None)])


async def imported(client, text, advance=lambda _: None, **options):
    backlog = formats.read(text.encode(), "file", Options(**options))
    async with connection_of(client) as connection:
        return await upload.upload(connection, backlog, advance), backlog.remarks


async def created(client, text):
    counts, _ = await imported(client, text)
    return counts["tasks"], counts["activities"]


def comparable(text):
    """An export's lines with ids numbered as they appear, less the importing admin, whom nothing names."""
    ids = {}
    kept = []
    for line in text.splitlines():
        agent = json.loads(line).get("agent")
        if not agent or agent["name"] != "Importer":
            kept.append(re.sub(r"[0-9a-f-]{36}", lambda found: str(ids.setdefault(found[0], len(ids))), line))
    return [json.loads(line) for line in kept]


@pytest.fixture
async def target(new_workspace):
    admin = await new_workspace()
    await admin.do("agentUpdate", id=admin.id, changes={"name": "Importer"})
    return admin
