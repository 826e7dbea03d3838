// What someone should know about a task at a glance.

import { type ReactElement, useState } from "react";
import type { CardFragment, Priority, UnclaimableReason } from "#api";
import { useClock } from "../api/clock";
import { useProgress } from "../api/progress";
import { Bar, Member, Tag, Time, type Tone } from "../ui/Marks";
import { words } from "../ui/wording";
import { isOutstanding } from "./vocabulary";

const NEARLY_OVER_SECONDS = 20;

const PRIORITY_TONES: Partial<Record<Priority, Tone>> = { EMERGENCY: "red", CRITICAL: "red", HIGH: "amber" };

export function PriorityMark({ task: { priority } }: { task: CardFragment }) {
  return (
    <span className="priority" data-priority={priority} data-tone={PRIORITY_TONES[priority] ?? "grey"}>
      {words(priority)}
    </span>
  );
}

function Hindrance({ task, reason }: { task: CardFragment; reason: UnclaimableReason }): ReactElement | null {
  switch (reason) {
    case "DEPENDENCIES": {
      // A requester may see none of them.
      const numbers = task.waitingFor.nodes.map(({ number }) => `#${number}`);
      const more = task.waitingFor.pageInfo.hasNextPage ? "…" : "";
      return <Tag icon="lock">Waits for {numbers.join(", ") + more || "other tasks"}</Tag>;
    }
    case "SUBTASKS":
      return <Tag icon="lock">Waits for its subtasks</Tag>;
    case "NOT_BEFORE":
      return <NotBefore key={task.notBefore} time={task.notBefore} />;
    case "DEPENDENCY_FAILED":
      return (
        <Tag tone="red" icon="lock">
          A blocker failed or was stopped
        </Tag>
      );
    case "ANCESTOR_AWAITING_APPROVAL":
      return (
        <Tag tone="violet" icon="lock">
          A task above it awaits approval
        </Tag>
      );
    case "ANCESTOR":
      return (
        <Tag tone="amber" icon="lock">
          Its plan was stopped
        </Tag>
      );
    case "BUDGET":
      return (
        <Tag tone="red" icon="lock">
          Budget spent
        </Tag>
      );
    case "RESOURCE":
      return <Tag icon="lock">Waits for a resource</Tag>;
    case "ARCHIVED":
      return <Tag icon="lock">Archived</Tag>;
    // The column, the assignee and the lease already say these.
    case "STATUS":
    case "ASSIGNED":
    case "CLAIMED":
      return null;
  }
}

function NotBefore({ time }: { time: string | null }) {
  // No event marks the moment.
  const ahead = useClock((now) => time !== null && now < Date.parse(time));
  // If the task had no time of its own to wait for, the time is that of a task above it.
  const [inherited] = useState(!ahead);
  if (time && ahead) {
    return (
      <Tag icon="lock">
        Claimable <Time at={time} />
      </Tag>
    );
  }
  return inherited && <Tag icon="lock">Its plan starts later</Tag>;
}

const isInReview = ({ claim }: CardFragment) => !!claim && !claim.expired;

export function Signals({ task }: { task: CardFragment }) {
  return (
    <>
      {task.awaiting === "REVIEW" && <Tag tone="violet">{isInReview(task) ? "In review" : "Awaits review"}</Tag>}
      {task.awaiting === "QUESTION" && <Tag tone="violet">Awaits an answer</Tag>}
      {task.dueAt && isOutstanding(task) && (
        <Tag tone={task.overdue ? "red" : "grey"} icon="clock">
          {task.overdue ? "Overdue: due" : "Due"} <Time at={task.dueAt} />
        </Tag>
      )}
      {task.unclaimableReasons.map((reason) => (
        <Hindrance key={reason} task={task} reason={reason} />
      ))}
      {task.attemptsExhausted && (
        <Tag tone="red" icon="alert">
          Out of attempts
        </Tag>
      )}
    </>
  );
}

export function Lease({ claim, isReview }: { claim: NonNullable<CardFragment["claim"]>; isReview: boolean }) {
  const progress = useProgress(claim);
  const end = Date.parse(claim.expiresAt);
  const left = useClock((now) => (claim.expired ? 0 : Math.max(0, Math.floor((end - now) / 1000))));
  return (
    <div className="lease">
      {isReview && <span className="muted">Reviewer</span>}
      <Member agent={claim.owner} />
      {left > 0 ? (
        <>
          <span role="timer" title={`Left on the lease of attempt ${claim.attemptNumber}`}>
            {Math.floor(left / 60)}:{String(left % 60).padStart(2, "0")}
          </span>
          <Bar
            fraction={left / claim.leaseSeconds}
            tone={left <= NEARLY_OVER_SECONDS ? "amber" : isReview ? "violet" : "blue"}
          />
        </>
      ) : (
        <Tag tone="amber" icon="alert">
          Interrupted <Time at={claim.expiresAt} />
        </Tag>
      )}
      {progress && (
        <p className="progress muted" title={progress}>
          {progress}
        </p>
      )}
    </div>
  );
}
