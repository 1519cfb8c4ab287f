#pragma once

#include "check/rule_tester/draft.h"

namespace regraft::tester {

/// What the names of a pattern stand for so far.
using Frame = std::vector<std::optional<Term>>;

/// What a name or a literal makes of an attribute or a size; nothing if it is free, or an expression.
std::optional<Term> fixed_term(const TermPattern& pattern, const Frame& frame, Dice& dice);

class OperandSource {
 public:
  /// Null if no such value could be made.
  virtual Value* value(const Pattern& pattern, const Wish& wish) = 0;

  /// The same, unless the name in `slot` has its value already.
  virtual Value* named(Slot slot, const Pattern& pattern, const Wish& wish) = 0;

 protected:
  ~OperandSource() = default;
};

/// The draft of a node that a call in a pattern, or a bare operator, is to match.
class PatternDraft final : public Draft {
 public:
  PatternDraft(Theme& shared, const Op& made, const Wish& wished, const Pattern& call, Frame& frame,
               OperandSource& source);

  size_t operand_count() const override { return places_.size(); }
  bool has(size_t index) const override { return index < places_.size() && places_[index].pattern != nullptr; }
  bool is_free(size_t index) const override;
  Extents operand(size_t index, const Wish& wanted) override;
  std::span<Value* const> operands() const override { return operands_; }
  std::optional<AttributeValue> attribute(std::string_view name, std::optional<AttributeValue> proposal) override;

  /// Chooses the attributes that the recipe left open. Returns whether all operands were made.
  bool complete();
  const std::vector<Attribute>& attributes() const { return attributes_; }

  /// Gives the names in the call their values, once the node is valid.
  void bind(const Node& node);

 private:
  struct Place {
    /// Null for an omitted operand.
    const Pattern* pattern = nullptr;
    Slot slot = kNoSlot;

    /// That of the list which it is an item of.
    Slot list = kNoSlot;
    Value* given = nullptr;
    bool is_free = false;
  };

  void add_places(const Pattern& pattern, int64_t least_after);
  void add_list(const Pattern& item, Slot slot, int64_t count);

  const Pattern& call_;
  Frame& frame_;
  OperandSource& source_;
  std::vector<Place> places_;
  std::vector<Value*> operands_;
  std::vector<Attribute> attributes_;
  std::vector<std::string> decided_;
  bool has_failed_ = false;
};

}  // namespace regraft::tester
