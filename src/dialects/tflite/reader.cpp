#include <algorithm>
#include <map>

#include "dialects/common/foreign_files.h"
#include "dialects/tflite/flexbuffer_map.h"
#include "dialects/tflite/operators.h"
#include "dialects/tflite/subgraph_reader.h"
#include "dialects/tflite/tflite.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::tfl {
namespace {

constexpr int64_t kSchemaVersion = 3;

/// Who refers to a subgraph.
struct Role {
  std::vector<size_t> callees;
  bool is_entry = false;

  /// Whether something depends on its number.
  bool is_numbered = false;

  /// The operator of the composites that it defines, and their attributes.
  const Op* composite = nullptr;
  std::vector<std::string> parameters;

  /// The longest chain of calls from it; 0 while that is being measured.
  std::optional<int> height;
};

class ModelReader {
 public:
  ModelReader(const FileState& state, Model& model)
      : state_(state), model_(model), subgraphs_(state.root.tables("subgraphs")), roles_(subgraphs_.size()) {}

  void read() {
    if (subgraphs_.empty()) fail("it holds no subgraph");
    roles_[0].is_entry = roles_[0].is_numbered = true;
    for (const Table& entry : state_.root.tables("metadata")) state_.buffer(entry.integer("buffer"));
    for (const Table& signature : state_.root.tables("signature_defs")) note_signature(signature);
    each_subgraph([this](size_t index) {
      for (const Table& op : subgraphs_[index].tables("operators")) note_calls(index, op);
    });
    for (size_t i = 0; i < roles_.size(); ++i) height(i, 0);
    Reading reading{state_, add_functions(), ReadingBudget(state_.file->contents().size())};
    each_subgraph([&](size_t index) {
      Graph& graph = index == 0 ? model_.graph() : *model_.functions[index - 1].body;
      read_subgraph(reading, subgraphs_[index], graph, roles_[index].is_entry);
    });
  }

 private:
  void each_subgraph(FunctionRef<void(size_t)> visit) const {
    for (size_t index = 0; index < subgraphs_.size(); ++index) {
      try {
        visit(index);
      } catch (const Error& error) {
        if (subgraphs_.size() == 1) throw;
        fail("subgraph {}: {}", index, error.what());
      }
    }
  }

  Role& role(int64_t index) {
    if (index < 0 || index >= std::ssize(roles_)) fail("there is no subgraph {}", index);
    return roles_[index];
  }

  void note_signature(const Table& signature) {
    const int64_t index = signature.integer("subgraph_index");
    role(index).is_entry = role(index).is_numbered = true;
    const size_t count = subgraphs_[index].bytes("tensors").size() / sizeof(uint32_t);
    for (const std::string_view side : {"inputs", "outputs"}) {
      for (const Table& entry : signature.tables(side)) {
        if (static_cast<size_t>(entry.integer("tensor_index")) < count) continue;
        fail("the signature '{}' has no tensor for '{}'", printable(signature.bytes("signature_key")),
             printable(entry.bytes("name")));
      }
    }
  }

  void note_calls(size_t caller, const Table& op) {
    for (const Table& options : {op.table("builtin_options"), op.table("builtin_options_2")}) {
      if (!options) continue;
      for (const Field& field : options.schema()->fields()) {
        if (field.name.find("subgraph") == std::string_view::npos && field.name != "called_computations") continue;
        for (const int64_t index :
             field.is_vector ? options.integers(field.name) : Extents{options.integer(field.name)}) {
          role(index).is_numbered |= !note_composite(role(index), op, options);
          roles_[caller].callees.push_back(index);
        }
      }
    }
  }

  /// Whether the operator can read as a call of a function.
  bool note_composite(Role& callee, const Table& op, const Table& options) const {
    const Builtin& composite = *builtin_of(op_named("STABLEHLO_COMPOSITE"));
    if (builtin_code(state_.operator_code(op)) != composite.code() || options.schema() != composite.options()) {
      return false;
    }
    const Op& named = op_of_code(options.bytes("name"));
    const std::string_view map = options.bytes("composite_attributes");
    const auto attributes = map.empty() ? std::vector<Attribute>() : read_map(map);
    if (!attributes || named.dialect != nullptr || (callee.composite != nullptr && callee.composite != &named)) {
      return false;
    }
    callee.composite = &named;
    for (const Attribute& attribute : *attributes) callee.parameters.push_back(attribute.name);
    return true;
  }

  int height(size_t index, int depth) {
    Role& own = roles_[index];
    if (own.height == 0) fail("subgraph {} calls itself", index);
    if (depth + own.height.value_or(1) > Graph::kDeepestNesting) {
      fail("its subgraphs are nested more than {} deep", Graph::kDeepestNesting);
    }
    if (own.height) return *own.height;
    own.height = 0;
    int below = 0;
    for (const size_t callee : own.callees) below = std::max(below, height(callee, depth + 1));
    return *(own.height = below + 1);
  }

  std::vector<const Function*> add_functions() {
    std::vector<const Function*> callees(roles_.size());
    std::map<const Op*, int> namesakes;
    for (size_t index = 1; index < roles_.size(); ++index) {
      Role& own = roles_[index];
      Function& function = model_.functions.emplace_back();
      function.body = &model_.new_graph(nullptr);
      if (own.is_numbered || own.composite == nullptr) {
        function.op = &resolve_op(kSubgraphDomain, std::to_string(index));
        continue;
      }
      callees[index] = &function;
      function.op = own.composite;
      if (const int earlier = namesakes[function.op]++) function.overload = model_.keep(std::to_string(earlier));
      std::ranges::sort(own.parameters);
      own.parameters.erase(std::unique(own.parameters.begin(), own.parameters.end()), own.parameters.end());
      for (std::string& parameter : own.parameters) function.parameters.push_back(model_.keep(std::move(parameter)));
    }
    return callees;
  }

  const FileState& state_;
  Model& model_;
  std::vector<Table> subgraphs_;
  std::vector<Role> roles_;
};

bool has_effect(const Table& operator_code) {
  const int64_t code = builtin_code(operator_code);
  const Op* op = code >= 0 && code < std::ssize(builtins()) ? dialect().find_op(builtins()[code].name) : nullptr;
  return op != nullptr && op->effect == Effect::kStateful;
}

bool marks_ranks(const Table& subgraph) {
  return std::ranges::any_of(subgraph.tables("tensors"), [](const Table& each) { return each.integer("has_rank"); });
}

void open(FileState& state) {
  const std::string_view contents = state.file->contents();
  if (contents.empty()) fail("it is empty");
  if (contents.size() < 2 * sizeof(uint32_t) || !contents.substr(sizeof(uint32_t)).starts_with(kFileIdentifier)) {
    const std::optional<std::string_view> what = recognize_foreign_file(contents);
    fail("it is not a TFLite model{}{}", what ? " but " : "", what.value_or(""));
  }
  state.root = Table::verified_root(contents);
  if (const int64_t version = state.root.integer("version"); version != kSchemaVersion) {
    fail("its schema has version {}, and only {} is supported", version, kSchemaVersion);
  }
  state.buffers = state.root.tables("buffers");
  state.operator_codes = state.root.tables("operator_codes");
  state.marks_ranks = std::ranges::any_of(state.root.tables("subgraphs"), marks_ranks);
  state.writes_resources = std::ranges::any_of(state.operator_codes, has_effect);
  state.is_compressed = state.has_metadata(kCompressionMetadata);
}

}  // namespace

std::unique_ptr<Model> read_file(const std::string& path) {
  const auto state = std::make_shared<FileState>();
  state->file = std::make_shared<const MappedFile>(path);
  auto model = std::make_unique<Model>(std::string(kDomain));
  try {
    open(*state);
    ModelReader(*state, *model).read();
  } catch (const Error& error) {
    fail("{}: {}", printable(path), error.what());
  }
  state->fingerprint_when_read = fingerprint(*model);
  model->path = path;
  model->file_size = state->file->contents().size();
  model->format_state = state;
  return model;
}

}  // namespace regraft::tfl
