import { signIn } from "./session";
import "./SignIn.css";

export function SignIn({ refused }: { refused: boolean }) {
  return (
    <form className="sign-in" action={(form) => signIn(String(form.get("token")).trim())}>
      <h1>Claimboard</h1>
      <p>
        Open the link that <code>claimboard serve</code> printed, or paste a token.
      </p>
      {refused && <p role="alert">That token was not accepted. It may be mistyped, replaced or revoked.</p>}
      <label>
        Token
        <input name="token" type="password" autoComplete="off" autoFocus required />
      </label>
      <button className="primary">Sign in</button>
    </form>
  );
}
