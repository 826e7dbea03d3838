"""Serves the browser pages, which the package's build makes from `web/`."""

from pathlib import Path

from aiohttp import web

STATIC_DIR = Path(__file__).parent / "static"

# The board reads the path itself, so each of its views is the same file.
BOARD_PATHS = ("/", "/tasks/{id}", "/inbox", "/records", "/records/{id}", "/agents")

_OWN_CODE_ONLY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# Under Trusted Types with no policy, the browser refuses to turn any string into markup.
BOARD_POLICY = (
    f"{_OWN_CODE_ONLY}; style-src 'self'; font-src 'self'; img-src 'self'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
# GraphiQL's editor writes style elements as it runs, and its stylesheet embeds fonts and icons.
GRAPHIQL_POLICY = f"{_OWN_CODE_ONLY}; style-src 'self' 'unsafe-inline'; font-src 'self' data:; img-src 'self' data:"


def add_pages(app: web.Application) -> None:
    assets = {path.name: path for path in STATIC_DIR.glob("assets/*")}

    async def asset(request: web.Request) -> web.FileResponse:
        path = assets.get(request.match_info["name"])
        if path is None:
            raise web.HTTPNotFound
        # GraphiQL's web workers obey the policy on their own script. An asset's name holds a hash of its content.
        return _file(path, GRAPHIQL_POLICY, cache="public, max-age=31536000, immutable")

    for path in BOARD_PATHS:
        app.router.add_get(path, _board)
    app.router.add_get("/graphiql", _graphiql)
    app.router.add_get("/assets/{name}", asset)


async def _board(request: web.Request) -> web.FileResponse:
    return _file(STATIC_DIR / "index.html", BOARD_POLICY)


async def _graphiql(request: web.Request) -> web.FileResponse:
    return _file(STATIC_DIR / "graphiql.html", GRAPHIQL_POLICY)


def _file(path: Path, policy: str, cache: str = "no-cache") -> web.FileResponse:
    headers = {
        "Content-Security-Policy": policy,
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": cache,
    }
    return web.FileResponse(path, headers=headers)
