"""Records a PyTorch model by running it on real tensors whose sizes are symbolic."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator

import torch

from onnxport import _native
from onnxport._capture.custom import raise_lacking, substituted
from onnxport._capture.effects import watch_effects
from onnxport._capture.hooks import Hooks, Stop
from onnxport._capture.join import Unjoinable
from onnxport._capture.modes import DispatchMode, FunctionMode
from onnxport._capture.regions import Region
from onnxport._capture.state import replaced_buffers
from onnxport._capture.swaps import swapped_names
from onnxport._error import Error, reporting
from onnxport._source import Named, Source, unchanged
from onnxport._state import MoreState

Call = Callable[[list[torch.Tensor]], Named]

_TOO_LONG = {"frozen-size", "too-many-paths", "value-dependent"}
_LOOP_REFUSALS = {
    *_TOO_LONG,
    *("caught-exception", "loop-state", "lost-size", "lost-tensor", "uncertain-alias"),
    *("unjoinable-branch", "unsupported-size", "untraced-side"),
}
_ATTEMPTS_BEFORE_REHEARSALS = 2
_one_at_a_time = threading.Lock()  # the names that capture swaps belong to the whole process


def record(session: _native.Session, source: Source) -> None:
    model, call, example = source.model, source.call, source.inputs
    lacking: list[_native.Diagnostic] = []
    watch_effects()
    try:
        with (
            _one_at_a_time,
            substituted(session, model),
            unchanged(model),
            Hooks(session, source.state, lacking) as hooks,
        ):
            _attempt_until_done(hooks, source)
    except Error:
        raise_lacking(lacking)
        raise
    except (Exception, SystemExit):
        with unchanged(model), torch.no_grad(), reporting("model-raised", "the model raised"):
            call([tensor.clone() for tensor in example])
        raise_lacking(lacking)
        advice = "give the sizes that it uses fixed values in the shapes"
        with reporting("untraceable", "the model raises only while it is recorded", advice):
            raise


def _attempt_until_done(hooks: Hooks, source: Source) -> None:
    """A loop that cannot become a Loop may still be unrolled, if it has few passes."""
    first_refusal = None
    for count in itertools.count():
        _native.show_step(f"recording the model, attempt {count + 1}")
        if count >= _ATTEMPTS_BEFORE_REHEARSALS:
            _rehearse(hooks, source)
        try:
            if _attempt(hooks, source):
                return
        except Error as refusal:
            code = refusal.diagnostics[0].code
            rolling = [loop.site for loop in hooks.loops if loop.is_rolling]
            if not rolling or code not in _LOOP_REFUSALS:
                raise (first_refusal if first_refusal and code in _TOO_LONG else refusal) from None
            first_refusal = first_refusal or refusal
            if code == "uncertain-alias" and not rolling[-1].peeled:
                rolling[-1].peeled = 1  # the first pass may make what the others write to
            else:
                rolling[-1].may_roll = False
        hooks.plan.apply()


def _rehearse(hooks: Hooks, source: Source) -> None:
    """Finds the code to rewrite on stand-ins, which spares each attempt its large kernels.

    Whatever goes wrong here is left for a real attempt to meet and to explain.
    """
    session, known = hooks.session, len(hooks.lacking)
    while True:
        with contextlib.suppress(Exception), _attempting(hooks, source) as inputs:
            session.leave_example()
            _explore(hooks, source.call, inputs)
        del hooks.lacking[known:]
        if not hooks.plan.apply():
            return


def _attempt(hooks: Hooks, source: Source) -> bool:
    """False if some code must be rewritten first."""
    with _attempting(hooks, source) as inputs:
        outputs = _explore(hooks, source.call, inputs)
        raise_lacking(hooks.lacking)
        hooks.session.finish(outputs)
        source.note_writes(inputs, outputs)
        source.autocast = max(hooks.autocast_types, key=lambda t: torch.finfo(t).eps, default=None)
    return not hooks.session.stopped


@contextlib.contextmanager
def _attempting(hooks: Hooks, source: Source) -> Iterator[list[torch.Tensor]]:
    session = hooks.session
    hooks.loops.clear()
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.inference_mode())
        stack.enter_context(swapped_names(session))
        stack.callback(hooks.end_attempt)
        inputs = [tensor.clone() for tensor in source.inputs]
        session.begin_attempt(inputs)
        try:
            yield inputs
        except (Stop, Exception):
            # The model may have turned a Stop into an exception of its own.
            if not session.stopped:
                raise
    if hooks.more_state:
        raise MoreState(hooks.more_state)
    session.raise_refusal()


def _explore(hooks: Hooks, call: Call, inputs: list[torch.Tensor]) -> Named:
    """Runs the whole model once for each way through the conditions that no statement took."""
    session = hooks.session
    region = Region(session, hooks.before)
    runs = []
    while region.start_run():
        with region:
            with FunctionMode(session), DispatchMode(session):
                # A run may change the shape of an input in place.
                outputs = call([tensor.detach() for tensor in inputs])
            hooks.found_state(replaced_buffers(session, hooks.state, hooks.before))
            runs.append(outputs)
    kept = _runs_with_like_outputs(session, runs)
    if not runs[kept[0]]:
        raise _native.error("no-outputs", "the model returns no tensor")
    joined = []
    for place, (name, _) in enumerate(runs[kept[0]]):
        try:
            joined.append((name, region.joiner.join_some({r: runs[r][place][1] for r in kept})))
        except Unjoinable:
            session.refuse_join(f"they give the output `{name}` different ranks or types")
    region.close()
    return joined


def _runs_with_like_outputs(session: _native.Session, runs: list[Named]) -> list[int]:
    """For values on which the model leaves out an output, the file fails."""
    names = [[name for name, _ in run] for run in runs]
    wanted = names[0] if session.at_example() else max(names, key=len)
    for run, own in enumerate(names):
        if own != wanted and not session.drop_run(run):
            session.refuse_join("they return different outputs")
    return [run for run, own in enumerate(names) if own == wanted]
