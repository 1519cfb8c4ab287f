#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dialects/tflite/table_writer.h"
#include "ir/graph.h"

// A builtin operator's options as attributes: enums by their names, booleans as integers, and bytes as a string.

namespace regraft::tfl {

AttributeKind attribute_kind(const Field& field);

/// Gives `value` the kind and the precision of the field, or says why it does not fit.
std::optional<std::string> fit_option(AttributeValue& value, const Field& field);

/// What a node without the attribute has: the schema's default where that can run, and otherwise
/// what users would mean, or what follows from the operands and results.
std::optional<AttributeValue> default_option(const Node& node, const Field& field);

/// The options in an operator's record, in either union. Null unless they are those that `builtin` takes.
Table options_of(const Table& record, const Builtin& builtin);

/// The attributes that give a node the meaning of these options, which may be null. Whatever the schema
/// lacks becomes an attribute that makes the node opaque.
std::vector<Attribute> read_options(const Table& options, const Builtin& builtin);

/// Replaces the options of an operator's record.
void set_options(TableWriter& record, const TableSchema* schema, TableOffset options);
void write_options(TableWriter& record, FlatWriter& out, const Node& node);

}  // namespace regraft::tfl
