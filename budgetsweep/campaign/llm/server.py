"""This module asks a chat server about one item, and says what came of it and what that cost."""

import json
import os
import random
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from budgetsweep.campaign.entries import AnswerState
from budgetsweep.campaign.llm.prompt import Prompt
from budgetsweep.errors import BudgetsweepError, InputError
from budgetsweep.redaction import redact

KEY_VARIABLE = "OPENAI_API_KEY"

_TEMPLATE_TOKENS = 200
"""A server's chat template is taken to add this many tokens at most, until one adds more."""
_SPARE_OUTPUT_TOKENS = 32
_MOST_OUTPUT_TOKENS = 16_384
_LIMIT_GROWTH = 8
_TRIES_WHEN_BUSY, _TRIES_WHEN_FAILING = 10, 5
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 120.0
_MAY_BE_BILLED = (408, 504, 524)
"""With these statuses, something gave up waiting, and the model may have answered all the same."""

_FEATURES = {
    "logprobs": "logprob",
    "schema": "response_format|schema",
    "temperature": "temperature",
    "max_tokens": "max_tokens",
    "system message": "system",
}
"""What a server may refuse, with the words by which its error names that. Each has a substitute,
or can be done without."""
_TOO_LONG = re.compile(r"context.(length|window|size)|too (long|large)|too many tokens", re.I)
_FILTERED = re.compile(r"content.(filter|policy|management)|safety|moderation|flagged", re.I)
_NO_CREDIT = re.compile(r"insufficient.(quota|funds|balance|credit)|billing|credit balance", re.I)


class TokenPrices(NamedTuple):
    """Token prices are what a provider charges for a million tokens.

    Attributes:
        input: The price of those that are sent.
        output: The price of those that the model writes, its reasoning included.
    """

    input: float
    output: float

    def cost(self, input_tokens: float, output_tokens: float) -> float:
        """Price one request.

        Args:
            input_tokens: The tokens that were sent.
            output_tokens: The tokens that were written.

        Returns:
            The amount of money.
        """
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


@dataclass(frozen=True)
class Reply:
    """A reply is what came of one request.

    Attributes:
        state: What happened, as the campaign stores it.
        cost: What it cost, or None if that is unknown, so that the most it could have is charged.
        labels: The class or the tags, if it was answered.
        confidence: The probability that the model gave its answer, if the server says.
        detail: What the server or the model said, if there is no label.
        is_worth_repeating: Whether the same item may get a label from another request.
        tokens: The input and output tokens that the server reported, or None.
    """

    state: AnswerState
    cost: float | None
    labels: list[str] = field(default_factory=list)
    confidence: float | None = None
    detail: str = ""
    is_worth_repeating: bool = False
    tokens: tuple[float, float] | None = None


class ChatServer:
    """A chat server is a model behind OpenAI's chat protocol. Several threads may ask it at once.

    Args:
        url: The server's base address, such as http://127.0.0.1:11434/v1.
        model: The model's name there.
        prompt: What every request says besides its item.
        prices: What tokens cost.
        timeout: The seconds to wait for an answer.

    Attributes:
        output_limit: The most tokens that the model may write now. It grows for one that reasons.
        refused_features: The parts of a request that the server does not take.
        stopping: Set this to end any waiting between tries.

    Raises:
        InputError: If the address or the key is malformed, or the `openai` package is missing.
    """

    def __init__(
        self, url: str, model: str, prompt: Prompt, prices: TokenPrices, timeout: float
    ) -> None:
        try:
            import openai
        except ImportError:
            raise InputError("`label` needs a further package: pip install openai") from None
        _check_address(url)
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(
                f"{KEY_VARIABLE} contains a character that cannot be part of a key. Set it again."
            )
        self._client = openai.OpenAI(
            base_url=url.rstrip("/").removesuffix("/chat/completions"),
            api_key=self._key or "none",  # A local server needs none, but the package does.
            timeout=timeout,
            max_retries=0,  # Its own retries would repeat requests that may have been billed.
            # A redirect would take the texts to an address that the user did not give.
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )
        self._url, self._model, self._prompt, self._prices = redact(url), model, prompt, prices
        self._fixed_bytes = len(prompt.system_message.encode()) + len(json.dumps(prompt.schema))
        self._template_tokens, self._most_output_seen = _TEMPLATE_TOKENS, 0
        self._has_answered = False
        self.output_limit = prompt.longest_answer_bytes + _SPARE_OUTPUT_TOKENS
        self.refused_features: set[str] = set()
        self.stopping = threading.Event()

    def close(self) -> None:
        """Close the connections."""
        self._client.close()

    def most_cost(self, message: str) -> float:
        """Bound what a request can cost, given that no token is shorter than a byte.

        Args:
            message: The item, as `Prompt.user_message` writes it.

        Returns:
            The price of that many tokens, and of an answer as long as it may be.
        """
        input_tokens = self._input_bytes(message) + self._template_tokens
        return self._prices.cost(input_tokens, max(self.output_limit, self._most_output_seen))

    def ask(self, message: str, output_limit: int) -> Reply:
        """Ask about one item. Of the requests that this takes, at most the last is billed.

        A request is repeated, after a pause, while the server is busy or failing. A feature that
        the server refuses is left out, from then on.

        Args:
            message: The item, as `Prompt.user_message` writes it.
            output_limit: The most tokens that the model may write.

        Returns:
            What came of it.

        Raises:
            InputError: If the server refuses the key, or knows no such model or address.
            BudgetsweepError: If it cannot be reached, or the account has no credit.
        """
        import openai

        refused, failures = set(self.refused_features), 0
        while True:
            try:
                completion = self._client.chat.completions.create(
                    **self._request(message, output_limit, refused)
                )
            except openai.APIStatusError as error:
                if feature := self._feature_to_blame(error, refused):
                    refused.add(feature)
                    continue
                outcome = self._read_status(error)
                tries = _TRIES_WHEN_BUSY if error.status_code == 429 else _TRIES_WHEN_FAILING
                pause = _requested_pause(error.response.headers)
            except openai.APIConnectionError as error:
                outcome, tries, pause = self._read_lost_connection(error), _TRIES_WHEN_FAILING, 0.0
            except (openai.OpenAIError, ValueError):
                return self._read_other_body()
            else:
                self.refused_features |= refused
                return self._read_completion(completion, message, output_limit)
            failures += 1
            backoff = _FIRST_PAUSE_SECONDS * 2 ** (failures - 1) * random.uniform(0.5, 1)
            is_over = outcome.state != "failed" or failures >= tries
            if is_over or self.stopping.wait(min(max(pause, backoff), _LONGEST_PAUSE_SECONDS)):
                return outcome

    def _input_bytes(self, message: str) -> int:
        """Count the bytes of the prompt, the schema and an item."""
        return self._fixed_bytes + len(message.encode(errors="replace"))

    def _request(self, message: str, output_limit: int, refused: set[str]) -> dict[str, Any]:
        """Build the body of a request about one item, without the features that are refused."""
        system = self._prompt.system_message
        messages = [{"role": "system", "content": system}, {"role": "user", "content": message}]
        if "system message" in refused:
            messages = [{"role": "user", "content": f"{system}\n\n{message}"}]
        limit_name = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        body: dict[str, Any] = {
            "model": self._model,
            "messages": messages,
            limit_name: output_limit,
        }
        if "temperature" not in refused:
            body["temperature"] = 0
        if "logprobs" not in refused:
            body["logprobs"] = True
        if "schema" not in refused:
            schema = {"name": "answer", "strict": True, "schema": self._prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def _feature_to_blame(self, error: Any, refused: set[str]) -> str | None:
        """Name the feature to leave out after an error, or None if the error is not about one.

        It is one that the error names. Until the server has answered once, a bad request that names
        none is put down to each optional feature in turn.
        """
        if self._has_answered:
            return None  # A later error may merely quote an item that has a feature's name.
        text = str(error.body or error.message)
        if error.status_code not in (400, 403, 422) or _TOO_LONG.search(text):
            return None
        if _FILTERED.search(text) or _NO_CREDIT.search(text):
            return None
        in_use = [name for name in _FEATURES if name not in refused]
        suspects = [name for name in in_use if re.search(_FEATURES[name], text, re.I)]
        if not suspects and error.status_code != 403:
            suspects = [name for name in in_use if name in ("logprobs", "schema", "temperature")]
        return suspects[0] if suspects else None

    def _read_status(self, error: Any) -> Reply:
        """Say what an error status means for the item, or raise if it holds for every item."""
        status, text = error.status_code, self._quote(error.body or error.message)
        says = f"{self._url} answers with status {status}"
        if status == 402 or _NO_CREDIT.search(text):
            raise BudgetsweepError(f"{says}, so the account has no credit: {text}")
        if status in (400, 403) and _FILTERED.search(text):
            return Reply("refused", 0.0, detail=text)
        if status in (401, 403):
            raise InputError(f"{says}. Check the key in {KEY_VARIABLE}: {text}")
        if status in (404, 405) or status < 400:
            raise InputError(
                f'{says}. Check that it has the model "{self._model}", and that --url is its base '
                f"address, which usually ends in /v1: {text}"
            )
        if status in _MAY_BE_BILLED:
            return Reply("sent", None, detail=f"status {status}", is_worth_repeating=True)
        is_passing = status in (409, 429) or status >= 500
        return Reply("failed" if is_passing else "rejected", 0.0, detail=f"status {status}: {text}")

    def _read_other_body(self) -> Reply:
        """Say what a reply means that is no chat completion, or raise if there never was one."""
        if not self._has_answered:
            raise InputError(
                f"{self._url} answers with something other than a chat completion, such as a web "
                "page. Check that --url is the base address of its API, which usually ends in /v1."
            )
        return Reply("sent", None, detail="no chat completion", is_worth_repeating=True)

    def _read_lost_connection(self, error: Any) -> Reply:
        """Tell a request that never left from one that may have been answered and billed."""
        cause = error.__cause__ or error
        if type(cause).__name__ not in ("ConnectError", "ConnectTimeout", "ProxyError"):
            return Reply("sent", None, detail=self._quote(cause), is_worth_repeating=True)
        if not self._has_answered:
            raise BudgetsweepError(
                f"{self._url} cannot be reached: {self._quote(cause)}. Check --url, and that the "
                "server is running."
            )
        return Reply("failed", 0.0, detail=self._quote(cause))

    def _read_completion(self, completion: Any, message: str, output_limit: int) -> Reply:
        """Read the label, the confidence and the cost of an answer.

        If the model's reasoning used up its tokens, the limit is raised for later requests.
        """
        choices = getattr(completion, "choices", None)
        if not (isinstance(choices, list) and choices and getattr(choices[0], "message", None)):
            return self._read_other_body()
        self._has_answered = True
        choice = choices[0]
        content = choice.message.content if isinstance(choice.message.content, str) else ""
        used = self._tokens_of(completion.usage, message)
        cost = self._prices.cost(*used) if used else None
        reply = Reply("invalid", cost, detail=self._quote(content), tokens=used)
        if choice.message.refusal or choice.finish_reason == "content_filter":
            return replace(reply, state="refused", detail=self._quote(choice.message.refusal or ""))
        if choice.finish_reason == "length":
            details = getattr(completion.usage, "completion_tokens_details", None)
            has_reasoned = getattr(details, "reasoning_tokens", 0) or "<think>" in content
            if has_reasoned or not content.strip():
                longer = min(_LIMIT_GROWTH * output_limit, _MOST_OUTPUT_TOKENS)
                self.output_limit = max(self.output_limit, longer)
                reply = replace(reply, is_worth_repeating=longer > output_limit)
            return replace(reply, state="cut")
        labels = self._prompt.read_answer(content)
        if labels is None:
            return reply
        confidence = None
        with suppress(AttributeError, TypeError):  # Many servers give none.
            tokens = [(entry.token, entry.logprob) for entry in choice.logprobs.content]
            confidence = self._prompt.confidence(tokens)
        return Reply("answered", cost, labels, confidence, tokens=used)

    def _tokens_of(self, usage: Any, message: str) -> tuple[float, float] | None:
        """Read the input and output tokens that a server reports for an item, if it reports any.

        If they are more than `most_cost` allowed for, that bound is raised.
        """
        names = ("prompt_tokens", "completion_tokens", "total_tokens")
        counts = [getattr(usage, name, None) for name in names]
        sent, written, total = (max(n, 0) if isinstance(n, int | float) else 0 for n in counts)
        if not sent:
            return None
        written = max(written, total - sent)  # Some count the reasoning only in the total.
        self._template_tokens = max(self._template_tokens, int(sent) - self._input_bytes(message))
        self._most_output_seen = max(self._most_output_seen, int(written))
        return sent, written

    def _quote(self, said: object) -> str:
        """Shorten what a server or a model said to one line, without the key."""
        if isinstance(said, dict):
            said = " ".join(str(said[key]) for key in ("message", "code") if said.get(key)) or said
        text = str(said).replace(self._key, "***") if self._key else str(said)
        return " ".join(redact(text).split())[:300]


def _check_address(url: str) -> None:
    """Raise an InputError unless an address is an http or https URL with a valid host and port."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    raise InputError(
        f'--url "{redact(url):.80}" is not an address. Give one such as http://127.0.0.1:11434/v1.'
    )


def _requested_pause(headers: Any) -> float:
    """Return the seconds that a response's headers ask a client to wait, or 0."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d{1,9}(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    return 0.0
