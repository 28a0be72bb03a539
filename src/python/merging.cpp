#include "python/merging.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "ops/ops.h"
#include "python/arguments.h"
#include "python/dispatch.h"
#include "python/errors.h"
#include "python/numbers.h"

namespace onnxport::python {
namespace nb = nanobind;
using namespace nb::literals;
namespace {

Expr number_of(nb::handle number) { return expr_of(number).value(); }

void refuse_untraced(Session& session, nb::handle reason) {
  throw session.recorder().untraced(from_str(reason));
}

void refuse_join(Session& session, nb::handle reason) {
  const Branch& branch = session.region().first_branch().value();
  throw Error("unjoinable-branch", "one file cannot hold both sides of {}",
              is_anonymous(branch.cond) ? "this condition" : subject_of(branch.cond))
      .at(branch.where)
      .note(from_str(reason))
      .help(session.recorder().advice_for(branch.cond));
}

bool is_in_constant(Place& place) {
  const Place& root = place.root();
  return root.source ? is_in_constant(*root.source) : root.bytes && !root.storage->preexisting;
}

/// None stands for a run that lacks the tensor. The others have one type and rank.
nb::object join_tensors(Session& session, const nb::list& by_run) {
  Tracker& tracker = session.tracker();
  Merge& merge = session.merge();
  Vals values(by_run.size());
  std::vector<PlacePtr> places;
  nb::object sample;
  for (size_t run = 0; run < by_run.size(); ++run) {
    if (by_run[run].is_none()) continue;
    merge.in_run(run, [&] {
      places.push_back(tracker.place_of(by_run[run]));
      values[run] = Memory::read(*places.back());
    });
    if (!sample) sample = by_run[run];
  }
  const Val value = merge.join(values);
  const bool is_constant = value.is(values[0]) && std::ranges::all_of(places, &Place::is_constant);
  if (is_constant && !places[0]->storage->preexisting) return sample;
  const PlacePtr place = session.recorder().memory().fresh(value);
  for (const PlacePtr& side : places) Memory::make_twins(*side, *place);
  const bool is_real = session.recorder().epoch() == 0 && values[0];
  // Away from the example, a tensor of another shape is replaced where it is used.
  nb::object joined =
      is_real ? alias_of(sample) : stand_in_for(value->type, session.facts().point(), sample);
  // A write must not reach the bytes of a constant, which other runs still read.
  if (is_real && is_in_constant(*places[0])) joined = joined.attr("clone")();
  tracker.bind(joined, place);
  if (!is_real) tracker.mark_as_stand_in(joined);
  return joined;
}

nb::object join_numbers(Session& session, const nb::list& by_run, bool is_label) {
  std::vector<std::optional<Expr>> exprs;
  for (const nb::handle number : by_run) exprs.push_back(expr_of(number));
  return number_for(session, session.merge().join(exprs, is_label ? Role::Label : Role::Number));
}

/// Runs `work` as part of the model.
nb::object in_run(Session& session, size_t run, nb::handle work) {
  nb::object result;
  session.merge().in_run(run, [&] {
    const Setting<bool> watching(session.busy, false);
    result = work();
  });
  return result;
}

nb::list neutral(Session& session, const Objects& shape) {
  nb::list numbers;
  for (const Dim size : session.merge().neutral(mapped(shape, number_of)))
    numbers.append(number_for(session, size));
  return numbers;
}

/// `table[label]`, with no fork.
nb::object look_up(Session& session, const Ints& table, nb::handle label) {
  Expr found = table.back();
  for (int64_t i = std::ssize(table) - 2; i >= 0; --i)
    found = select(eq(number_of(label), i), table[i], found);
  return number_for(session, found);
}

void open_loop(Session& session, nb::handle count, nb::handle entered) {
  session.open<Loop>(expr_of(count), truth(number_of(entered)));
}

/// `guesses` are the tensors and numbers of the last joins. They become the loop's results.
void finish_loop(Session& session, const Objects& guesses) {
  Loop& loop = session.loop();
  Tracker& tracker = session.tracker();
  std::vector<PlacePtr> places;
  for (const nb::object& guess : guesses)
    places.push_back(tracker.is_tensor(guess) ? tracker.place_of(guess) : nullptr);
  loop.finish();
  for (size_t i = 0; i < guesses.size(); ++i) {
    if (!places[i]) {
      if (is_symbolic(guesses[i])) redefine(guesses[i], loop.result(number_of(guesses[i])));
    } else if (!places[i]->is_constant()) {
      places[i]->storage->contents = loop.result(places[i]->storage->contents);
      tracker.bind(guesses[i], places[i]);
      tracker.mark_as_stand_in(guesses[i]);
    }
  }
  session.drop_merge();
}

void bind_regions(nb::class_<Session>& session) {
  session.def("open_region", served(+[](Session& s) { s.open<Region>(); }))
      .def("start_run", served(+[](Session& s) { return s.region().start_run(); }))
      .def("finish_run", served(+[](Session& s) { s.region().finish_run(); }))
      .def("fail_run", served(+[](Session& s) { s.region().fail_run(); }))
      .def("drop_run", served(+[](Session& s, size_t run) { return s.region().drop_run(run); }))
      .def("close_region", served(+[](Session& s) { s.region().close(), s.drop_merge(); }))
      .def("abandon_region", served(+[](Session& s) { s.region().abandon(), s.drop_merge(); }))
      .def("has_forked", served(+[](Session& s) { return s.region().first_branch().has_value(); }))
      .def("forks_on_values", served(+[](Session& s) { return s.region().forks_on_values(); }))
      .def("at_example", served(+[](Session& s) { return s.recorder().epoch() == 0; }))
      .def("leave_example", served(+[](Session& s) { s.recorder().move_to(s.facts().point()); }))
      .def("refuse_join", served(refuse_join))
      .def("refuse_untraced", served(refuse_untraced));
}

void bind_loops(nb::class_<Session>& session) {
  session.def("open_loop", served(open_loop), "count"_a.none(), "entered"_a)
      .def("start_round", served(+[](Session& s) {
             s.loop().start_round();
             return number_for(s, s.loop().index());
           }))
      .def("assume",
           served(+[](Session& s, nb::handle flag) { s.loop().assume(truth(number_of(flag))); }))
      .def("end_round",
           served(+[](Session& s, nb::handle more) { s.loop().end_round(truth(number_of(more))); }))
      .def("is_settled", served(+[](Session& s) { return s.loop().is_settled(); }))
      .def("finish_loop", served(finish_loop))
      .def("drop_loop", served(+[](Session& s) { s.drop_merge(); }));
}

}  // namespace

void bind_merging(nb::class_<Session>& session) {
  session.def("join_tensors", served(join_tensors))
      .def("join_numbers", served(join_numbers), "by_run"_a, "is_label"_a = false)
      .def("in_run", served(in_run))
      .def("neutral", served(neutral))
      .def("look_up", served(look_up));
  bind_regions(session);
  bind_loops(session);
}

}  // namespace onnxport::python
