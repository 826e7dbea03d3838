import { useRef, useState } from "react";

export function Copyable({ label, text }: { label: string; text: string }) {
  const block = useRef<HTMLPreElement>(null);
  const [copied, setCopied] = useState<string>();

  async function copy() {
    // A page served over plain HTTP from another machine has no navigator.clipboard.
    if (navigator.clipboard) await navigator.clipboard.writeText(text);
    else {
      getSelection()?.selectAllChildren(block.current!);
      document.execCommand("copy");
    }
    setCopied(text);
  }

  return (
    <section className="copyable" aria-label={label}>
      <h3>{label}</h3>
      <button onClick={copy} aria-live="polite">
        {copied === text ? "Copied" : "Copy"}
      </button>
      <pre ref={block}>{text}</pre>
    </section>
  );
}
