"""A model behind any server that speaks OpenAI's chat API."""

import json
import os
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any
from urllib.parse import urlsplit

from gengap.errors import InputError, check_count, check_number
from gengap.evaluation.chat.agent import ChatModel, Conversation, ModelError

_OPENAI = "https://api.openai.com/v1"
_SHORTEST_SECRET = 8  # A shorter key is a placeholder such as "x", and hiding it would garble replies.
# Servers word it in many ways that the model stopped, or reached max_tokens. Any other reason is the server's doing.
_FINISHED = re.compile("(?<![a-z])(?:stop|length|token|eos|end|complete|call)", re.IGNORECASE)
_ADVICE = {
    400: "If the prompt is too long, use less history, smaller levels or a lower max_tokens.",
    404: "Check the model's name, and that base_url ends as the server wants, usually in /v1.",
    429: "That is a rate limit or a spent quota. Wait, or lower concurrency.",
}


def openai_reply(
    model: str,
    base_url: str | None = None,
    *,
    api_key: str | None = None,
    concurrency: int = 8,
    timeout: float = 300.0,
    retries: int = 4,
    **settings: Any,
) -> ChatModel:
    """A function from conversations to replies, for `chat_agent`. It needs `pip install 'gengap[openai]'`.

    Args:
        model: the server's name for the model.
        base_url: such as "http://127.0.0.1:8000/v1". By default $OPENAI_BASE_URL, or else OpenAI's own.
        api_key: by default $OPENAI_API_KEY, but only for that default address. Any other server gets no key unless
            you give one.
        concurrency: the most requests at a time.
        timeout: the seconds to wait for one reply.
        retries: how often a request is tried again after a rate limit, a time-out or a fault of the server.
        settings: further fields of each request, such as `max_tokens`. `temperature` is 0 unless you give another.
            A setting of None is left out.
    """
    try:
        import openai
    except ImportError:
        raise InputError("openai_reply needs the openai package: pip install 'gengap[openai]'.") from None
    if not isinstance(model, str) or not model.strip():
        raise InputError(f"model is {model!r}, but it must be the server's name for a model.")
    usual = (os.environ.get("OPENAI_BASE_URL") or _OPENAI).rstrip("/")
    address = _checked_address(usual if base_url is None else base_url)
    key = _checked_key(os.environ.get("OPENAI_API_KEY", "") * (address == usual) if api_key is None else api_key)
    client = openai.OpenAI(
        base_url=address,
        api_key=key or "none",
        timeout=check_number("timeout", timeout, 0.001),
        max_retries=check_count("retries", retries, 0),
        default_headers={"Authorization": f"Bearer {key or 'none'}"},  # Or one from the environment would be sent.
    )
    return _ServedModel(
        client, model, address, key, check_count("concurrency", concurrency, 1, 1024), _checked(settings)
    )


def _checked_address(url: Any) -> str:
    """The message leaves the address out, since it may hold a secret."""
    try:
        parts = urlsplit(url.strip())
        is_plain = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if is_plain and "@" not in parts.netloc and not parts.query:
            return parts.geturl().rstrip("/")  # type: ignore[no-any-return]
    except (AttributeError, ValueError):
        pass
    raise InputError('base_url must be an address such as "http://127.0.0.1:8000/v1", with no key or password in it.')


def _checked_key(key: Any) -> str:
    if not isinstance(key, str) or not (key.strip().isascii() and key.strip().isprintable()):
        raise InputError("The API key must be one line of ASCII text. Copy it again.")
    return key.strip()


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    settings = {name: value for name, value in ({"temperature": 0} | settings).items() if value is not None}
    if taken := settings.keys() & {"messages", "n", "stream"}:
        raise InputError(f"gengap asks for one whole reply at a time, and sets {min(taken)} itself. Leave it out.")
    try:
        json.dumps(settings)
    except TypeError as error:
        raise InputError(f"The settings of a request must be JSON data: {error}.") from None
    # A temperature of 0.0 must find the replies that were kept for one of 0.
    return {name: int(x) if isinstance(x, float) and x.is_integer() else x for name, x in settings.items()}


class _ServedModel(ChatModel):
    def __init__(self, client: Any, model: str, address: str, key: str, concurrency: int, settings: Any) -> None:
        self._client, self._model, self._address, self._key = client, model, address, key
        self._concurrency, self._settings = concurrency, settings
        self.identity, self.greedy = [model, address, settings], settings.get("temperature") == 0

    def __repr__(self) -> str:
        return f"<{self._model} at {self._address}>"

    def arriving(self, conversations: Sequence[Conversation], batch_size: int | None) -> Iterator[tuple[int, str]]:
        """After a failure no request is begun, and the replies that are on their way are still passed on."""
        failures: list[ModelError] = []
        stopping = threading.Event()

        def ask(conversation: Conversation) -> str | None:
            try:
                return None if stopping.is_set() else self._ask(conversation)
            except ModelError as error:
                failures.append(error)
                stopping.set()
                return None

        pool = ThreadPoolExecutor(self._concurrency)
        try:
            places = {pool.submit(ask, conversation): place for place, conversation in enumerate(conversations)}
            for future in as_completed(places):
                if (reply := future.result()) is not None:
                    yield places[future], reply
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        if failures:
            raise failures[0]

    def _ask(self, conversation: Conversation) -> str:
        import openai

        settings = dict(self._settings)
        own = {name: settings.pop(name) for name in ("extra_headers", "extra_query") if name in settings}
        body = settings.pop("extra_body", {}) | settings  # As the body, they may be fields that only this server has.
        try:
            answer = self._client.chat.completions.create(
                model=self._model, messages=conversation, extra_body=body, **own
            )
            [choice] = answer.choices
            text = choice.message.content or ""  # There is none if thinking used up max_tokens.
            # Some servers give no reason. A reply with no words either, or with an error beside it, did not finish.
            reason = choice.finish_reason or ("stop" if text else "none")
            reason = "error" if choice.model_extra.get("error") else reason
            if _FINISHED.search(reason) and isinstance(text, str):
                return self._without_key(text)
            problem = f"broke off a reply, for the reason {self._quoted(reason)}. See its log."
        except (
            openai.AuthenticationError,
            openai.PermissionDeniedError,
        ) as error:  # Its words may quote part of a key.
            wanted = "Check the key." if self._key else "No key was sent: give api_key, or --api-key-env."
            problem = f"refused the request (HTTP {error.status_code}). {wanted}"
        except openai.APIStatusError as error:
            advice = _ADVICE.get(error.status_code, "See its log, or try again later.")
            problem = f"answered with HTTP {error.status_code}: {self._quoted(error.message)}. {advice}"
        except openai.APITimeoutError:
            problem = f"did not reply within {self._client.timeout:g} s. Raise timeout, or lower concurrency."
        except openai.APIConnectionError:
            problem = "cannot be reached, or hung up. Check that it is running, and base_url."
        except (openai.OpenAIError, AttributeError, TypeError, ValueError):
            problem = "did not answer with exactly one chat reply. Check that base_url is that of a chat API."
        # Raised out here, the error carries no request with it, and so no key.
        raise ModelError(f"The server at {self._address} {problem}")

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "[API key]") if len(self._key) >= _SHORTEST_SECRET else text

    def _quoted(self, words: object) -> str:
        return repr(self._without_key(str(words))[:400])
