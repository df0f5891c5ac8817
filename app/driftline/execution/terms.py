"""Puts Triton's batching settings and a request's parameters in the scheduler's terms."""

import time
from dataclasses import dataclass, replace

from driftline.domain.errors import ModelError, UserError
from driftline.domain.manifests import Batching
from driftline.domain.serving import DeadlineError, OverloadError, UnavailableError
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.request_work import Call, RequestTerms, RequestWork
from driftline.inference.backends.interface import summarise
from driftline.scheduling.specs import ModelSpec

_BACKLOG_NS = 2_000_000_000
_DEFAULTS = Batching()


@dataclass(frozen=True, slots=True)
class RequestOptions:
    """What a client asked for beside the answer. 0 leaves each to the model."""

    priority: int = 0
    timeout_us: int = 0


def with_batching(spec: ModelSpec, batching: Batching | None) -> ModelSpec:
    batching = batching or _DEFAULTS
    return replace(
        spec,
        # A model that may use a GPU, and did not get one, has all its instances on the cores.
        instances=spec.instances
        if spec.devices
        else tuple(replace(x, device="auto") for x in spec.instances),
        max_queue=batching.max_queue or spec.max_queue,
        max_backlog_ns=None if batching.max_queue else _BACKLOG_NS,
        preferred_batches=batching.preferred,
        max_delay_ns=batching.max_delay_us * 1000,
    )


def terms_for(call: Call, options: RequestOptions, batching: Batching | None) -> RequestTerms:
    """A request's `timeout` is a deadline for its answer, counted from when it began to arrive."""
    batching = batching or _DEFAULTS
    priority = options.priority
    patience_us = batching.timeout_us
    if not priority or priority > batching.priority_levels > 0:
        priority = batching.default_priority or 1
    deadline_ns = call.receive_start_ns + options.timeout_us * 1000 if options.timeout_us else None
    if batching.may_override_timeout and batching.lingers and options.timeout_us:
        patience_us = min(options.timeout_us, patience_us or options.timeout_us)
        deadline_ns = None
    start_by_ns = time.monotonic_ns() + patience_us * 1000 if patience_us else None
    return RequestTerms(priority, deadline_ns, start_by_ns, batching.lingers)


async def run_part(
    dispatcher: Dispatcher, call: Call, work: RequestWork, terms: RequestTerms
) -> None:
    """Have the scheduler run one part of a call. Raises a `UserError` unless it gets its result."""
    call.parts.append(work)
    await dispatcher.request(work, terms)
    if isinstance(work.error, UserError):
        raise work.error
    if work.error:
        raise ModelError(f"Model {call.model} failed on this request: {summarise(work.error)}.")
    if work.dropped == "queue_full":
        raise OverloadError(
            f"Exceeds maximum queue size: model {call.model} is overloaded. Try again later."
        )
    if work.dropped == "deadline":
        raise DeadlineError(
            f"Request timeout expired: model {call.model} could not serve it in time. "
            "Allow it longer, or send fewer at once."
        )
    if work.dropped:
        raise UnavailableError(f"Model {call.model} was unloaded. Load it, and try again.")
