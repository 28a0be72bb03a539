"""Running a loop of the model: pass by pass, or in rounds that stand for any pass."""

import ast
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, NoReturn

from onnxport._capture.context import Stretch
from onnxport._capture.iterables import Once, by_place, refuse_changed_list
from onnxport._capture.join import Changes, Joiner, Unjoinable, changes_since
from onnxport._capture.numbers import is_size
from onnxport._capture.regions import Load, Scope, Statements, Variables, is_models
from onnxport._capture.sequences import Computed
from onnxport._capture.sites import RESULT, LoopSite
from onnxport._native import Snapshot

GOING, BROKE, RETURNED = range(3)  # how the last pass ended
_START = 1  # of the stages that a round joins: before the loop, start of a pass, end of it
_MOST_ROUNDS = 12
_MOST_PEELED = 2
# Of a loop that is unrolled. A `while` may have no end, and its test forks the code around it.
_MOST_GUARDED_PASSES, _MOST_GUARDED_TESTS, _MOST_OPEN_TESTS = 1024, 64, 8

Steps = Iterator[Any]


class Return(BaseException):
    """Leaves the passes of a loop, where the model has a `return`."""


class _Pass(Statements):
    def __init__(self, loop: "Loop", item: Callable[[], Any]) -> None:
        super().__init__(loop.scope, loop.give_up)
        self._loop, self._item = loop, item
        self.is_lazy = True

    def once(self) -> Iterator[Any]:
        """The body is a `for` over this, so that `break` and `continue` keep their meaning."""
        self.result = self._loop.outcome
        if self._loop.outcome == GOING:
            self.result = BROKE
            yield self._item()
            self.result = GOING

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if isinstance(error, Return):
            self.result, error = RETURNED, None
        is_handled = super().__exit__(kind, error, trace)
        if is_models(error) and not is_handled:
            self._loop.fail(error)
        return is_handled


class Loop:
    """`source` is what a `for` goes over, or a function for the test of a `while`."""

    def __init__(self, scope: Scope, site: LoopSite, source: Any) -> None:
        self.scope, self.site, self._source = scope, site, source
        self._hooks, self._session = scope.hooks, scope.hooks.session
        self._is_while = isinstance(site.loop, ast.While)
        self.outcome: Any = GOING
        self.is_rolling = False
        self._open_tests = 0
        if isinstance(source, Once):
            source.read_by(site)

    def has_returned(self) -> bool:
        if is_size(self.outcome) and RESULT not in self.scope.variables():  # no run came to one
            self._session.require(self.outcome, "ne", RETURNED)
        return bool(self.outcome == RETURNED)

    def ran_out(self) -> bool:
        return bool(self.outcome == GOING)

    def steps(self) -> Steps:
        items = Computed(None, lambda _: None) if self._is_while else by_place(self._source)
        is_long = items and (type(items.count) is not int or items.count > self.site.most_unrolled)
        if items and is_long and self.site.may_roll:
            yield from self._peel_and_roll(items)
        elif items and items.count is None:
            yield from self._running(self._unroll(map(items.item, itertools.count())))
        else:
            # Iterating may fix a length, which is for the region around the loop to repeat.
            yield from self._running(self._unroll(iter(self._source)))

    def give_up(self, variable: str | None) -> NoReturn:
        what = f"`{variable}`" if variable else "an object"
        if self.is_rolling:
            self._refuse(f"{what} differs between the passes of this loop in more than its tensors")
        self._hooks.plan.give_up_loop(self.site)
        self._session.stop()
        raise AssertionError

    def fail(self, error: Exception) -> None:
        """Every way through a pass raises. In a round, that may be for its guesses."""
        if self.is_rolling:
            self._refuse(f"a pass of this loop raised {type(error).__name__}: {error}")

    def _refuse(self, message: str) -> NoReturn:
        advice = "hand on only tensors and numbers, or lists that grow by tensors of one shape"
        self._session.refuse("loop-state", message, advice)
        raise AssertionError

    def _running(self, steps: Steps) -> Steps:
        """Meanwhile, forks that no statement in the loop takes are the loop's."""
        self._hooks.loops.append(self)
        try:
            yield from steps
        finally:
            if not self._session.stopped and self in self._hooks.loops:
                self._hooks.loops.remove(self)

    def _unroll(self, items: Iterable[Any]) -> Steps:
        guarded = 0
        for item in items:
            if isinstance(item, Stretch):
                refuse_changed_list()
            if self._is_while and not self._passes_test():
                return
            yield from self._pass(lambda item=item: item)  # type: ignore[misc]
            if not is_size(self.outcome) and self.outcome != GOING:
                return
            guarded += is_size(self.outcome)
            if guarded and self._asking_has_effects():
                self.give_up(None)
            self._limit(guarded, _MOST_GUARDED_TESTS if self._is_while else _MOST_GUARDED_PASSES)

    def _passes_test(self) -> bool:
        flag = self._flag(self._source)
        self._open_tests += is_size(flag)
        self._limit(self._open_tests, _MOST_OPEN_TESTS)
        return bool(flag)

    def _limit(self, passes: int, most: int) -> None:
        if passes > most:
            message = f"this loop has more than {most} passes that may not run"
            self._session.refuse("too-many-paths", message, "loop over a `range` of fewer")

    def _asking_has_effects(self) -> bool:
        """Whether finding out if there is another pass runs code of the model."""
        if self._is_while:
            return not self.site.has_harmless_test
        return isinstance(self._source, Generator | map | filter)

    def _pass(self, item: Callable[[], Any]) -> Steps:
        region = _Pass(self, item)
        try:
            yield from region.steps()
        except Exception as error:
            if is_models(error):
                self.fail(error)
            raise
        self.outcome = region.result

    def _flag(self, test: Callable[[], Any]) -> Any:
        """1 where `test()` holds and 0 elsewhere, with no fork that outlasts it."""
        region = Statements(self.scope, self.give_up)
        region.is_lazy = True
        for step in region.steps():
            if step.pending:
                with step:
                    region.result = int(bool(test()))
        return region.result

    def _goes_on(self) -> bool:
        return self.outcome == GOING and (not self._is_while or self._source())

    def _peel_and_roll(self, items: Computed) -> Steps:
        for done in itertools.count():

            def has_more(done: int = done) -> bool:
                return self._goes_on() and (items.count is None or done < items.count)

            if done >= self.site.peeled:
                rest = Computed(items.count, lambda i, done=done: items.item(done + i))  # type: ignore[misc]
                rest.count = None if items.count is None else items.count - done
                yield from self._running(self._roll(rest, has_more))
                if done >= self.site.peeled:
                    return
            if not has_more():
                return
            self.outcome = GOING
            yield from self._running(self._pass(lambda done=done: items.item(done)))  # type: ignore[misc]

    def _roll(self, items: Computed, has_more: Callable[[], bool]) -> Steps:
        """Peels one more pass instead, if the passes hand on something else than they get."""
        session, scope = self._session, self.scope
        self.is_rolling = True
        if Snapshot(scope.named(scope.variables())).reaches_iterator():
            self._refuse("this loop uses an iterator, whose items cannot be followed")
        entered = self._flag(has_more)
        if not is_size(entered) and not entered:
            return
        first, outcome = scope.variables(), self.outcome
        before = scope.snapshot(first)
        session.open_loop(items.count, entered)
        guess, guessed_outcome = first, outcome
        for _ in range(_MOST_ROUNDS):
            last, changes = yield from self._round(items, guess, before)
            joiner = Joiner(session, before, changes)
            try:
                guess = scope.join(joiner, [first, guess, last], is_lazy=True)
            except Unjoinable as failure:
                if self.site.peeled == _MOST_PEELED:
                    self.give_up(next(iter(failure.args), None))
                self.site.peeled += 1
                if self._asking_has_effects():
                    session.stop()
                before.restore()
                session.drop_loop()
                guess, self.outcome = first, outcome
                break
            if self.site.returns or self.site.loop.orelse:
                by_stage = [outcome, guessed_outcome, self.outcome]
                guessed_outcome = session.join_numbers(by_stage, is_label=True)
            if session.is_settled() and _START not in joiner.lacking:
                session.finish_loop([*joiner.leaves, guessed_outcome])
                self.outcome = guessed_outcome
                is_endless = self.site.is_always_true if self._is_while else items.count is None
                if is_endless and self.site.returns:
                    session.require(self.outcome, "ne", GOING)
                break
        else:
            self._refuse("what the passes of this loop hand on keeps changing its form")
        self.is_rolling = False
        yield Load(guess)

    def _round(
        self, items: Computed, guess: Variables, before: Snapshot
    ) -> Generator[Any, None, tuple[Variables, list[Changes]]]:
        """The variables after one pass, and the changes at each stage, which are undone."""
        session = self._session
        at_start = changes_since(before)
        start = Snapshot([*guess.values(), *(items for _, items in at_start.values())])
        index = session.start_round()
        self.outcome = GOING
        yield Load(guess)
        if self.site.has_harmless_test:
            session.assume(self._flag(self._source))
        yield from self._pass(lambda: items.item(index))
        session.end_round(self._flag(self._goes_on))
        at_end = changes_since(before)
        for container, then, _ in start.changes():
            if not before.reaches(container):
                at_start[id(container)] = container, then
        last = self.scope.variables()
        before.restore()
        return last, [{}, at_start, at_end]


class PlainLoop:
    """What a rewritten loop runs on outside a capture."""

    values = None
    pending = True

    def __init__(self, site: LoopSite, source: Any) -> None:
        is_while = isinstance(site.loop, ast.While)
        self._items = iter(lambda: bool(source()), False) if is_while else source
        self._outcome = BROKE

    def steps(self) -> Steps:
        yield self

    def once(self) -> Iterator[Any]:
        yield from self._items
        self._outcome = GOING

    def has_returned(self) -> bool:
        return self._outcome == RETURNED

    def ran_out(self) -> bool:
        return self._outcome == GOING

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        if isinstance(error, Return):
            self._outcome = RETURNED
        return isinstance(error, Return)
