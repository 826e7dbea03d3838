import { Link } from "wouter";
import { RecordsDocument } from "#api";
import { useRead } from "../api/requests";
import { Pager, SearchBox, useParameter } from "../ui/address";
import { Tag } from "../ui/Marks";
import { Empty, Loaded, useTitle } from "../ui/States";
import { words } from "../ui/wording";

export function Records() {
  useTitle("Records");
  const [query] = useParameter("q");
  const [after] = useParameter("after");
  const reading = useRead(RecordsDocument, { query, after: after || null });
  return (
    <div className="page">
      <header>
        <div>
          <h1>Records</h1>
          <p className="muted">The projects, organisations and contacts that tasks are about.</p>
        </div>
        <SearchBox name="q" label="Search by name" shortcut="/" />
      </header>
      <Loaded reading={reading}>
        {({ records }) => (
          <>
            <ul className="rows">
              {records.nodes.map(({ id, name, type, externalRef }) => (
                <li key={id}>
                  <Link href={`/records/${id}`}>{name}</Link>
                  <span className="muted">{externalRef}</span>
                  <Tag>{words(type)}</Tag>
                </li>
              ))}
            </ul>
            {records.nodes.length === 0 && (
              <Empty title={query ? "No record matches" : "No records yet"}>
                <p>
                  Agents add them with <code>recordCreate</code>. Each has a brief of its outstanding tasks and notes.
                </p>
              </Empty>
            )}
            <Pager pageInfo={records.pageInfo} />
          </>
        )}
      </Loaded>
    </div>
  );
}
