"""Times the board on a workspace of 100,000 tasks. From the checkout's root: `python -m benchmarks.board`."""

import asyncio
import os
import shutil
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from claimboard.client.connection import connect
from claimboard.client.operations import WriteOperation
from claimboard.persistence.local.cluster import local_postgres
from playwright.async_api import Browser, Page, async_playwright

from . import stand

VIEWS = ("/", "/?sort=priority", "/?sort=title", "/?q=billing")
LOADS = 7
WRITES_A_SECOND, BUSY_SECONDS = 100, 10
CREATE = "mutation ($input: TaskCreateInput!) { taskCreate(input: $input) { ... on MutationError { code message } } }"

# Logs the time from the start of navigation to the end of the first frame that has cards.
REPORT_FIRST_CARDS = """new MutationObserver((_, observer) => {
    if (!document.querySelector("article")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => console.log(performance.now())));
}).observe(document, { childList: true, subtree: true })"""
SCRIPT_SIZES = """performance.getEntriesByType("resource")
    .filter(({ name }) => name.endsWith(".js")).map((script) => script.encodedBodySize)"""


async def first_view(browser: Browser, link: str) -> tuple[Page, float]:
    """Each page has a context of its own, so nothing is cached."""
    page = await browser.new_page(viewport={"width": 1440, "height": 900})
    await page.add_init_script(REPORT_FIRST_CARDS)
    async with page.expect_console_message() as drawn:
        await page.goto(link)
    return page, float((await drawn.value).text)


async def busy_feed(page: Page, url: str, token: str) -> None:
    reads: Counter[str] = Counter()
    page.on("request", lambda request: reads.update([(request.post_data_json or {}).get("operationName", "files")]))
    async with connect(url, token) as writer, asyncio.TaskGroup() as writes:
        start = time.monotonic()
        for number in range(WRITES_A_SECOND * BUSY_SECONDS):
            await asyncio.sleep(start + number / WRITES_A_SECOND - time.monotonic())
            writes.create_task(writer.write(WriteOperation(CREATE, {"input": {"title": f"Busy {number}"}})))
    print(f"Reads during {WRITES_A_SECOND * BUSY_SECONDS} events in {time.monotonic() - start:.1f} s: {dict(reads)}")


async def measure(url: str, token: str) -> None:
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for view in VIEWS:
            times: list[float] = []
            for _ in range(LOADS):
                page, milliseconds = await first_view(browser, f"{url}{view}#token={token}")
                times.append(milliseconds)
                await page.close()
            load = os.getloadavg()[0]
            print(f"{view}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms, load {load:.1f}")
        page, _ = await first_view(browser, f"{url}/#token={token}")
        print(f"Compressed JavaScript: {sum(await page.evaluate(SCRIPT_SIZES)) / 1000:.0f} KB")
        await busy_feed(page, url, token)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, local_postgres(Path(directory, "data")) as cluster_url:
        database_url, [workspace] = asyncio.run(stand.database(cluster_url, "board", [100_000]))
        with stand.claimboard(database_url) as server:
            asyncio.run(measure(server.url.removesuffix("/graphql"), workspace["token"]))
