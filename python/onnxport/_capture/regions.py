"""Running a stretch of the model once for each way through its conditions."""

import collections
import dis
import functools
from collections.abc import Callable, Iterator
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any, NoReturn, TypeGuard

from onnxport._capture.either import Either, Unbound
from onnxport._capture.join import Changes, Joiner, Unjoinable, changes_since
from onnxport._capture.sites import RESULT, Site
from onnxport._error import Error
from onnxport._native import Session, Snapshot

if TYPE_CHECKING:
    from onnxport._capture.hooks import Hooks

Variables = dict[str, Any]


class Region:
    """Each run is a `with` block. Python's objects are put back between runs."""

    def __init__(self, session: Session, before: Snapshot) -> None:
        self.session, self.before = session, before
        self.changes: list[Changes] = []  # of each finished run
        self.joiner = Joiner(session, before, self.changes)
        self._error: BaseException | None = None
        session.open_region()

    def start_run(self) -> bool:
        if self.session.start_run():
            return True
        if self._error is not None and not self.changes:  # every way raises
            self.session.abandon_region()
            raise self._error
        return False

    def close(self) -> None:
        self.session.close_region()

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        session = self.session
        if error is not None and not is_models(error):
            return False
        session.hooks.copies.check()
        forked = session.has_forked()
        if error is None:
            self.changes.append(changes_since(self.before) if forked else {})
            session.finish_run()
        elif not forked or session.at_example():
            session.abandon_region()
            return False
        elif _may_be_our_fault(error):
            session.refuse_untraced(f"{type(error).__name__}: {error}")
        else:
            self._error = error
            session.fail_run()
        if forked:
            self.before.restore()
        return True


def is_models(error: BaseException | None) -> TypeGuard[Exception]:
    """As opposed to a refusal, or the end of an attempt."""
    return isinstance(error, Exception) and not isinstance(error, Error)


def _may_be_our_fault(error: Exception) -> bool:
    """Code that does not expect a symbolic size fails in these ways, and the model might not."""
    trace: TracebackType | None = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    is_explicit = (
        trace and trace.tb_frame.f_code.co_code[trace.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    )
    is_about_none = "NoneType" in str(error)
    return isinstance(error, NameError | MemoryError) or (
        isinstance(error, TypeError | AttributeError) and not is_explicit and not is_about_none
    )


class Scope:
    """The variables of a running function, as one site sees them."""

    def __init__(self, hooks: "Hooks", site: Site, frame: FrameType) -> None:
        self.hooks, self.site, self.frame = hooks, site, frame
        self.live, self.watched = site.live, site.watched

    def variables(self) -> Variables:
        shared = self.frame.f_globals
        return {n: shared[n] for n in self.site.globals if n in shared} | dict(self.frame.f_locals)

    def named(self, variables: Variables) -> list[Any]:
        visible = collections.ChainMap(variables, self.frame.f_globals)
        return [visible[name] for name in self.site.loaded if name in visible]

    def snapshot(self, variables: Variables) -> Snapshot:
        return Snapshot([*variables.values(), *self.named(variables), *self.hooks.shared])

    def join(self, joiner: Joiner, runs: list[Variables], is_lazy: bool) -> Variables:
        """With `is_lazy`, a variable may become an Either. Unjoinable holds the variable's name."""
        joined = dict(runs[0])
        joiner.may_pack = is_lazy
        for name in self.live:
            by_run = [run.get(name, Unbound) for run in runs]
            bound = [thing for thing in by_run if thing is not Unbound]
            joiner.may_copy = self._held_only_by(name, runs)
            try:
                if name in self.watched and (is_lazy or Either in map(type, bound)):
                    joined[name] = joiner.join_any(by_run)
                elif len(bound) == len(runs):
                    joined[name] = joiner.join(bound)
                elif len(bound) == 1 and not is_lazy:  # reading it after any other run would raise
                    joined[name] = bound[0]
                elif bound:
                    raise Unjoinable
            except Unjoinable:
                raise Unjoinable(name) from None
            if joined.get(name) is Unbound:
                del joined[name]
        joiner.may_copy = lambda _: False
        joiner.join_changes()
        return joined

    def _held_only_by(self, name: str, runs: list[Variables]) -> Callable[[Any], bool]:
        @functools.cache
        def others() -> Snapshot:
            unread = {*self.site.stored} - {*self.live} | {name}
            own = [thing for run in runs for other, thing in run.items() if other not in unread]
            return Snapshot([*own, *self.hooks.held_outside(self.frame)])

        return lambda thing: not others().reaches(thing)


class Load:
    """A step of a rewritten function, as `rewrite` shows: it gives the variables new values."""

    pending = False

    def __init__(self, values: Variables | None) -> None:
        self.values = values


class Statements(Region):
    """A region inside a rewritten function. It is the step that runs the statements."""

    pending = True

    def __init__(self, scope: Scope, give_up: Callable[[str | None], NoReturn]) -> None:
        self._scope, self._give_up = scope, give_up
        self._entry = scope.variables()
        super().__init__(scope.hooks.session, scope.snapshot(self._entry))
        self._runs: list[Variables] = []
        self._results: list[Any] = []
        self.values: Variables | None = None
        self.result: Any = 0  # a number that each run may set, and that is joined too
        self.is_lazy = False

    def steps(self) -> Iterator[Any]:
        while self.start_run():
            yield self
            if self.session.has_forked():
                self.values = self._entry
                if Snapshot(self._scope.named(self._entry)).reaches_iterator():
                    self._give_up(None)
        joined = self._join() if self.values is not None else None
        self.close()
        yield Load(joined)

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if error is None:
            self._runs.append(self._scope.variables())
            self._results.append(self.result)
        elif is_models(error) and self.session.has_forked() and self._scope.hooks.may_catch():
            self._give_up(None)  # the region must hold the handler too
        return super().__exit__(kind, error, trace)

    def _join(self) -> Variables:
        self.result = self.session.join_numbers(self._results, is_label=True)
        is_lazy = self.is_lazy or self.session.forks_on_values()
        try:
            joined = self._scope.join(self.joiner, self._runs, is_lazy)
        except Unjoinable as failure:
            self._give_up(next(iter(failure.args), None))
        # Only the caller can branch on what a function returns.
        if not self.is_lazy and type(joined.get(RESULT)) is Either and self._scope.site.returns:
            self._give_up(None)
        return joined
