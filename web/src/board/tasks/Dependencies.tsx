// What a task waits for, the task, and what it holds up. A parent waits for its subtasks, so they are drawn too.

import { Link } from "wouter";
import type { DetailsFragment, NeighbourFragment } from "#api";
import { STATUS_TONES } from "../ui/Marks";
import { Omitted } from "../ui/States";
import { words } from "../ui/wording";
import "./Dependencies.css";
import { pathOf } from "./vocabulary";

function Node({ task, relation }: { task: NeighbourFragment; relation?: string }) {
  return (
    <Link className="node" href={pathOf(task)} data-tone={STATUS_TONES[task.status]}>
      <small>{[`#${task.number}`, relation, words(task.status)].filter(Boolean).join(" · ")}</small>
      <span>{task.title}</span>
    </Link>
  );
}

function Side({ title, tasks, relatives, relation }: SideProps) {
  if (tasks.length + relatives.length === 0) return null;
  return (
    <div className="side">
      <h3>{title}</h3>
      <ul aria-label={title}>
        {[...tasks, ...relatives].map((task, index) => (
          <li key={index}>
            <Node task={task} relation={index < tasks.length ? undefined : relation} />
          </li>
        ))}
      </ul>
    </div>
  );
}

interface SideProps {
  title: string;
  tasks: NeighbourFragment[];
  relatives: NeighbourFragment[];
  relation: string;
}

export function Dependencies({ task }: { task: DetailsFragment }) {
  const { blockedBy, subtasks, blocks, parent } = task;
  if (!parent && blockedBy.totalCount + subtasks.totalCount + blocks.totalCount === 0) return null;
  return (
    <section aria-label="Dependencies">
      <h2>Dependencies</h2>
      <div className="graph">
        <Side title="Waits for" tasks={blockedBy.nodes} relatives={subtasks.nodes} relation="Subtask" />
        <div className="node this" data-tone={STATUS_TONES[task.status]}>
          <small>This task</small>
          <span>#{task.number}</span>
        </div>
        <Side title="Holds up" tasks={blocks.nodes} relatives={parent ? [parent] : []} relation="Parent" />
      </div>
      <Omitted list={blockedBy} what="blockers" />
      <Omitted list={subtasks} what="subtasks" />
      <Omitted list={blocks} what="dependents" />
    </section>
  );
}
