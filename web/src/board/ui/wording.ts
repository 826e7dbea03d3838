// Values as people read them.

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const UNITS = [
  ["year", 31_536_000],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;
const COUNT = new Intl.NumberFormat("en");
const DOLLARS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const SMALL_DOLLARS = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumSignificantDigits: 2 });

/** `IN_PROGRESS` and `dueAt` become "In progress" and "Due at". */
export function words(name: string): string {
  const spaced = name.replace(/([a-z])([A-Z])/g, "$1 $2").replaceAll("_", " ");
  return spaced.charAt(0).toUpperCase() + spaced.slice(1).toLowerCase();
}

export const count = COUNT.format;

export const dollars = (amount: number) => (amount > 0 && amount < 0.01 ? SMALL_DOLLARS : DOLLARS).format(amount);

export function relative(time: string, now: number): string {
  const seconds = (Date.parse(time) - now) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  if (unit) return RELATIVE.format(Math.round(seconds / unit[1]), unit[0]);
  // The clock is only good to a second or two, so something that has just happened can seem slightly ahead.
  return seconds > 3 ? "in under a minute" : "just now";
}
