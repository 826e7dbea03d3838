// Only the fields that were edited are sent, so saving after a conflict keeps the other writer's changes too.

import { type ReactNode, useId, useState } from "react";
import { CreateTaskDocument, type EditableFragment, type LinkInput, UpdateTaskDocument } from "#api";
import { useWrite } from "../api/requests";
import { useViewer, useWorkers } from "../api/viewer";
import { FormDialog, Options, reveal, Warning } from "../ui/Forms";
import { words } from "../ui/wording";
import { changesOf, type Draft, draftOf } from "./drafts";
import { PRIORITIES, SETTABLE_STATUSES } from "./vocabulary";

const CONFLICT = "Someone changed this task while you were editing. What you typed is kept: check it, then save again.";

export function NewTask({ links }: { links?: LinkInput[] }) {
  const [edits, setEdits] = useState<Partial<Draft>>();
  const create = useWrite(CreateTaskDocument);
  if (!useViewer().writes) return null;
  return (
    <>
      <button className="primary" aria-keyshortcuts="n" onClick={() => setEdits({})}>
        New task
      </button>
      {edits && (
        <FormDialog
          title="New task"
          action="Create task"
          onClose={() => setEdits(undefined)}
          submit={() => create({ ...changesOf(edits), title: edits.title ?? "", links })}
        >
          <Fields edits={edits} setEdits={setEdits} />
        </FormDialog>
      )}
    </>
  );
}

export function EditTask({ task }: { task: EditableFragment }) {
  const [opened, setOpened] = useState<EditableFragment>();
  const editable = task.status !== "IN_PROGRESS" && task.status !== "AWAITING_APPROVAL" && !task.archivedAt;
  return (
    <>
      {useViewer().writes && editable && (
        <button aria-keyshortcuts="e" onClick={() => setOpened(task)}>
          Edit
        </button>
      )}
      {opened && <Editor opened={opened} onClose={() => setOpened(undefined)} />}
    </>
  );
}

function Editor({ opened, onClose }: { opened: EditableFragment; onClose(): void }) {
  // Live updates must not move this: it is the revision that the person has seen.
  const [seen, setSeen] = useState(opened);
  const [edits, setEdits] = useState<Partial<Draft>>({});
  const update = useWrite(UpdateTaskDocument, (refusal) => {
    if (refusal.__typename !== "RevisionConflict" || refusal.current.__typename !== "Task") return;
    setSeen(refusal.current);
    return { message: CONFLICT };
  });
  async function save() {
    if (Object.keys(edits).length === 0) return;
    await update({ id: seen.id, expectedRevision: seen.revision, changes: changesOf(edits) });
  }
  return (
    <FormDialog title={`Edit #${seen.number}`} action="Save" onClose={onClose} submit={save}>
      <Fields task={seen} opened={opened} edits={edits} setEdits={setEdits} />
    </FormDialog>
  );
}

interface FieldsProps {
  task?: EditableFragment;
  /** The task before any conflict. */
  opened?: EditableFragment;
  edits: Partial<Draft>;
  setEdits(edits: Partial<Draft>): void;
}

interface Binding {
  id: string;
  value: string;
  onChange(event: { target: { value: string } }): void;
}

/** Reads for itself: when the answer rendered the whole form again, a letter typed at that moment could be lost. */
function Assignable({ assignee }: { assignee?: EditableFragment["assignedAgent"] }) {
  const workers = useWorkers();
  const assignable = assignee && !workers.some(({ id }) => id === assignee.id) ? [assignee, ...workers] : workers;
  return assignable.map(({ id, name }) => (
    <option key={id} value={id}>
      {name}
    </option>
  ));
}

function Fields({ task, opened, edits, setEdits }: FieldsProps) {
  const prefix = useId();
  const { plans } = useViewer();
  const [saved, original] = [draftOf(task), draftOf(opened)];
  const assignee = task?.assignedAgent;
  const settable = SETTABLE_STATUSES.some((status) => status === saved.status);
  // Saving replaces the whole list, so part of one cannot be edited.
  const allBlockersKnown = !task || task.blockedBy.totalCount === task.blockedBy.nodes.length;
  const readable: Partial<Draft> = {
    status: words(saved.status),
    priority: words(saved.priority),
    assignedAgentId: assignee?.name,
  };

  function field(name: keyof Draft, label: string, control: (binding: Binding) => ReactNode) {
    const id = prefix + name;
    const contested = name in edits && saved[name] !== original[name] && saved[name] !== edits[name];
    return (
      <div className="field">
        <label htmlFor={id}>{label}</label>
        {control({
          id,
          value: edits[name] ?? saved[name],
          onChange: ({ target }) => setEdits({ ...edits, [name]: target.value }),
        })}
        {contested && (
          <Warning key={saved[name]} ref={reveal} consent="Replace it with mine">
            They changed it to: {readable[name] ?? (saved[name] || "nothing")}
          </Warning>
        )}
      </div>
    );
  }

  return (
    <>
      {field("title", "Title", (binding) => (
        <input {...binding} required />
      ))}
      {field("description", "Description", (binding) => (
        <textarea {...binding} className="tall" />
      ))}
      <div className="pairs">
        {field("priority", "Priority", (binding) => (
          <select {...binding}>
            <Options values={PRIORITIES} />
          </select>
        ))}
        {field("status", "Status", (binding) => (
          <select {...binding}>
            <Options values={settable ? SETTABLE_STATUSES : [saved.status]} />
          </select>
        ))}
        {field("dueAt", "Due", (binding) => (
          <input {...binding} type="datetime-local" max="9999-12-31T00:00" />
        ))}
        {field("labels", "Labels", (binding) => (
          <input {...binding} placeholder="Separated by commas" />
        ))}
        {plans && (
          <>
            {field("assignedAgentId", "Assignee", (binding) => (
              <select {...binding}>
                <option value="">Anyone</option>
                <Assignable assignee={assignee} />
              </select>
            ))}
            {field("budgetUsd", "Budget in dollars", (binding) => (
              <input {...binding} type="number" min={0} step="any" placeholder="None" />
            ))}
            {allBlockersKnown &&
              field("blockedByIds", "Waits for", (binding) => <input {...binding} placeholder="Task numbers" />)}
            {field("parentId", "Part of", (binding) => (
              <input {...binding} placeholder="A task number" />
            ))}
          </>
        )}
      </div>
    </>
  );
}
