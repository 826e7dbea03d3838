import { memo } from "react";
import { Link } from "wouter";
import type { CardFragment } from "#api";
import { Member, Status } from "../ui/Marks";
import "./Card.css";
import { Lease, PriorityMark, Signals } from "./Signals";
import { isOutstanding, pathOf } from "./vocabulary";

const MOST_LABELS = 3;

export const Card = memo(function Card({ task, withStatus }: { task: CardFragment; withStatus: boolean }) {
  const moreLabels = task.labels.length - MOST_LABELS;
  return (
    <article className="card" data-emergency={task.priority === "EMERGENCY" && isOutstanding(task)}>
      <header>
        <span>#{task.number}</span>
        <span className="labels">
          {task.labels.slice(0, MOST_LABELS).join(" · ")} {moreLabels > 0 && `+${moreLabels}`}
        </span>
        {task.priority !== "NORMAL" && <PriorityMark task={task} />}
      </header>
      <h3>
        <Link href={pathOf(task)}>{task.title}</Link>
      </h3>
      <div className="tags">
        {withStatus && <Status status={task.status} />}
        <Signals task={task} />
      </div>
      {task.claim && <Lease claim={task.claim} isReview={task.awaiting === "REVIEW"} />}
      {!task.claim && task.assignedAgent && isOutstanding(task) && (
        <p className="byline">
          For <Member agent={task.assignedAgent} />
        </p>
      )}
    </article>
  );
});
