import asyncio
import re
import signal
import tempfile
from pathlib import Path

import servers
from browsers import card, region
from browsers import page as page
from playwright.async_api import expect


async def signed_in_link(output):
    """Into a pipe, the demo prints only where its token is."""
    printed = (await output.readuntil(b"Simulated agents are at work")).decode()
    token = servers.admin_token(Path(re.search(r"token is in (.+)", printed)[1]).parent)
    assert token not in printed
    return re.search(r"Board: +(\S+)", printed)[1] + f"#token={token}"


async def test_the_demo_shows_simulated_agents_at_work_and_leaves_nothing_behind(page):
    with tempfile.TemporaryDirectory() as scratch:
        # As root, PostgreSQL runs as another user, who has to reach its socket here.
        await asyncio.to_thread(Path(scratch).chmod, 0o755)
        own_database = {"database_url": "not-to-be-used", "data_dir": Path(scratch, "not-to-be-used")}
        environment = servers.environment(**own_database) | {"TMPDIR": scratch}
        pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
        demo = await asyncio.create_subprocess_exec(servers.COMMAND, "demo", env=environment, **pipes)
        try:
            await page.goto(await signed_in_link(demo.stdout))
            await expect(page.get_by_role("banner")).to_contain_text("Demo with simulated agents")
            await expect(card(region(page, "In progress"), "Backfill")).to_contain_text("Simulated flaky agent")
            await expect(card(region(page, "Awaiting approval"), "Migrate")).to_be_visible()
            await expect(card(region(page, "Finished"), "Checkout is timing out")).to_be_visible()
        finally:
            demo.send_signal(signal.SIGINT)
            _, errors = await demo.communicate()
        assert (demo.returncode, b"Traceback" in errors) == (0, False)
        assert await asyncio.to_thread(lambda: list(Path(scratch).iterdir())) == []
