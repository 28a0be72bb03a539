"""Running a stretch of the model once for each way through its conditions."""

import collections
import dis
from types import FrameType, TracebackType
from typing import Any, Self

from onnxport._capture.join import Joiner, Unjoinable
from onnxport._capture.sites import Site
from onnxport._error import Error
from onnxport._native import Session, Snapshot

__all__ = ["Region", "Statements", "Unjoinable"]


class Region:
    """Each run is a `with` block. Python's objects are put back between runs."""

    def __init__(self, session: Session, before: Snapshot) -> None:
        self.session, self.before = session, before
        self.joiner = Joiner(session, before)
        self.changes: list[list[Any]] = []  # of each finished run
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
        if error is not None and (not isinstance(error, Exception) or isinstance(error, Error)):
            return False
        forked = session.has_forked()
        if error is None:
            self.changes.append(self.before.changes() if forked else [])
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


def _may_be_our_fault(error: Exception) -> bool:
    """Code that does not expect a symbolic size fails in these ways, and the model might not."""
    trace: TracebackType | None = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    is_explicit = (
        trace and trace.tb_frame.f_code.co_code[trace.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    )
    return isinstance(error, NameError | MemoryError) or (
        isinstance(error, TypeError | AttributeError) and not is_explicit
    )


class Statements(Region):
    """A region inside a rewritten function, which loops over it as `rewrite` shows."""

    def __init__(self, hooks: Any, site: Site, frame: FrameType) -> None:
        self._hooks, self._site, self._frame = hooks, site, frame
        self._entry = self._variables()
        visible = collections.ChainMap(self._entry, frame.f_globals)
        self._named = [visible[name] for name in site.loaded if name in visible]
        roots = [*self._entry.values(), *self._named, *hooks.shared]
        super().__init__(hooks.session, Snapshot(roots))
        self._runs: list[dict[str, Any]] = []
        self.values: dict[str, Any] | None = None  # for the function to load into its variables
        self.pending = True

    def _variables(self) -> dict[str, Any]:
        shared = self._frame.f_globals
        return {n: shared[n] for n in self._site.globals if n in shared} | dict(
            self._frame.f_locals
        )

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if error is None:
            self._runs.append(self._variables())
        elif isinstance(error, Exception) and self.session.has_forked() and self._hooks.may_catch():
            self._give_up()  # the region must hold the handler too
        return super().__exit__(kind, error, trace)

    def __iter__(self) -> Self:
        self._started = False
        return self

    def __next__(self) -> Self:
        if not self.pending:
            raise StopIteration
        if self._started and self.session.has_forked():
            self.values = self._entry
            if Snapshot(self._named).reaches_iterator():
                self._give_up()
        self._started = True
        if not self.start_run():
            self.pending = False
            if self.values is not None:
                self._join()
            self.close()
        return self

    def _join(self) -> None:
        self.values = dict(self._runs[0])
        for name in self._site.live:
            bound = [run[name] for run in self._runs if name in run]
            try:
                if len(bound) == len(self._runs):
                    self.values[name] = self.joiner.join(bound)
                elif len(bound) == 1:  # reading it after any other run would raise
                    self.values[name] = bound[0]
                elif bound:
                    raise Unjoinable
            except Unjoinable:
                self._give_up(name)
        try:
            self.joiner.join_changes(self.changes)
        except Unjoinable:
            self._give_up()

    def _give_up(self, variable: str | None = None) -> None:
        self._hooks.plan.widen(self._site, variable)
        self.session.stop()
