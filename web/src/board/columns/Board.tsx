import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { BoardDocument, type BoardQuery, type BoardQueryVariables, type CardFragment, type TaskStatus } from "#api";
import { useRead } from "../api/requests";
import { useViewer } from "../api/viewer";
import { Card } from "../tasks/Card";
import { NewTask } from "../tasks/TaskEditor";
import { useParameter } from "../ui/address";
import { STATUS_TONES } from "../ui/Marks";
import { Empty, Loaded, useTitle } from "../ui/States";
import { count, words } from "../ui/wording";
import "./Board.css";
import { Filters, useSelection } from "./Filters";

const PAGE = 25;
// Every card shown is read again at each change.
const MOST_CARDS = 500;

type ColumnName = Exclude<keyof BoardQuery, "taskCounts">;

const COLUMNS: { name: ColumnName; statuses: [TaskStatus, ...TaskStatus[]]; empty: string }[] = [
  { name: "open", statuses: ["OPEN"], empty: "Nothing is waiting to be claimed." },
  { name: "inProgress", statuses: ["IN_PROGRESS"], empty: "No one holds a task." },
  { name: "awaiting", statuses: ["AWAITING_APPROVAL"], empty: "No one is waiting for a decision." },
  { name: "blocked", statuses: ["BLOCKED"], empty: "Nothing is blocked." },
  { name: "finished", statuses: ["COMPLETED", "FAILED", "REJECTED", "CANCELLED"], empty: "Nothing here yet." },
];

export function Board() {
  useTitle("Board");
  const { filter, order, filtered } = useSelection();
  const [ending, setEnding] = useParameter("ending");
  const [lengths, setLengths] = useState<Partial<Record<ColumnName, number>>>({});
  const columns = COLUMNS.map((column) => {
    const chosen = column.statuses.filter((status) => status === ending);
    return { ...column, shown: chosen.length ? chosen : column.statuses, first: lengths[column.name] ?? PAGE };
  });
  const ofColumns = columns.flatMap(({ name, shown, first }) => [
    [name, { ...filter, status: shown }],
    [`${name}First`, first],
  ]);
  const reading = useRead(BoardDocument, { filter, order, ...Object.fromEntries(ofColumns) } as BoardQueryVariables);

  function draw(board: BoardQuery) {
    const total = (statuses: TaskStatus[]) =>
      board.taskCounts.reduce((sum, row) => sum + (statuses.includes(row.status) ? row.count : 0), 0);
    if (board.taskCounts.every((row) => row.count === 0)) return filtered ? <NoMatches /> : <NoTasks />;
    return (
      <div className="columns">
        {columns.map(({ name, statuses, shown, first, empty }) => (
          <Column
            key={name}
            title={words(statuses.length > 1 ? name : statuses[0])}
            status={statuses[0]}
            total={total(statuses)}
            cards={board[name].nodes}
            omitted={total(shown) - board[name].nodes.length}
            showMore={first < MOST_CARDS ? () => setLengths({ ...lengths, [name]: first + PAGE }) : undefined}
            empty={filtered ? "No matches." : empty}
          >
            {statuses.length > 1 && (
              <div className="endings">
                {statuses.map((status) => (
                  <button
                    key={status}
                    aria-pressed={status === ending}
                    onClick={() => setEnding(status === ending ? "" : status)}
                  >
                    {words(status)} <strong>{count(total([status]))}</strong>
                  </button>
                ))}
              </div>
            )}
          </Column>
        ))}
      </div>
    );
  }

  return (
    <div className="board">
      <h1 className="unseen">Board</h1>
      <div className="toolbar">
        <Filters />
        <NewTask />
      </div>
      <Loaded reading={reading}>{draw}</Loaded>
    </div>
  );
}

interface ColumnProps {
  title: string;
  status: TaskStatus;
  total: number;
  cards: CardFragment[];
  omitted: number;
  showMore?: () => void;
  empty: string;
  children: ReactNode;
}

function Column({ title, status, total, cards, omitted, showMore, empty, children }: ColumnProps) {
  return (
    <section className="column" aria-label={title}>
      <h2 data-tone={STATUS_TONES[status]}>
        {title} <span>{count(total)}</span>
      </h2>
      {children}
      <div className="cards">
        {cards.map((task) => (
          <Card key={task.id} task={task} withStatus={task.status !== status} />
        ))}
        {cards.length === 0 && <p className="muted">{empty}</p>}
        {omitted > 0 && showMore && (
          <button className="quiet" onClick={showMore}>
            Show more ({count(omitted)} left)
          </button>
        )}
        {omitted > 0 && !showMore && <p className="muted">Search or filter to reach the other {count(omitted)}.</p>}
      </div>
    </section>
  );
}

function NoMatches() {
  return (
    <Empty title="No task matches">
      <p>Search looks for a piece of a title, or a number such as #42. A label must match exactly.</p>
      <Link href="/">Show all tasks</Link>
    </Empty>
  );
}

function NoTasks() {
  const viewer = useViewer();
  return (
    <Empty title="No tasks yet">
      <p>
        Tasks appear here as soon as they are created.{" "}
        {viewer.writes && (
          <>
            Press <kbd>n</kbd> to write the first.
          </>
        )}
      </p>
      {viewer.administers && <Link href="/agents">Connect an agent</Link>}
    </Empty>
  );
}
