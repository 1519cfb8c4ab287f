#include "fuse/runtime/schedule.h"

#include <algorithm>
#include <cmath>

namespace regraft::fuse {
namespace {

using Kind = Argument::Kind;

/// The same results from cheaper kernels.
void cheapen(Program& program) {
  const kernels::TileOperator* const multiply = kernels::find_tile_operator("Mul");
  for (Step& step : program.steps) {
    const Argument last = step.arguments.back();
    if (last.kind != Kind::kNumber) continue;
    int exponent = 0;
    if (step.op->name == "Pow" && last.number == 2) {
      step = {multiply, {step.arguments[0], step.arguments[0]}};
    } else if (step.op->name == "Div" && std::frexp(last.number, &exponent) == 0.5F && std::isnormal(1 / last.number)) {
      step = {multiply, {step.arguments[0], {.kind = Kind::kNumber, .number = 1 / last.number}}};
    }
  }
}

/// Gives each result a step of its own, which then writes straight to the output.
void separate_results(Program& program) {
  std::vector<bool> is_taken(program.steps.size());
  for (Argument& result : program.results) {
    if (result.kind == Kind::kStep && !is_taken[result.index]) {
      is_taken[result.index] = true;
      continue;
    }
    program.steps.push_back({kernels::find_tile_operator("Identity"), {result}});
    result = {Kind::kStep, program.steps.size() - 1};
  }
}

/// Moves a cheap step into its only reader, and leaves it without an operator.
void pair_steps(Program& program) {
  std::vector<int> readers(program.steps.size());
  const auto count = [&readers](const Argument& argument) {
    if (argument.kind == Kind::kStep) ++readers[argument.index];
  };
  std::ranges::for_each(program.results, count);
  for (const Step& step : program.steps) std::ranges::for_each(step.arguments, count);
  for (Step& second : program.steps) {
    for (size_t place = 0; place < 2 && second.arguments.size() == 2; ++place) {
      const Argument between = second.arguments[place];
      if (between.kind != Kind::kStep || readers[between.index] != 1) continue;
      Step& first = program.steps[between.index];
      if (const kernels::TileOperator* both = kernels::find_tile_pair(*first.op, *second.op, place)) {
        second = {both, {first.arguments[0], first.arguments[1], second.arguments[1 - place]}};
        first = {};
      }
    }
  }
}

}  // namespace

Schedule::Schedule(Program program, size_t operands) : operand_count(operands), result_count(program.results.size()) {
  cheapen(program);
  separate_results(program);
  pair_steps(program);
  std::vector<size_t> last_reader(program.steps.size());
  for (size_t i = 0; i < program.steps.size(); ++i) {
    for (Argument& argument : program.steps[i].arguments) {
      if (argument.kind == Kind::kStep) last_reader[argument.index] = i;
      if (argument.kind != Kind::kNumber) continue;
      argument.index = numbers.size();
      std::ranges::fill(numbers.emplace_back().values, argument.number);
    }
  }

  calls.resize(program.steps.size());
  for (size_t i = 0; i < result_count; ++i) calls[program.results[i].index].views.result = first_result() + i;
  std::vector<size_t> free;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (program.steps[i].op == nullptr) continue;
    Call& call = calls[i];
    call.compute = program.steps[i].op->compute;
    for (size_t j = 0; j < program.steps[i].arguments.size(); ++j) {
      const auto [kind, index, number] = program.steps[i].arguments[j];
      size_t& view = call.views.operands[j];
      if (kind == Kind::kOperand) view = 1 + index;
      if (kind == Kind::kNumber) view = first_number() + index;
      if (kind != Kind::kStep) continue;
      view = calls[index].views.result;
      if (view >= first_temporary() && last_reader[index] == i && std::ranges::count(free, view) == 0)
        free.push_back(view);
    }
    if (call.views.result != 0) continue;
    if (free.empty()) free.push_back(first_temporary() + temporary_count++);
    call.views.result = free.back();
    free.pop_back();
  }
  std::erase_if(calls, [](const Call& call) { return call.compute == nullptr; });
}

}  // namespace regraft::fuse
