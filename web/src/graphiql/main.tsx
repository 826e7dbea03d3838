import { GraphiQL } from "graphiql";
import "graphiql/setup-workers/vite";
import "graphiql/style.css";
import { useMemo } from "react";
import { createRoot } from "react-dom/client";
import { signOut, useSession } from "../session";
import { SignIn } from "../SignIn";
import { EXAMPLE_TABS } from "./examples";
import "./page.css";
import { transportFor } from "./transport";
import { FillExampleVariables } from "./walkthrough";

function Explorer({ token }: { token: string }) {
  const transport = useMemo(() => transportFor(token), [token]);
  const brand = (
    <>
      Claimboard
      <button className="sign-out" onClick={() => signOut()}>
        Sign out
      </button>
    </>
  );
  return (
    <GraphiQL transport={transport} brand={brand} defaultTabs={EXAMPLE_TABS} defaultEditorToolsVisibility="variables">
      <FillExampleVariables />
    </GraphiQL>
  );
}

function Page() {
  const { token, refused } = useSession();
  return token ? <Explorer token={token} /> : <SignIn refused={refused} />;
}

createRoot(document.getElementById("root")!).render(<Page />);
