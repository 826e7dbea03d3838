import { BriefDocument, type BriefQuery } from "#api";
import { useRead } from "../api/requests";
import { Card } from "../tasks/Card";
import { NewTask } from "../tasks/TaskEditor";
import { Activities, NoteForm } from "../tasks/Timeline";
import { Copyable } from "../ui/Copyable";
import { Tag } from "../ui/Marks";
import { Loaded, Missing, Omitted, useTitle } from "../ui/States";
import { words } from "../ui/wording";

export function Brief({ id }: { id: string }) {
  const reading = useRead(BriefDocument, { id });
  return (
    <Loaded reading={reading}>{({ brief }) => (brief ? <Contents {...brief} /> : <Missing what="record" />)}</Loaded>
  );
}

function Contents({ record, outstandingTasks, activities, markdown }: NonNullable<BriefQuery["brief"]>) {
  useTitle(record.name);
  const links = [{ type: record.type, id: record.id }];
  return (
    <div className="page">
      <header>
        <div>
          <h1>{record.name}</h1>
          <div className="tags">
            <Tag>{words(record.type)}</Tag>
            {record.externalRef && <code>{record.externalRef}</code>}
          </div>
        </div>
        <NewTask links={links} />
      </header>
      {record.description && <p className="prose">{record.description}</p>}
      <section aria-label="Outstanding tasks">
        <h2>Outstanding tasks</h2>
        {outstandingTasks.totalCount === 0 && <p className="muted">Nothing is outstanding.</p>}
        <div className="card-grid">
          {outstandingTasks.nodes.map((task) => (
            <Card key={task.id} task={task} withStatus />
          ))}
        </div>
        <Omitted list={outstandingTasks} what="tasks" />
      </section>
      <section aria-label="Notes and outcomes">
        <h2>Notes and outcomes</h2>
        <NoteForm about={{ records: links }} />
        <Activities list={activities} />
      </section>
      <details>
        <summary>As an agent reads it</summary>
        <Copyable label="Markdown" text={markdown} />
      </details>
    </div>
  );
}
