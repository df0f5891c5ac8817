"""Logging in and out, and managing tokens."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from driftline.api.access import SESSION_S, cookie_name
from driftline.api.context import Ctx
from driftline.api.fields import Body, InPath, Name, Text
from driftline.config.names import check_name
from driftline.domain.errors import ConflictError, NotFoundError
from driftline.storage.tokens import Role, Token

router = APIRouter(prefix="/api", tags=["access"])


class Login(Body):
    token: Text


class TokenIn(Body):
    name: Name
    role: Role


class NewToken(BaseModel):
    name: str
    role: Role
    token: str


@router.get("/login")
async def who_is_logged_in(request: Request, context: Ctx) -> Token | None:
    """Like `/api/session`, but nobody is an answer and not a refusal. The login page asks it."""
    return await context.access.identify(request)


@router.post("/login")
async def log_in(body: Login, request: Request, response: Response, context: Ctx) -> Token:
    token, cookie = await context.access.log_in(request, body.token)
    # Behind a proxy, only the browser may know that the page came over TLS.
    page_is_secure = request.headers.get("origin", "").startswith("https://")
    response.set_cookie(
        cookie_name(request),
        cookie,
        max_age=SESSION_S,
        httponly=True,
        samesite="strict",
        secure=page_is_secure or request.scope["scheme"] == "https",
    )
    return token


@router.post("/logout", status_code=204)
async def log_out(request: Request, response: Response, context: Ctx) -> None:
    await context.access.log_out(request)
    response.delete_cookie(cookie_name(request), httponly=True, samesite="strict")


@router.get("/session")
async def who_am_i(request: Request) -> Token:
    token: Token = request.state.token
    return token


@router.get("/tokens")
def list_tokens(context: Ctx) -> list[Token]:
    return context.store.tokens.list()


@router.post("/tokens", status_code=201)
def create_token(body: TokenIn, context: Ctx) -> NewToken:
    """The reply is the only place that the secret is ever shown."""
    secret = context.store.tokens.create(check_name(body.name, "token"), body.role)
    return NewToken(name=body.name, role=body.role, token=secret)


@router.delete("/tokens/{name}", status_code=204)
def revoke_token(name: InPath, request: Request, context: Ctx) -> None:
    if name == request.state.token.name:
        raise ConflictError("You are using this token. Log in with another admin's to revoke it.")
    if not context.store.tokens.remove(name):
        raise NotFoundError(f"There is no token named {name!r}. See the list of tokens.")
