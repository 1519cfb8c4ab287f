#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// The C++ interface of regraft; docs/cpp.md introduces it. Use the library from one thread at a time.

#pragma GCC visibility push(default)
namespace regraft {
namespace v1 {

/// Bad input or usage. The message is complete and ready to show.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The results differ. The message names the rule at fault.
class CheckFailed : public Error {
 public:
  using Error::Error;
};

/// An argument of a condition, valid during that call.
class Value {
 public:
  virtual std::string_view name() const = 0;

  /// As in "f32"; empty if it is not known.
  virtual std::string_view dtype() const = 0;

  /// Nothing for an unknown rank, and for each size that is not a number.
  virtual std::optional<std::vector<std::optional<int64_t>>> shape() const = 0;

  /// The stored numbers of a constant, in row-major order. Nothing for other values, strings and complex numbers.
  virtual std::optional<std::vector<double>> elements() const = 0;

 protected:
  ~Value() = default;
};

/// It must give the same answer for the same values. An absent operand is null. What it throws reaches the caller.
using Condition = std::function<bool(std::span<const Value* const>)>;

struct Options {
  /// Paths of rule files, and names of shipped packs.
  std::vector<std::string> rule_files = {};

  /// More rules, as a file would hold them.
  std::string rules = {};

  /// Functions that those rules may call by these names, with one or more values.
  std::map<std::string, Condition> conditions = {};

  /// Rules, tags and packs to leave out.
  std::vector<std::string> skip = {};

  /// Compares the results before and after. If they differ, throws `CheckFailed` and leaves the model as it was.
  bool check = false;
};

struct Report {
  /// How often each rule applied.
  std::map<std::string, int64_t> applied;

  /// Mistakes in rules that did not stop the run, and what the check did not cover.
  std::vector<std::string> warnings;
};

/// Whatever is thrown, the model stays whole: each rewrite happens entirely or not at all.
class Model {
 public:
  /// The extension picks the format. Weights stay in the file.
  explicit Model(const std::string& path);
  Model(Model&&) noexcept;
  Model& operator=(Model&&) noexcept;
  ~Model();

  /// In the model's own format, or as a `.graph`. A failure leaves what was at `path` whole.
  /// Returns warnings, as of metadata that the changes made stale.
  std::vector<std::string> save(const std::string& path);

  int64_t node_count() const;

  /// The default pipeline, after the given rules.
  Report optimize(const Options& options = {});

  /// The given rules alone, to a fixed point.
  Report rewrite(const Options& options);

  /// The names of the nodes at which `pattern` matches. It may use the definitions and conditions of `options`.
  std::vector<std::string> search(const std::string& pattern, const Options& options = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace v1

using namespace v1;

}  // namespace regraft
#pragma GCC visibility pop
