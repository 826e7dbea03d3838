from uuid import uuid4

from clients import problem_fields
from coordination import claim_next, team_of

MEMBERS = "query ($id: ID!) { node(id: $id) { ... on Team { name members { nodes { id } } } } }"


async def test_a_routed_task_is_offered_only_to_its_team_even_once_expired(admin, agent, rival, expire):
    task = await admin.create(teamId=await team_of(admin, agent))
    assert await claim_next(rival) is None
    await expire(await claim_next(agent))
    assert await claim_next(rival) is None
    assert (await claim_next(agent))["id"] == task["id"]


async def test_routing_and_assignment_do_not_stop_a_direct_claim(admin, agent, rival):
    task = await admin.create(teamId=await team_of(admin, agent), assignedAgentId=agent.id)
    assert (await rival.claim(task))["claim"]["owner"]["id"] == rival.id


async def test_an_assignee_is_offered_the_task_even_from_outside_the_team(admin, agent, rival):
    task = await admin.create(teamId=await team_of(admin, agent), assignedAgentId=rival.id)
    assert await claim_next(agent) is None
    assert (await claim_next(rival))["id"] == task["id"]


async def test_new_members_replace_the_old_at_once(admin, agent, rival):
    team = await team_of(admin, agent, admin)
    task = await admin.create(teamId=team)
    await admin.do("teamUpdate", id=team, changes={"name": "Renamed", "memberIds": [admin.id, rival.id]})
    members = [{"id": admin.id}, {"id": rival.id}]
    assert await admin.read(MEMBERS, id=team) == {"name": "Renamed", "members": {"nodes": members}}
    assert await rival.read("{ viewer { teams { nodes { id } } } }") == {"teams": {"nodes": [{"id": team}]}}
    assert await claim_next(agent) is None
    assert (await claim_next(rival))["id"] == task["id"]


async def test_routing_moves_a_task_from_pending_to_routed_and_back(admin, agent, task):
    team = await team_of(admin)
    routed = await admin.update(task, teamId=team)
    assert await admin.titles(routed=True, teamId=team) == [task["title"]]
    assert await admin.titles(routed=False) == []
    assert await claim_next(agent) is None
    await admin.update(routed, teamId=None)
    assert (await claim_next(agent))["id"] == task["id"]


async def test_members_must_be_unrevoked_agents_of_the_workspace(admin, agent, rival, new_workspace):
    await admin.do("agentRevoke", id=rival.id)
    members = [agent.id, rival.id, (await new_workspace()).id, str(uuid4())]
    refusal = await admin.send("teamCreate", name="Mixed", memberIds=members)
    assert problem_fields(refusal) == ["memberIds.1", "memberIds.2", "memberIds.3"]
    assert await admin.read("{ workspace { teams { totalCount } } }") == {"teams": {"totalCount": 0}}


async def test_another_workspaces_team_does_not_exist(admin, new_workspace):
    team = await team_of(await new_workspace())
    assert problem_fields(await admin.send("taskCreate", title="Lost", teamId=team)) == ["teamId"]
    assert (await admin.send("teamUpdate", id=team, changes={"name": "Mine"}))["code"] == "NOT_FOUND"


async def test_a_workspace_has_at_most_500_teams(sql, admin):
    await sql.execute(
        "INSERT INTO teams (workspace_id, id, name, created_at) "
        "SELECT $1, gen_random_uuid(), n::text, now() FROM generate_series(1, 499) AS n",
        admin.workspace_id,
    )
    await team_of(admin)
    assert "500" in (await admin.send("teamCreate", name="One more"))["message"]


async def test_settings_change_one_at_a_time_and_refuse_bad_values(admin):
    await admin.do("workspaceUpdate", changes={"defaultMaxAttempts": 2})
    refusal = await admin.send("workspaceUpdate", changes={"defaultMaxAttempts": 0, "contributorsTakeOver": None})
    assert problem_fields(refusal) == ["changes.defaultMaxAttempts", "changes.contributorsTakeOver"]
    settings = await admin.read("{ workspace { name defaultMaxAttempts contributorsTakeOver } }")
    assert settings == {"name": "Tests", "defaultMaxAttempts": 2, "contributorsTakeOver": False}
