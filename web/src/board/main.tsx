import { useMemo } from "react";
import { createRoot } from "react-dom/client";
import { Provider } from "urql";
// Imported here, and not from the stylesheet, so that the build lists its licence.
import "@fontsource-variable/inter/wght.css";
import "./ui/theme.css";
import { useSession } from "../session";
import { SignIn } from "../SignIn";
import { connect } from "./api/client";
import { Shell } from "./Shell";
import "./ui/shortcuts";

function SignedIn({ token }: { token: string }) {
  const connection = useMemo(() => connect(token), [token]);
  return (
    <Provider value={connection.client}>
      <Shell connection={connection} />
    </Provider>
  );
}

function Page() {
  const { token, refused } = useSession();
  return token ? <SignedIn key={token} token={token} /> : <SignIn refused={refused} />;
}

createRoot(document.getElementById("root")!).render(<Page />);
