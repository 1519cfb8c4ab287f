#include <algorithm>
#include <cmath>

#include "dialects/onnx/ops/math/activations.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/convert.h"
#include "dialects/onnx/ops/math/matmul.h"
#include "dialects/onnx/ops/math/tables.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::onnx::math {
namespace {

/// The value is the number of gates.
enum class Cell : uint8_t { kRnn = 1, kGru = 3, kLstm = 4 };

enum Operand : uint8_t { kInput, kWeights, kRecurrence, kBias, kLengths, kFirstHidden, kFirstCell, kPeepholes };

int64_t direction_count(const Call& call) {
  const std::string direction = call.string_attribute("direction");
  if (direction == "bidirectional") return 2;
  if (direction != "forward" && direction != "reverse") fail("'{}' is no direction", printable(direction));
  return 1;
}

bool is_batch_first(const Call& call) { return call.has_attribute("layout") && call.int_attribute("layout") != 0; }

template <Cell kCell>
void infer_recurrent(Inference& call) {
  const DType dtype =
      common_dtype(call, {kInput, kWeights, kRecurrence, kBias, kFirstHidden, kFirstCell, kPeepholes}, Domain::kFloat);
  common_dtype(call, {kLengths}, Domain::kInteger);
  const bool batch_first = is_batch_first(call);
  const Shape x = shape_of_rank(call, kInput, 3);
  const Dim steps = x[batch_first ? 1 : 0];
  const Dim batch = x[batch_first ? 0 : 1];
  const Dim directions = direction_count(call);
  Dim hidden = shape_of_rank(call, kRecurrence, 3)[2];
  if (call.has_attribute("hidden_size")) hidden = same_size(hidden, call.int_attribute("hidden_size"));
  if (hidden.highest() < 1) fail("the hidden size must be positive");
  const Dim width = hidden * static_cast<int64_t>(kCell);
  const Shape state = batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  require_shape(call, kWeights, {directions, width, x[2]});
  require_shape(call, kRecurrence, {directions, width, hidden});
  require_shape(call, kBias, {directions, width * 2});
  require_shape(call, kLengths, {batch});
  require_shape(call, kFirstHidden, state);
  require_shape(call, kFirstCell, state);
  require_shape(call, kPeepholes, {directions, hidden * 3});
  call.set_tensor(0, dtype,
                  batch_first ? Shape{batch, steps, directions, hidden} : Shape{steps, directions, batch, hidden});
  call.set_tensor(1, dtype, state);
  call.set_tensor(2, dtype, state);
}

struct Activation {
  std::string_view name;
  double (*function)(double x, double alpha, double beta);
  int parameters = 0;
  double alpha = 1;
  double beta = 0;

  double operator()(double x) const { return function(x, alpha, beta); }
};

constexpr Activation kActivations[] = {
    {"relu", [](double x, double, double) { return relu(x); }},
    {"tanh", [](double x, double, double) { return std::tanh(x); }},
    {"sigmoid", [](double x, double, double) { return sigmoid(x); }},
    {"softsign", [](double x, double, double) { return softsign(x); }},
    {"softplus", [](double x, double, double) { return softplus(x); }},
    {"leakyrelu", [](double x, double alpha, double) { return leaky_relu(x, alpha); }, 1, 0.01},
    {"thresholdedrelu", [](double x, double alpha, double) { return thresholded_relu(x, alpha); }, 1},
    {"elu", [](double x, double alpha, double) { return elu(x, alpha); }, 1},
    {"affine", [](double x, double alpha, double beta) { return alpha * x + beta; }, 2},
    {"scaledtanh", [](double x, double alpha, double beta) { return alpha * std::tanh(beta * x); }, 2, 1, 1},
    {"hardsigmoid", hard_sigmoid, 2, 0.2, 0.5},
};

/// Those of one direction. Each takes the parameters that it needs from the front of the lists.
std::vector<Activation> activations_of(const Call& call, Cell cell, int64_t direction) {
  std::vector<std::string> names = {"sigmoid", "tanh", "tanh"};
  if (cell == Cell::kGru) names.pop_back();
  if (cell == Cell::kRnn) names = {"tanh"};
  const int64_t count = std::ssize(names);
  const bool stated = call.has_attribute("activations");
  if (stated) names = call.strings_attribute("activations");
  const int64_t first = stated ? direction * count : 0;
  if (std::ssize(names) < first + count) fail("the attribute 'activations' is too short");
  const auto list = [&](std::string_view name) {
    return call.has_attribute(name) ? call.floats_attribute(name) : std::vector<double>();
  };
  const std::vector<double> alphas = list("activation_alpha");
  const std::vector<double> betas = list("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<Activation> result;
  for (std::string& name : names) {
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    const Activation* known = std::ranges::find(kActivations, name, &Activation::name);
    if (known == std::end(kActivations)) fail("'{}' is no activation", printable(name));
    Activation& activation = result.emplace_back(*known);
    if (activation.parameters >= 1 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (activation.parameters >= 2 && beta != betas.end()) activation.beta = *beta++;
  }
  return {result.begin() + first, result.begin() + first + count};
}

Reals operand_or_zeros(const Evaluation& call, size_t operand, int64_t size) {
  return Reals(call.has_operand(operand) ? call.tensor(operand) : zeros(DType::kF64, {size}));
}

/// One direction of a layer, and its state.
class Pass {
 public:
  Pass(const Evaluation& call, Cell cell, int64_t direction, int64_t batch)
      : cell_(cell),
        direction_(direction),
        batch_(batch),
        size_(call.tensor(kRecurrence).extents()[2]),
        width_(size_ * static_cast<int64_t>(cell)),
        recurrence_(transposed(convert(call.tensor(kRecurrence), working_dtype(call.tensor(kInput).dtype())))),
        bias_(operand_or_zeros(call, kBias, 4 * width_)),
        peepholes_(operand_or_zeros(call, kPeepholes, 6 * size_)),
        activations_(activations_of(call, cell, direction)),
        clip_(call.has_attribute("clip") ? call.float_attribute("clip") : HUGE_VAL),
        couples_gates_(cell == Cell::kLstm && call.int_attribute("input_forget") != 0),
        resets_first_(cell == Cell::kGru && call.int_attribute("linear_before_reset") == 0),
        hidden_({batch, size_}),
        memory_({batch, size_}) {}

  double& hidden(int64_t sequence, int64_t unit) { return hidden_[sequence * size_ + unit]; }
  double& memory(int64_t sequence, int64_t unit) { return memory_[sequence * size_ + unit]; }

  /// Takes a step in each sequence that has one: `rows` has its row of `inputs`, the input times the weights, or -1.
  void step(const Reals& inputs, std::span<const int64_t> rows) {
    Reals feedback = recur(hidden_.tensor());
    const auto fed = [&](int64_t sequence, int64_t column) {
      return inputs[rows[sequence] * width_ + column] + bias_[2 * direction_ * width_ + column];
    };
    const auto returned = [&](int64_t sequence, int64_t column) {
      return feedback[sequence * width_ + column] + bias_[(2 * direction_ + 1) * width_ + column];
    };
    const auto gate = [&](int64_t sequence, int64_t unit, int64_t index) {
      return fed(sequence, index * size_ + unit) + returned(sequence, index * size_ + unit);
    };
    if (cell_ == Cell::kRnn) {
      for_each_unit(rows, [&](int64_t b, int64_t u) { hidden(b, u) = activate(0, gate(b, u, 0)); });
    } else if (cell_ == Cell::kLstm) {
      for_each_unit(rows, [&](int64_t b, int64_t u) {
        step_lstm(b, u, {gate(b, u, 0), gate(b, u, 1), gate(b, u, 2), gate(b, u, 3)});
      });
    } else {
      RealBuffer update({batch_, size_});
      RealBuffer reset({batch_, size_});
      for_each_unit(rows, [&](int64_t b, int64_t u) {
        update[b * size_ + u] = activate(0, gate(b, u, 0));
        reset[b * size_ + u] = activate(0, gate(b, u, 1)) * (resets_first_ ? hidden(b, u) : 1);
      });
      if (resets_first_) feedback = recur(reset.tensor());
      for_each_unit(rows, [&](int64_t b, int64_t u) {
        const double past = returned(b, 2 * size_ + u) * (resets_first_ ? 1 : reset[b * size_ + u]);
        const double kept = update[b * size_ + u];
        hidden(b, u) = (1 - kept) * activate(1, fed(b, 2 * size_ + u) + past) + kept * hidden(b, u);
      });
    }
  }

  void for_each_unit(std::span<const int64_t> rows, FunctionRef<void(int64_t sequence, int64_t unit)> visit) const {
    for (int64_t sequence = 0; sequence < batch_; ++sequence) {
      for (int64_t unit = 0; rows[sequence] >= 0 && unit < size_; ++unit) visit(sequence, unit);
    }
  }

 private:
  double activate(size_t index, double x) const { return activations_[index](std::min(std::max(x, -clip_), clip_)); }

  Reals recur(const Tensor& state) const {
    Tensor product = Tensor::allocate(recurrence_.dtype(), {batch_, width_});
    multiply({batch_, width_, size_}, {convert(state, recurrence_.dtype()), 0, size_},
             {recurrence_, direction_ * size_ * width_, width_}, product, 0, width_);
    return Reals(product);
  }

  struct Gates {
    double input;
    double output;
    double forget;
    double candidate;
  };

  void step_lstm(int64_t sequence, int64_t unit, Gates gates) {
    double& cell = memory(sequence, unit);
    const auto peep = [&](int64_t gate) { return peepholes_[(3 * direction_ + gate) * size_ + unit] * cell; };
    const double input = activate(0, gates.input + peep(0));
    const double forget = couples_gates_ ? 1 - input : activate(0, gates.forget + peep(2));
    cell = forget * cell + input * activate(1, gates.candidate);
    hidden(sequence, unit) = activate(0, gates.output + peep(1)) * activations_[2](cell);
  }

  Cell cell_;
  int64_t direction_;
  int64_t batch_;
  int64_t size_;
  int64_t width_;
  Tensor recurrence_;
  Reals bias_;
  Reals peepholes_;
  std::vector<Activation> activations_;
  double clip_;
  bool couples_gates_;
  bool resets_first_;
  RealBuffer hidden_;
  RealBuffer memory_;
};

/// Each row of the input times the weights of one direction.
Reals weighted_inputs(const Evaluation& call, int64_t direction) {
  const DType dtype = working_dtype(call.tensor(kInput).dtype());
  const Tensor x = convert(call.tensor(kInput), dtype);
  const Tensor w = convert(call.tensor(kWeights), dtype);
  const kernels::ProductSize size{x.extents()[0] * x.extents()[1], w.extents()[1], w.extents()[2]};
  Tensor product = Tensor::allocate(dtype, {size.rows, size.columns});
  multiply(size, {x, 0, size.depth}, {w, direction * size.columns * size.depth, 1, size.depth}, product, 0,
           size.columns);
  return Reals(product);
}

void run_layer(Evaluation& call, Cell cell) {
  if (set_if_empty(call)) return;
  const bool batch_first = is_batch_first(call);
  const int64_t steps = call.tensor(kInput).extents()[batch_first ? 1 : 0];
  const int64_t batch = call.tensor(kInput).extents()[batch_first ? 0 : 1];
  const int64_t directions = direction_count(call);
  const int64_t size = call.tensor(kRecurrence).extents()[2];
  RealBuffer all({steps, directions, batch, size});
  RealBuffer last_hidden({directions, batch, size});
  RealBuffer last_memory({directions, batch, size});
  const Reals first_hidden = operand_or_zeros(call, kFirstHidden, last_hidden.size());
  const Reals first_memory = operand_or_zeros(call, kFirstCell, last_hidden.size());
  const Extents lengths = call.has_operand(kLengths) ? call.tensor(kLengths).integers() : Extents(batch, steps);
  for (const int64_t length : lengths) {
    if (length < 0 || length > steps) fail("a sequence of {} steps cannot have the length {}", steps, length);
  }

  for (int64_t d = 0; d < directions; ++d) {
    const bool backwards = d == 1 || call.string_attribute("direction") == "reverse";
    const Reals inputs = weighted_inputs(call, d);
    const auto state = [&](int64_t b, int64_t u) {
      return (batch_first ? b * directions + d : d * batch + b) * size + u;
    };
    Pass pass(call, cell, d, batch);
    pass.for_each_unit(lengths, [&](int64_t b, int64_t u) {
      pass.hidden(b, u) = first_hidden[state(b, u)];
      pass.memory(b, u) = first_memory[state(b, u)];
    });
    Extents rows(batch);
    for (int64_t i = 0; i < steps; ++i) {
      const int64_t t = backwards ? steps - 1 - i : i;
      for (int64_t b = 0; b < batch; ++b)
        rows[b] = t >= lengths[b] ? -1 : (batch_first ? b * steps + t : t * batch + b);
      pass.step(inputs, rows);
      // A sequence without steps so ends in zeros, as it does in ONNX Runtime.
      pass.for_each_unit(rows, [&](int64_t b, int64_t u) {
        const int64_t slot = batch_first ? rows[b] * directions + d : (t * directions + d) * batch + b;
        all[slot * size + u] = last_hidden[state(b, u)] = pass.hidden(b, u);
        last_memory[state(b, u)] = pass.memory(b, u);
      });
    }
  }
  set_converted(call, 0, all.tensor());
  set_converted(call, 1, last_hidden.tensor());
  set_converted(call, 2, last_memory.tensor());
}

template <Cell kCell>
void evaluate_recurrent(Evaluation& call) {
  run_layer(call, kCell);
}

}  // namespace

Table recurrent_operators() {
  return {
      {"GRU", infer_recurrent<Cell::kGru>, evaluate_recurrent<Cell::kGru>},
      {"LSTM", infer_recurrent<Cell::kLstm>, evaluate_recurrent<Cell::kLstm>},
      {"RNN", infer_recurrent<Cell::kRnn>, evaluate_recurrent<Cell::kRnn>},
  };
}

}  // namespace regraft::onnx::math
