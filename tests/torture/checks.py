"""One check for each promise. Each reads a history and yields what breaks the promise, in words."""

from collections import Counter
from itertools import pairwise, zip_longest

from claimboard.domain import limits

from .history import CLAIMING, DECIDING, HOLDING, expiry, grouped

OUTSTANDING = {"OPEN", "IN_PROGRESS", "BLOCKED", "AWAITING_APPROVAL"}
# The events that share a revision: a takeover's, and an approved review's.
_PAIRS = {("CLAIM_REVOKED", "TASK_CLAIMED"), ("APPROVAL_GRANTED", "TASK_COMPLETED")}


def two_valid_owners(history):
    yield from _overlapping_claims(history)
    yield from _overlapping_attempts(history)
    yield from _false_assurances(history)


def _overlapping_claims(history):
    for task_id, revisions in history.revisions.items():
        grants = [(call, task["claim"]) for call, task in revisions if call.mutation in CLAIMING]
        for (_, earlier), (call, later) in pairwise(grants):
            if call.acknowledgement.received < history.good_until[earlier["id"]]:
                yield f"{call} was granted task {task_id} while claim {earlier['id']} was good"
            if later["attemptNumber"] <= earlier["attemptNumber"]:
                yield f"{call} was given an attempt number that does not rise"


def _overlapping_attempts(history):
    in_order = sorted(history.attempts.values(), key=lambda attempt: attempt["number"])
    for attempts in grouped(in_order, lambda attempt: attempt["task_id"]).values():
        for earlier, later in pairwise(attempts):
            if later["claimed_at"] < _end_of(earlier):
                yield f"attempt {later['id']} began before {earlier['id']} was over"


def _end_of(attempt):
    return attempt["expires_at"] if attempt["ended_as"] in (None, "EXPIRED") else attempt["ended_at"]


def _false_assurances(history):
    for revisions in history.revisions.values():
        for call, task in revisions:
            assured = [answer.sent for answer in call.answers if answer.result.get("currentClaimValid")]
            if not assured:
                continue
            over = [
                other.acknowledgement.received
                for other, then in revisions
                if then["revision"] > task["revision"] and other.mutation != "taskClaimRenew"
            ]
            if attempt := history.attempts.get(task["claim"]["id"]):
                over.append(attempt["expires_at"])
            if over and max(assured) > min(over):
                yield f"{call} was told that its claim was valid after it was over"


def claim_given_to_two_clients(history):
    told = [
        (answer.result["task"]["claim"]["id"], call)
        for call in history.calls
        for answer in call.answers
        if call.mutation in CLAIMING and answer.result.get("currentClaimValid")
    ]
    for claim_id, pairs in grouped(told, lambda pair: pair[0]).items():
        if len(clients := sorted({call.client for _, call in pairs})) > 1:
            yield f"{' and '.join(clients)} were each told that they hold claim {claim_id}"


def transition_on_a_lost_claim(history):
    for revisions in history.revisions.values():
        for (_, before), (call, after) in pairwise(revisions):
            if after["revision"] != before["revision"] + 1:
                continue
            if call.mutation in HOLDING:
                yield from _lost_before(history, call, before)
            elif call.mutation in DECIDING and before["claim"] and call.agent not in history.people:
                yield from _decided_out_of_turn(history, call, before)
    yield from _reports_on_lost_claims(history)
    for call in history.calls:
        if any(answer.result.get("code") == "CLAIM_LOST" for answer in call.answers):
            event = history.unacknowledged_events.get((call.given["id"], call.given["expectedRevision"] + 1))
            if call.acknowledgement or (event and _may_have_made(history, call, event)):
                yield f"{call} was told that its claim was lost, and took effect all the same"


def _lost_before(history, call, before):
    claim = before["claim"]
    if not claim or claim["id"] != call.given["claimId"] or claim["owner"]["id"] != call.agent:
        yield f"{call} was accepted without the task's claim"
    else:
        yield from _too_late(history, call, before)


def _decided_out_of_turn(history, call, before):
    if before["claim"]["owner"]["id"] == call.agent:
        yield from _too_late(history, call, before)
    elif call.acknowledgement.received < expiry(before):
        yield f"{call} was accepted while another reviewer's claim was good"


def _reports_on_lost_claims(history):
    for sent, agent, task in history.reports:
        over = [
            call.acknowledgement.received
            for call, then in history.revisions.get(task["id"], ())
            if then["revision"] > task["revision"] and call.mutation != "taskClaimRenew"
        ]
        attempt = history.attempts.get(task["claim"]["id"])
        if not attempt or attempt["owner_id"] != agent or sent > min([attempt["expires_at"], *over]):
            yield f"a report was accepted from an agent that did not hold claim {task['claim']['id']}"


def _too_late(history, call, before):
    # It took effect no sooner than any of these.
    moments = [call.began]
    if event := history.revision_events.get((before["id"], before["revision"] + 1)):
        moments.append(event["occurred_at"])
    if len(call.answers) + call.unanswered == 1:
        moments.append(history.held_until.get(call.key, 0))
    if max(moments) >= expiry(before):
        yield f"{call} was accepted {max(moments) - expiry(before):.3f} s after its lease ran out"


def _may_have_made(history, call, event):
    same_task = call.given.get("id", event["task_id"]) == event["task_id"]
    return same_task and (call.agent, history.event_of(call)) == (event["actor_id"], event["type"])


def acknowledged_write_lost(history):
    for task_id, revisions in history.revisions.items():
        for call, task in revisions:
            event = history.revision_events.get((task_id, task["revision"]))
            if not (event and _may_have_made(history, call, event)):
                yield f"{call} made revision {task['revision']} of task {task_id}, which has no such event"
            if task["claim"] and task["claim"]["id"] not in history.attempts:
                yield f"{call} was shown a claim that has no attempt"
        for (first, one), (second, other) in pairwise(revisions):
            if one["revision"] == other["revision"]:
                yield f"{first} and {second} both made revision {one['revision']}"
        call, last = revisions[-1]
        stored = history.tasks.get(task_id, {"revision": 0})
        shown = {"status": last["status"], "claim_id": last["claim"] and last["claim"]["id"]}
        if stored["revision"] < last["revision"] or (
            stored["revision"] == last["revision"] and stored | shown != stored
        ):
            yield f"task {task_id} is not as {call} left it"
    for call in history.calls:
        if call.acknowledgement and len(history.rows_by_mark[call.mark]) < _rows_stored_by(call):
            yield f"what {call} stored is missing"
    for read in history.reads:
        for call, task in history.revisions.get(read.task_id, ()):
            if task["revision"] > read.revision and call.acknowledgement.received < read.sent:
                yield f"a later read did not see {call}"


def _rows_stored_by(call):
    if call.mutation == "taskCreateMany":
        return len(call.given["tasks"])
    return int(call.mutation in ("taskCreate", "activityAppend", "usageRecord") or "outcome" in call.given)


def retry_applied_twice(history):
    # After a conflict, a real worker sends the same outcome in a new call.
    accounted_for = {call.mark for call in history.calls if call.acknowledgement or call.in_doubt}
    for call in history.calls:
        if len(history.rows_by_mark[call.mark]) > _rows_stored_by(call) * (call.mark in accounted_for):
            yield f"{call} stored more than its answers account for"
        if first := call.acknowledgement:
            accepted = [answer for answer in call.answers if answer.accepted]
            if sum(not answer.result["replayed"] for answer in accepted) > 1:
                yield f"{call} was answered as new twice"
            if any(_substance(answer) != _substance(first) for answer in accepted):
                yield f"{call} was replayed with a different result"
            if any(not answer.accepted and answer.sent > first.received for answer in call.answers):
                yield f"{call} was refused after it had been accepted"
    doubtful = [call for call in history.calls if call.in_doubt]
    for event in history.unacknowledged_events.values():
        if cause := next((call for call in doubtful if _may_have_made(history, call, event)), None):
            doubtful.remove(cause)
        else:
            yield f"no call accounts for {event['type']} at revision {event['revision']} of task {event['task_id']}"


def _substance(answer):
    return answer.result | {"replayed": None, "currentClaimValid": None}


def completion_without_an_outcome(history):
    in_order = sorted(history.attempts.values(), key=lambda attempt: attempt["number"])
    last_work = {attempt["task_id"]: attempt for attempt in in_order if not attempt["is_review"]}
    for task in history.tasks.values():
        if task["status"] == "COMPLETED":
            outcome, attempt = history.activities.get(task["outcome_id"]), last_work.get(task["id"], {})
            ending = "COMPLETED" if task["review"] == "NONE" else "SUBMITTED"
            if not (outcome and outcome["type"] == "TASK_OUTCOME" and task["id"] in outcome["task_ids"]):
                yield f"task {task['id']} is completed with no outcome of its own"
            elif (attempt.get("ended_as"), attempt.get("outcome_id")) != (ending, outcome["id"]):
                yield f"no attempt completed task {task['id']} with its outcome"


def completion_on_its_authors_word(history):
    attempts = grouped(history.attempts.values(), lambda attempt: attempt["task_id"])
    approvals = grouped(history.approvals, lambda approval: approval["task_id"])
    completers = {event["task_id"]: event["actor_id"] for event in history.events if event["type"] == "TASK_COMPLETED"}
    for task in history.tasks.values():
        if task["review"] == "NONE":
            continue
        authors = set()
        for attempt in sorted(attempts[task["id"]], key=lambda attempt: attempt["number"]):
            if attempt["is_review"] and attempt["owner_id"] in authors:
                yield f"attempt {attempt['id']} is a review of its owner's own work"
            if outcome := history.activities.get(attempt["outcome_id"]):
                authors |= {attempt["owner_id"], outcome["author_id"]}
        for call, then in history.revisions.get(task["id"], ()):
            by_an_author = call.mutation == "taskComplete" or (call.mutation == "taskApprove" and call.agent in authors)
            if by_an_author and then["status"] == "COMPLETED":
                yield f"{call} completed its own work on task {task['id']}"
        if task["status"] == "COMPLETED":
            approved = {
                (a["outcome_id"], a["decided_by_id"]) for a in approvals[task["id"]] if a["state"] == "APPROVED"
            }
            if (task["outcome_id"], reviewer := completers.get(task["id"])) not in approved:
                yield f"task {task['id']} was completed by no one who approved its outcome"
            elif reviewer in authors:
                yield f"task {task['id']} was approved by one of its authors"
            elif task["review"] == "HUMAN" and reviewer not in history.people:
                yield f"task {task['id']} needed a person's review, and had an AI's"


def completion_past_an_unread_instruction(history):
    """Goes through each task's events, which give the order of its claims, instructions and completions."""
    submissions = {(a["task_id"], a["task_revision"] + 1) for a in history.approvals if a["kind"] == "REVIEW"}
    reading = [call for call in history.calls if "readThrough" in call.given]
    reading = grouped(reading, lambda call: (call.given["id"], call.given["expectedRevision"] + 1))
    for task_id, events in grouped(history.events, lambda event: event["task_id"]).items():
        written, unread, holder, is_completed = [], [], None, False
        for event in events:
            place, actor = (task_id, event["revision"]), event["actor_id"]
            if history.activities.get(event["subject_id"], {}).get("type") == "INSTRUCTION":
                written.append(event["subject_id"])
                unread.append(event["subject_id"])
                if is_completed:
                    yield f"instruction {unread[-1]} was accepted after task {task_id} was completed"
            for call in reading[place]:
                counts = call.acknowledgement or (call.in_doubt and place in history.unacknowledged_events)
                if counts and call.given["readThrough"] in unread:
                    del unread[: unread.index(call.given["readThrough"]) + 1]
            is_completed |= event["type"] == "TASK_COMPLETED"
            if event["type"] == "TASK_COMPLETED" or place in submissions:
                # A reviewer with no claim need not read what it wrote itself.
                for passed in [
                    each for each in unread if actor == holder or history.activities[each]["author_id"] != actor
                ]:
                    yield f"revision {event['revision']} of task {task_id} passed instruction {passed}"
            if event["type"] == "TASK_CLAIMED":
                holder = actor
                if event.get("status") != "AWAITING_APPROVAL":
                    # The run's instructions are all short, so only their number can keep one out of a handoff.
                    unread = written.copy() if len(written) > limits.HANDOFF_INSTRUCTIONS else []
            elif event["type"] in ("APPROVAL_REQUESTED", "CLAIM_RELEASED", "CLAIM_REVOKED"):
                holder = None


def resource_shared_by_two_claims(history):
    granted = {
        task["claim"]["id"]: call.acknowledgement.received
        for revisions in history.revisions.values()
        for call, task in revisions
        if call.mutation in CLAIMING
    }
    uses = [(name, a) for a in history.attempts.values() for name in history.tasks[a["task_id"]]["resources"]]
    for name, pairs in grouped(uses, lambda pair: pair[0]).items():
        stored = [(a["claimed_at"], _end_of(a), a["id"]) for _, a in pairs]
        seen = [(granted[a["id"]], history.good_until[a["id"]], a["id"]) for _, a in pairs if a["id"] in granted]
        # A grant may be heard of only when it is over.
        for how, spans in {"as stored": stored, "as agents saw it": [s for s in seen if s[0] < s[1]]}.items():
            for (_, end, earlier), (start, _, later) in pairwise(sorted(spans)):
                if start < end:
                    yield f"claims {earlier} and {later} both had {name}, {how}"


def outcome_of_another_attempt(history):
    for call in history.calls:
        if call.acknowledgement and "outcome" in call.given and _outcome(history, call.given["claimId"]) != call.mark:
            yield f"attempt {call.given['claimId']} has another outcome than {call} gave it"
    for claim_id, attempt in history.attempts.items():
        if attempt["ended_as"] in ("COMPLETED", "SUBMITTED") and attempt["owner_id"] in history.worker_agents:
            printed, outcome = history.printed.get(claim_id, "").rstrip(), _outcome(history, claim_id)
            is_its_end = len(outcome) >= limits.BODY - len("\n") and printed.endswith(outcome.removeprefix("[…] "))
            if not (outcome == printed or is_its_end):
                yield f"the outcome of attempt {claim_id} is not what its command printed"


def _outcome(history, claim_id):
    outcome_id = history.attempts.get(claim_id, {}).get("outcome_id")
    return history.activities.get(outcome_id, {}).get("body", "")


def output_lost_or_exposed(history):
    """Of every command, whether it finished or was stopped."""
    for claim_id, printed in history.printed.items():
        on_the_board = [_outcome(history, claim_id), history.attempts.get(claim_id, {}).get("reason") or ""]
        saved = [file.text for file in history.saved_files if claim_id in file.name]
        if not any(printed.strip() in text for text in on_the_board + saved):
            yield f"what the command of attempt {claim_id} printed is neither on the board nor in a file"
    for file in history.saved_files:
        if not file.announced:
            yield f"{file.name} was left behind without a word"
        if file.mode != 0o600:
            yield f"{file.name} has mode {file.mode:o}"


def event_missed_or_repeated(history):
    stored = [event["id"] for event in history.events]
    for reader, given in history.feeds.items():
        if given != stored:
            place = next(n for n, (one, other) in enumerate(zip_longest(given, stored)) if one != other)
            yield f"the {reader} was given {len(given):,} of {len(stored):,} events, and went wrong at {place + 1:,}"
    if any(event["type"] == "ATTEMPT_REPORTED" for event in history.events):
        yield "a report was stored in the feed"
    for before, own in history.report_cursors:
        if own != before:
            yield f"a report moved the subscriber's cursor from {before} to {own}"
    revising = grouped((event for event in history.events if event["revision"]), lambda event: event["task_id"])
    for task in history.tasks.values():
        events = revising[task["id"]]
        paired = {
            one["id"]
            for one, other in pairwise(events)
            if (one["type"], other["type"]) in _PAIRS and one["revision"] == other["revision"]
        }
        revisions = [event["revision"] for event in events if event["id"] not in paired]
        if revisions != list(range(1, task["revision"] + 1)):
            yield f"task {task['id']} is at revision {task['revision']}, and its events give {revisions}"
    announced = Counter(event["subject_id"] for event in history.events)
    for row in [*history.activities.values(), *history.usage]:
        if announced[row["id"]] != 1:
            yield f"activity or usage entry {row['id']} has {announced[row['id']]} events"


def task_stuck_or_freed_early(history):
    tasks = history.tasks
    waiting = {edge["task_id"] for edge in history.dependencies if tasks[edge["blocker_id"]]["status"] in OUTSTANDING}
    with_subtasks = {task["parent_id"] for task in tasks.values() if task["status"] in OUTSTANDING}
    for task in tasks.values():
        due = {
            "DEPENDENCIES": not waiting.isdisjoint([task["id"], *task["ancestor_ids"]]),
            "SUBTASKS": task["id"] in with_subtasks,
        }
        for reason, applies in due.items():
            if (reason in task["holds"]) != applies:
                yield f"task {task['id']} is {'not ' * applies}held back for {reason}"


def server_error(history):
    yield from history.errors


CHECKS = (
    two_valid_owners,
    claim_given_to_two_clients,
    transition_on_a_lost_claim,
    acknowledged_write_lost,
    retry_applied_twice,
    completion_without_an_outcome,
    completion_on_its_authors_word,
    completion_past_an_unread_instruction,
    resource_shared_by_two_claims,
    outcome_of_another_attempt,
    output_lost_or_exposed,
    event_missed_or_repeated,
    task_stuck_or_freed_early,
    server_error,
)


def findings(history):
    return {check.__name__: list(check(history)) for check in CHECKS}
