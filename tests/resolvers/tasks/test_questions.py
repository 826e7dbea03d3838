import pytest
from clients import at, holding
from coordination import claim_next, code_of

QUESTION = "approvals { nodes { id kind state reason options decision } }"


async def ask(agent, task):
    held = holding(await agent.claim(task))
    return await agent.change("taskAsk", **held, question="Drop the table?", options=["Yes", "No"], checkpoint=[1])


async def test_no_is_an_answer_and_the_task_returns_to_the_asker(admin, agent, rival, task):
    asked = await ask(agent, task)
    assert await admin.task(asked, "status awaiting checkpoint") == {
        "status": "AWAITING_APPROVAL",
        "awaiting": "QUESTION",
        "checkpoint": [1],
    }
    assert await code_of(admin, "taskApprove", **at(asked)) == "INVALID_STATE"
    answered = await admin.change("taskAnswer", **at(asked), answer="No")
    assert await code_of(admin, "taskAnswer", **at(answered), answer="Yes") == "INVALID_STATE"
    (question,) = (await admin.task(task, QUESTION))["approvals"]["nodes"]
    assert [question[name] for name in ("kind", "state", "options", "decision")] == [
        "QUESTION",
        "ANSWERED",
        ["Yes", "No"],
        "No",
    ]
    assert await claim_next(rival) is None
    handoff = (await agent.task(await claim_next(agent), "handoff"))["handoff"]
    assert handoff.startswith("# Answer") and handoff.index("Answer:\n> No") < handoff.index("# Task")


@pytest.mark.parametrize(
    ("role", "kind", "is_requester", "code"),
    [
        ("CONTRIBUTOR", "HUMAN", False, None),
        ("CONTRIBUTOR", "AI", True, None),
        ("REQUESTER", "AI", True, None),
        ("CONTRIBUTOR", "AI", False, "FORBIDDEN"),
        ("ADMIN", "AI", False, "FORBIDDEN"),
        ("READER", "HUMAN", True, "FORBIDDEN"),
        ("REQUESTER", "HUMAN", False, "NOT_FOUND"),
    ],
)
async def test_who_may_answer(admin, agent, role, kind, is_requester, code):
    other = await admin.add_agent(role, kind)
    asked = await ask(agent, await admin.create(requesterId=other.id if is_requester else None))
    assert await code_of(other, "taskAnswer", **at(asked), answer="Neither") == code


async def test_no_one_answers_their_own_question(agent):
    assert await code_of(agent, "taskAnswer", **at(await ask(agent, await agent.create())), answer="Yes") == "FORBIDDEN"


async def test_redacting_a_question_erases_its_options(admin, agent, task):
    (question,) = (await admin.task(await ask(agent, task), QUESTION))["approvals"]["nodes"]
    await agent.do("approvalRedact", id=question["id"])
    assert (await admin.task(task, QUESTION))["approvals"]["nodes"] == [
        question | {"reason": "[redacted]", "options": []}
    ]
