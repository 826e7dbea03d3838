import { type ReactNode, useEffect, useRef } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { ViewerDocument, type ViewerQuery } from "#api";
import logo from "../icon.svg";
import { signOut } from "../session";
import { Agents } from "./agents/Agents";
import type { Connection } from "./api/client";
import { setServerTime } from "./api/clock";
import { useFeed } from "./api/feed";
import { useRead } from "./api/requests";
import { abilitiesOf, Viewer } from "./api/viewer";
import { Board } from "./columns/Board";
import { Inbox } from "./inbox/Inbox";
import { Brief } from "./records/Brief";
import { Records } from "./records/Records";
import "./Shell.css";
import { TaskPage } from "./tasks/TaskPage";
import { Loaded, Missing } from "./ui/States";
import { count } from "./ui/wording";

export function Shell({ connection }: { connection: Connection }) {
  const reading = useRead(ViewerDocument, {});
  // Once there is a page, the page reports failures.
  if (reading.data) return <Workspace connection={connection} {...reading.data} />;
  return <Loaded reading={reading}>{() => null}</Loaded>;
}

function Workspace({ connection, workspace, viewer, awaiting }: ViewerQuery & { connection: Connection }) {
  const feed = useFeed(connection, workspace.eventCursor);
  useEffect(() => setServerTime(Date.parse(workspace.now)), [workspace.now]);
  const [path] = useLocation();
  const main = useRef<HTMLElement>(null);
  // As a page load would, so that the keyboard and a screen reader start from the new view.
  useEffect(() => main.current?.focus(), [path]);

  return (
    <Viewer value={viewer}>
      <header className="masthead">
        <img src={logo} alt="Claimboard" width={24} height={24} />
        <strong title={workspace.name}>{workspace.name}</strong>
        <nav aria-label="Views">
          <Tab href="/">Board</Tab>
          <Tab href="/inbox">
            Inbox {awaiting.totalCount > 0 && <span className="badge">{count(awaiting.totalCount)}</span>}
          </Tab>
          {abilitiesOf(viewer).seesWorkspace && (
            <>
              <Tab href="/records">Records</Tab>
              <Tab href="/agents">Agents</Tab>
            </>
          )}
          <a href="/graphiql">GraphiQL</a>
        </nav>
        <span className="feed" role="status" data-state={feed}>
          {feed}
        </span>
        <button className="quiet" title={`Signed in as ${viewer.name}`} onClick={() => signOut()}>
          Sign out
        </button>
      </header>
      <main ref={main} key={path} tabIndex={-1}>
        <Switch>
          <Route path="/" component={Board} />
          <Route path="/tasks/:id">{({ id }) => <TaskPage id={id} />}</Route>
          <Route path="/inbox" component={Inbox} />
          <Route path="/records" component={Records} />
          <Route path="/records/:id">{({ id }) => <Brief id={id} />}</Route>
          <Route path="/agents" component={Agents} />
          <Route>
            <Missing what="page" />
          </Route>
        </Switch>
      </main>
    </Viewer>
  );
}

function Tab({ href, children }: { href: string; children: ReactNode }) {
  const [path] = useLocation();
  return (
    <Link href={href} aria-current={path === href ? "page" : undefined}>
      {children}
    </Link>
  );
}
