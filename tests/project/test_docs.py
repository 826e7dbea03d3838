"""The manual's examples run."""

import json
import re
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import servers
from streams import over_sse

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_quickstart_completes_a_task(tmp_path):
    (script,) = [block for block in blocks("README.md", "sh") if "claimboard create" in block]
    (tmp_path / ".venv").symlink_to(sys.prefix)
    with servers.serving(data_dir=tmp_path / "data"):
        env = servers.environment(data_dir=tmp_path / "data")
        ran = subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert "COMPLETED" in ran.stdout.upper() and "It works" in ran.stdout


async def test_the_guide_for_agents_completes_a_task(agent, task):
    variables = {}
    for example in blocks("docs/agents.md", "graphql"):
        shown = (await agent.read(example, **variables, key=str(uuid4())))["task"]
        variables |= {name: shown[name] for name in ("id", "revision") if name in shown}
        variables |= {"claim": shown["claim"]["id"]} if "claim" in shown else {}
    assert (await agent.task(task))["status"] == "COMPLETED"


def test_the_backlog_example_completes_every_task(served, tmp_path):
    rows = [{"title": f"Task {n}", "priority": n % 5} for n in range(30)] + [{"title": "Gone", "status": "tombstone"}]
    (backlog := tmp_path / "issues.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = [sys.executable, ROOT / "examples/work_through_backlog.py", backlog]
    env = servers.environment(url=served.url, token=served.token)
    assert "30 of 30 tasks" in subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


async def test_the_examples_of_events(admin, task):
    history, follow = blocks("docs/events.md", "graphql")
    page = await admin.read(history, task=task["id"])
    assert [event["type"] for event in page["nodes"]] == ["TASK_CREATED"]
    await admin.claim(task)
    async with over_sse(admin, follow, after=page["pageInfo"]["endCursor"]) as stream:
        assert (await stream.events(1))[0]["task"] == {"revision": 2, "status": "IN_PROGRESS"}


async def test_strawberry_runs_the_schema_by_itself(database_url, admin, task):
    (example,) = [block for block in blocks("docs/architecture.md", "python") if "schema.execute" in block]
    exec(example, names := {})
    (query,) = blocks("docs/architecture.md", "graphql")
    assert (await names["execute"](database_url, admin.token, query)).data == {"task": {"number": 1, "links": []}}


def test_the_reference_is_the_schema_s():
    assert servers.run("schema", "--markdown").stdout == (ROOT / "docs/reference.md").read_text(), "run: make schema"


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    targets = {page.parent / to for page in pages for to in re.findall(r"]\((?!http)([^)#]+)", page.read_text())}
    assert [target for target in targets if not target.exists()] == []
    assert set(ROOT.glob("docs/*.md")) <= targets
